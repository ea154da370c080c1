package browser_test

import (
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/note"
	"github.com/tokwire/tokwire/internal/test/servetest"
)

// showsTraffic holds every page to the same views.
func (b *browser) showsTraffic() {
	b.t.Helper()
	b.shows("#tiles", "30", "50ms", "20ms", "50tok/s")
	b.shows("#alerts", "claimed 20.0 ms to decode 16 tokens")
	b.shows("#subject", markup)
	b.shows("#groups", markup)
	b.shows("#tables", "decode_time")
	b.count("#clock .request", 30)
	b.count("#over-time svg", 4)
	b.count("#histograms svg", 4)
	b.count("#scatters circle.stop", 30+30+1)
	b.count("#slowest a:first-child rect.stall", 1)
	b.click("#slowest a")
	b.shows("dialog", markup, "Its costliest stall lasted 700 ms", "2 bursts of up to 8", note.Meanings()[note.LateRead])
	b.count("dialog path.trace", 1)
	b.count("dialog rect.bin.burst", 2)
	b.checkPage()
	b.closeDialog()
	b.enter("#search", "r1900")
	b.shows("#listed", "1 of 1")
	b.click("#scatters circle[data-n='" + b.value(element("#requests [data-n]")+".dataset.n") + "']")
	b.shows("dialog h2", "r1900")
	b.closeDialog()
	b.enter("#search", "R280")
	b.shows("#requests", "r2800")
	b.count("#requests tbody tr", 1)
}

func checkReport(b *browser) {
	b.openReport(analysis.Options{By: analysis.By{"model"}}, traffic()...)
	b.showsTraffic()
	b.expect(element("#by") + ".value === 'model'")
	b.openView(analysis.Options{}, inputOf(traffic()...))
	b.showsTraffic()
}

func checkOddRecords(b *browser) {
	noArrivals := request(0, 50, 1, 70, 1)
	noArrivals.Arrivals = nil
	zeros := request(0, 0, 1)
	zeros.PromptTokens = new(0)
	noTime := request(0, 50, 1, 70, 1)
	noTime.Time = time.Time{}
	for _, c := range []struct {
		record *accounting.Record
		says   string
	}{
		{noArrivals, "--arrivals"},
		{noTime, "This needs a start time in every record."},
		{zeros, "No request has both figures."},
		{&accounting.Record{Time: time.Now(), Outcome: accounting.Unreachable}, "No response came from the engine."},
	} {
		b.openReport(analysis.Options{}, c.record)
		b.click("#requests a")
		b.shows("body", c.says)
		b.checkPage()
		for hash, says := range map[string]string{"model=m&by=api": "model: m", "tag.none=x&request=99": "This file does not hold that"} {
			b.follow(hash)
			b.shows("body", says)
			b.checkPage()
		}
	}
}

func checkLivePage(b *browser) {
	s := b.openLive()
	b.shows("#empty", "curl -N http://127.0.0.1:9999/v1/chat/completions")
	b.checkPage()

	l := s.live.Load()
	records := traffic()
	followed := records[0]
	followed.Time = s.origin
	l.Started(followed)
	b.shows("#flights", "waiting")
	b.lacks("#empty", "curl")
	b.click("#flights a")
	l.Arrived(followed, 3)
	b.shows("dialog", "In flight", "Tokens so far 3")
	l.Ended(followed)
	b.shows("dialog", "Max gap")
	b.closeDialog()
	b.count("#requests tbody tr", 1)

	b.click("#pause")
	s.pass(records[1:]...)
	b.shows("#status", "Paused")
	b.count("#requests tbody tr", 1)
	b.click("#pause")
	b.showsTraffic()
}

func checkBadMoments(b *browser) {
	hung := request(0, 50, 1, 70, 1)
	hung.Outcome = accounting.Cancelled
	hung.FinalGapMs = new(3000.0)
	hung.DurationMs = new(3070.0)
	buffered := request(0, 260, 13, 520, 13)
	buffered.Notes = []string{note.Buffered}
	abandoned := &accounting.Record{Time: hung.Time, Stream: true, Outcome: accounting.Cancelled, DurationMs: new(4000.0)}
	for _, c := range []struct {
		record                     *accounting.Record
		alert, tile, list, details string
		stalls                     int
	}{
		{abandoned, "got no token", "p99 ≥4 s", "≥4 s", "No token had come after 4 s", 0},
		{hung, "stalled after the last token", "1 not ok", "3 s", "silent for 3 s", 1},
		{buffered, "proxy_buffering off", "~20ms", "≤260 ms", "a buffer on the way held them back", 0},
	} {
		b.openReport(analysis.Options{}, c.record)
		b.shows("#alerts", c.alert)
		b.shows("#tiles", c.tile)
		b.shows("#requests", c.list)
		b.count("#slowest rect.stall", c.stalls)
		b.click("#requests a")
		b.shows("dialog", c.details)
		b.checkPage()
	}
}

func (b *browser) emulate(media, scheme string) {
	b.t.Helper()
	_, err := chromedp.Call(b.chromium(), emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Media: media, Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	servetest.Check(b.t, err)
}

func checkDarkScheme(b *browser) {
	b.openReport(analysis.Options{}, request(0, 50, 1))
	b.emulate("screen", "dark")
	b.expect("getComputedStyle(document.body).backgroundColor === 'rgb(15, 18, 24)'")
	b.emulate("screen", "light")
	b.expect("getComputedStyle(document.body).backgroundColor === 'rgb(245, 246, 248)'")
}

func checkConversation(b *browser) {
	b.onEachPage(conversation(0), b.followConversation)
	b.click("dialog a", "Turn 2")
	b.click("dialog a", "Turn 2 of its conversation")
	b.checkWidths()
}

func (b *browser) followConversation() {
	b.shows("#conversations", "c0ffee m changed 4 2,000 44.8% 984 3 s 3 s")
	b.click("#conversations a")
	b.shows("dialog", "Turn 2 1,000 500 1 s 100 ms 1 s -", "Turn 3 1,500 16 1 s 100 ms 1 s 984 tokens, changed system")
	b.count("dialog tbody rect.lost_cache", 1)
	b.click("dialog a", "Turn 3")
	b.shows("dialog", "turn3", `The cache missed 984 tokens, because "system" changed`)
	b.click("dialog a", "Turn 3 of its conversation")
	b.shows("dialog h2", "Conversation c0ffee")
}
