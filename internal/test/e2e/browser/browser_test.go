// Package browser_test opens the HTML report and the live page in Chromium, and once in Firefox.
package browser_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/history"
	"github.com/tokwire/tokwire/internal/present"
	"github.com/tokwire/tokwire/internal/test/enginetest"
	"github.com/tokwire/tokwire/internal/test/servetest"
	"github.com/tokwire/tokwire/internal/web"
)

func TestPages(t *testing.T) {
	enginetest.Alone(t)
	t.Run("Chromium", inChromium)
	t.Run("Firefox", inFirefox)
}

// tab is what the tests need of a browser.
type tab interface {
	navigate(url string) error
	resize(width int) error
	evaluate(expression string) (string, error) // the expression must give a string, or a promise of one
}

type browser struct {
	t *testing.T
	tab
}

func (b *browser) open(url string) {
	b.t.Helper()
	servetest.Check(b.t, b.navigate(url))
	if url != "about:blank" {
		b.expect("document.title !== 'tokwire' && !document.body.hasAttribute('aria-busy')") // its scripts have started
	}
}

// value returns what a JavaScript expression gives, as text.
func (b *browser) value(expression string) string {
	b.t.Helper()
	text, err := b.evaluate("(async () => String(await (" + expression + ")))()")
	if err != nil {
		b.t.Fatalf("%s: %v", expression, err)
	}
	return text
}

// patience allows for a pause while the live page's data is computed, after which that data is reused for twenty times as long.
const patience = 90 * time.Second

// expect waits until a JavaScript condition holds. A live page polls when its tab is shown, so this says that it is,
// which saves up to a second each time.
func (b *browser) expect(condition string) {
	b.t.Helper()
	for deadline := time.Now().Add(patience); b.value("Boolean("+condition+")") != "true"; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatalf("%s does not hold on:\n%s", condition, b.value("document.body.innerText"))
		}
		b.value("document.dispatchEvent(new Event('visibilitychange'))")
	}
}

func element(selector string) string { return fmt.Sprintf("document.querySelector(%q)", selector) }

// shows waits until an element is visible and has each of the texts. Any white space in it counts as one space.
func (b *browser) shows(selector string, texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.expect(fmt.Sprintf(`(e => e?.checkVisibility() && e.innerText.replace(/\s+/g, ' ').includes(%q))(%s)`, text, element(selector)))
	}
}

func (b *browser) lacks(selector, text string) {
	b.t.Helper()
	b.expect(fmt.Sprintf("(e => !e.checkVisibility() || !e.innerText.includes(%q))(%s)", text, element(selector)))
}

func (b *browser) count(selector string, want int) {
	b.t.Helper()
	b.expect(fmt.Sprintf("document.querySelectorAll(%q).length === %d", selector, want))
}

// click takes the first visible match that has all the texts, so it waits for a dialog to open. It finds and clicks in one
// step, since the live page may redraw between two.
func (b *browser) click(selector string, texts ...string) {
	b.t.Helper()
	b.expect(fmt.Sprintf(`[...document.querySelectorAll(%q)].find(e => e.checkVisibility() && %q.split('\n').every(text => e.textContent.includes(text)))
		?.dispatchEvent(new MouseEvent('click', {bubbles: true, cancelable: true})) !== undefined`, selector, strings.Join(texts, "\n")))
}

// enter gives an input or a select a value.
func (b *browser) enter(selector, value string) {
	b.t.Helper()
	b.expect(fmt.Sprintf("(e => (e.value = %[1]q, e.value === %[1]q && e.dispatchEvent(new Event('input'))))(%s)", value, element(selector)))
}

// drag goes across a chart, between two shares of its width.
func (b *browser) drag(selector string, from, to float64) {
	b.t.Helper()
	b.value(fmt.Sprintf(`[['pointerdown', %v], ['pointermove', %[2]v], ['pointerup', %[2]v]].forEach(([name, share]) => {
		const chart = %s, box = chart.getBoundingClientRect();
		chart.dispatchEvent(new PointerEvent(name, {bubbles: true, clientX: box.left + share * box.width}));
	})`, from, to, element(selector)))
}

func (b *browser) closeDialog() {
	b.t.Helper()
	b.click("dialog form button")
	b.expect("!document.querySelector('dialog').open")
}

// cutText lists the cells, names and figures that do not fit in their own box or in their card.
const cutText = `[...document.querySelectorAll('td, th, .strip span, .value')].filter(e => {
	const box = e.getBoundingClientRect(), card = e.closest('.card, dialog').getBoundingClientRect();
	return e.checkVisibility() && (e.scrollWidth > e.clientWidth + 1 || box.right > card.right || box.left < card.left);
}).map(e => e.textContent)`

