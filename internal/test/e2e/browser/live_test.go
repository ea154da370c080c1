package browser_test

import (
	"fmt"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/tokwire/tokwire/internal/test/servetest"
)

// inView says that an element is within the window, and that nothing covers it.
func inView(selector string) string {
	return fmt.Sprintf("(e => (box => document.elementFromPoint(box.left + 9, box.top + 9) === e)(e.getBoundingClientRect()))(%s)", element(selector))
}

func checkStaleData(b *browser) {
	s := b.openLive(fleet()...)
	s.fly("followed")
	b.click("#flights a")
	b.shows("dialog", "In flight")
	s.stopped.Store(true)
	b.shows("dialog", "tokwire does not answer. These figures are ", "It was open at")
	b.lacks("body", "In flight")
	b.closeDialog()
	b.value("scrollTo(0, document.body.scrollHeight)")
	b.expect("scrollY > 1000 && " + inView("#notice"))

	s.stopped.Store(false)
	b.shows("#status", "Live")
	b.lacks("#notice", "old")
	s.frozen.Store(true)
	b.shows("#status", "No answer")
	// By the page's own clock, that was long before the poll gave up.
	b.expect("!performance.getEntriesByType('resource').some(poll => poll.duration > 9000)")
	b.shows("#notice", " s old")
}

func checkIdle(b *browser) {
	r := paced(0, 100, 100)
	r.Time = time.Now().Add(-20 * time.Minute)
	s := b.openLive(r)
	b.shows("#tiles", "Throughput, now 0tok/s no token for 20", "10 tok/s before")
	b.shows("#status", "idle")
	s.fly("new")
	b.shows("#tiles", "Throughput, mean")
}

func checkRestart(b *browser) {
	s := b.openLive()
	restarts := 0
	restartWith := func(id string) {
		restarts++
		s.restart()
		r := request(restarts, 50, 1)
		r.ID = id
		s.pass(r)
	}
	s.fly("followed")
	b.click("#flights a")
	b.shows("dialog", "followed")
	restartWith("stranger")
	b.shows("#requests", "stranger")
	b.shows("dialog", "That is not in the history")
	b.lacks("dialog", "stranger")
	b.closeDialog()

	b.click("#pause")
	restartWith("newcomer")
	b.click("#requests a")
	b.shows("#detail", "That is not in the history")
	b.lacks("body", "newcomer")
	b.closeDialog()
	b.shows("#notice", "tokwire restarted")
	b.click("#pause")
	b.shows("#requests", "newcomer")
}

func checkReaderIsNotDisturbed(b *browser) {
	s := b.openLive(fleet()...)
	requests := 40
	more := func() {
		s.pass(paced(1000*requests, 50, 20))
		requests++
		b.shows("#tiles", fmt.Sprint("Requests ", requests))
	}
	b.shows("#requests", "r39000")
	b.value("getSelection().selectAllChildren(" + element("#requests td:nth-child(2)") + ")")
	more()
	b.expect("String(getSelection()).trim() === 'r39000'")
	b.count("#requests.held", 1)
	b.value("getSelection().removeAllRanges()")
	b.shows("#requests", "r40000")

	b.value(element("#search") + ".focus()")
	servetest.Check(b.t, chromedp.Do(b.chromium(), chromedp.KeyEvent("\t")))
	more()
	b.expect("document.activeElement.closest('tr').innerText.includes('r40000')")
	b.value(element("#search") + ".focus()")
	more()
	b.shows("#requests", "r42000")
	b.expect("document.activeElement.id === 'search'")

	// The focus returns to a link when its dialog closes, which must hold nothing.
	servetest.Check(b.t, chromedp.Do(b.chromium(), chromedp.KeyEvent("\t\r")))
	b.shows("dialog h2", "r42000")
	servetest.Check(b.t, chromedp.Do(b.chromium(), chromedp.KeyEvent("\x1b")))
	more()
	b.shows("#requests", "r43000")

	b.value(element("#requests") + ".scrollIntoView()")
	b.expect(inView("#pause"))
	b.click("main button", "Pause")
	b.shows("#status", "Paused")
}