// checkPage checks what must hold of every page, at the width that it has.
func (b *browser) checkPage() {
	b.t.Helper()
	b.count("script", 3)
	b.count("img:not([src^='data:'])", 0)
	b.expect(`!/NaN|undefined|Infinity|∞/.test([...document.querySelectorAll('#top, main, dialog')].map(e => e.innerHTML).join())`)
	b.expect(`performance.getEntriesByType('resource').every(r => r.name.startsWith(location.origin + location.pathname + '?') || r.name.startsWith('data:'))`)
	b.expect("document.documentElement.scrollWidth <= innerWidth")
	b.expect(cutText + ".length === 0")
}

// checkWidths checks the page on a phone and a tablet too.
func (b *browser) checkWidths() {
	b.t.Helper()
	for _, width := range []int{360, 800, wide} {
		servetest.Check(b.t, b.resize(width))
		b.expect(fmt.Sprint("innerWidth === ", width))
		b.checkPage()
	}
}

const wide = 1300

func fileURL(path string) string {
	return (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}).String()
}

func inputOf(records ...*accounting.Record) *history.Input {
	return history.NewInput([]history.Source{history.Of(records...)}, history.Options{})
}

func (b *browser) openReport(options analysis.Options, records ...*accounting.Record) {
	b.t.Helper()
	b.open(fileURL(b.writeReport(options, inputOf(records...))))
}

func (b *browser) writeReport(options analysis.Options, input *history.Input) (path string) {
	b.t.Helper()
	file, err := os.CreateTemp(b.t.TempDir(), "*.html")
	servetest.Check(b.t, err)
	defer file.Close()
	causes := analysis.NewCauses(history.Period{})
	report, err := analysis.Analyse(input, options, causes, nil)
	servetest.Check(b.t, err)
	servetest.Check(b.t, web.Save(file, input, causes, &present.Answer{Report: report}, options))
	return file.Name()
}

// openView opens the page of "tokwire view".
func (b *browser) openView(options analysis.Options, input *history.Input) {
	b.t.Helper()
	handler, _, err := web.View(input, options)
	servetest.Check(b.t, err)
	b.serve(handler)
}

// serve opens a page behind a path prefix.
func (b *browser) serve(handler http.Handler) {
	b.t.Helper()
	server := httptest.NewServer(http.StripPrefix("/behind/a/prefix", handler))
	b.t.Cleanup(func() {
		b.open("about:blank")
		server.Close()
	})
	b.open(server.URL + "/behind/a/prefix/")
}

// follow goes to the view of a link, from its # on.
func (b *browser) follow(hash string) {
	b.t.Helper()
	b.value(fmt.Sprintf("location.hash = %q", hash))
}

// site is an admin address whose process can be replaced, stopped or frozen.
type site struct {
	live            atomic.Pointer[web.Live]
	stopped, frozen atomic.Bool
	origin          time.Time
}

func (b *browser) openLive(records ...*accounting.Record) *site {
	b.t.Helper()
	s := &site{origin: time.Now().Add(-15 * time.Minute).Truncate(time.Minute).UTC()}
	s.restart()
	s.pass(records...)
	b.serve(s)
	return s
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case s.stopped.Load():
		panic(http.ErrAbortHandler)
	case s.frozen.Load():
		<-r.Context().Done()
	default:
		s.live.Load().ServeHTTP(w, r)
	}
}

func (s *site) restart() {
	l := web.NewLive(history.NewWriter(history.WriterOptions{GiveWay: func() {}}).Archive())
	l.Announce("http://127.0.0.1:9999")
	s.live.Store(l)
}

// pass moves the records that began at the origin into the last hour, which is what the live page opens on.
func (s *site) pass(records ...*accounting.Record) {
	for _, r := range records {
		if sinceOrigin := r.Time.Sub(time.UnixMilli(originMs)); sinceOrigin >= 0 && sinceOrigin < 10*time.Minute {
			r.Time = s.origin.Add(sinceOrigin)
		}
		s.live.Load().Started(r)
		s.live.Load().Ended(r)
	}
}

// fly starts a request that stays open.
func (s *site) fly(id string) *accounting.Record {
	r := request(0, 50, 1, 70, 1)
	r.Time = time.Now()
	r.ID = id
	s.live.Load().Started(r)
	return r
}

// nameOf names a subtest after its function.
func nameOf(check func(*browser)) string {
	_, name, _ := strings.Cut(runtime.FuncForPC(reflect.ValueOf(check).Pointer()).Name(), ".check")
	return name
}
