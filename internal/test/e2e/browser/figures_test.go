package browser_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/note"
)

// onEachPage runs a check on the saved, the served and the live page of the same records.
func (b *browser) onEachPage(records []*accounting.Record, check func()) {
	b.openReport(analysis.Options{}, records...)
	check()
	b.openView(analysis.Options{}, inputOf(records...))
	check()
	b.openLive(records...)
	check()
}

func checkEachUpstream(b *browser) {
	b.onEachPage(fleet(), func() {
		b.shows("#tiles", "a blend of 40 to 100")
		b.shows("#groups tbody tr:nth-child(1)", "fast m 20 0", "10 ms 100")
		b.shows("#groups tbody tr:nth-child(2)", "slow m 20 0", "25 ms 40")
		b.shows("#requests", "fast", "slow")
		b.shows("#slowest", "slow · m")
		b.shows("#alerts", `The engine slow (strata, m) disagrees with the wire on 20 of 20 checked "stop" requests`)
		b.lacks("#alerts", "fast")
		b.count("#clock svg", 2)
	})
}

func checkStalls(b *browser) {
	hung := paced(0, 50, 20)
	hung.Outcome = accounting.Truncated
	hung.FinishReason = ""
	hung.DurationMs = new(2300.0) // like a record of an earlier release, it has no final gap
	hungAfterWorse := request(0, 50, 1, 70, 1, 90, 1, 1500, 1, 1520, 1)
	hungAfterWorse.Outcome = accounting.Timeout
	hungAfterWorse.MaxGapMs = new(1410.0)
	hungAfterWorse.FinalGapMs = new(1000.0)
	hungAfterWorse.DurationMs = new(2520.0)
	secondChoice := paced(0, 50, 20)
	for _, ms := range []float64{50, 70, 90, 2090} {
		secondChoice.Arrivals = append(secondChoice.Arrivals, accounting.Arrival{Ms: ms, Tokens: 1, Choice: 1})
	}
	secondChoice.DurationMs = new(2090.0)
	twoTokens := request(0, 50, 1, 2050, 1)
	withoutArrivals := request(0, 50, 1, 70, 1, 2070, 1)
	withoutArrivals.Arrivals = nil
	withoutArrivals.Stalls = []accounting.Stall{{StartMs: 70, EndMs: 2070, Gaps: 1, LostMs: 1980}}

	b.openReport(analysis.Options{}, hung, hungAfterWorse, secondChoice, twoTokens, withoutArrivals)
	for i, stalls := range []int{1, 2, 1, 1, 1} {
		strip := fmt.Sprintf("#slowest a[href$='request=%d']", i+1)
		b.count(strip+" rect.stall", stalls)
		b.click(strip)
		b.expect("document.querySelector('dialog').open") // until then it holds the request before
		b.count("dialog rect.stall:not(.bin)", stalls)
		// The last stall of each reaches the request's end.
		b.expect(`(e => e.ownerSVGElement.getBoundingClientRect().right - e.getBoundingClientRect().right < 10)(
			[...document.querySelectorAll('dialog rect.stall')].at(-1))`)
		b.closeDialog()
	}
	b.count("#clock rect.stall", 4) // it knows only the hangs, the lone gap and the record's own stalls
}

func checkMarks(b *browser) {
	r := request(0, 260, 8, 280, 1, 300, 1)
	r.Notes = []string{note.TTFTUpperBound}
	r.Attribution = accounting.Estimated
	r.Upstream = "ollama"
	b.onEachPage([]*accounting.Record{r, paced(1000, 260, 20)}, func() {
		b.shows("#tiles", "≤260ms", "~20ms", "~50tok/s")
		b.shows("#groups", "≤260 ms ≤260 ms ~20 ms ~50", " 260 ms 260 ms 20 ms 50")
		b.shows("#requests", "≤260 ms ~50", " 260 ms 50")
		b.shows("#slowest", "TTFT ≤260 ms")
		b.shows("#tables", "TTFT (ms) ≤260.00", "Decode (tok/s) ~50.00")
		b.click("#requests tr", "ollama")
		b.shows("dialog", "TTFT ≤260 ms", "Decode ~50 tok/s")
		b.value("location.hash = 'upstream=ollama'")
		b.shows("#tables", "TTFT ≤260 ms", "Decode tok/s ~50")
	})
}

func checkLargeReport(b *browser) {
	records := make([]*accounting.Record, 9977)
	for i := range records {
		records[i] = request(1000*i, 50, 1, 70, 1)
		records[i].Arrivals = nil
		records[i].Labels = map[string]string{"team": fmt.Sprint("team", i%2)}
		if i > 2999 && i < 6000 {
			disagree(records[i])
		}
	}
	for i := range 735 {
		records[2*i+5] = failed(1000*(2*i+5), accounting.Cancelled, 200)
	}
	for i := range 52 {
		records[2*i+2006] = failed(1000*(2*i+2006), accounting.HTTPError, 503)
	}
	records[2999] = failed(2_999_000, accounting.HTTPError, 429)
	b.openReport(analysis.Options{}, slices.Concat(records, stalledStreams(20))...)
	b.shows("#tiles", "10,000", "788 not ok (7.88%)")

	b.enter("#show", "not ok")
	b.shows("#listed", " of 788 shown")
	for trouble, listed := range map[string]string{"http_error 503": "52 of 52 shown", "http_error 429": "1 of 1 shown", "engine disagrees": " of 3,000 shown"} {
		b.enter("#show", trouble)
		b.shows("#listed", listed)
	}
	b.enter("#show", "")
	for search, found := range map[string]string{"429": "r2999000 – m – http_error 429", "disagrees": "stop, disagrees", "team=team1": "team=team1"} {
		b.enter("#search", search)
		b.shows("#requests tbody", found)
		b.shows("#listed", "There may be more")
	}

	// The extra failures in the file must not count in a narrowed figure.
	b.value("location.hash = 'model=m'")
	b.shows("#narrowing", "estimates, from a random sample of ")
	b.shows("#tiles", "~10,000", "~50ms")
	b.expect(`Math.abs(document.querySelector('#tiles').innerText.match(/not ok \((.*)%\)/)[1] - 7.88) < 1.5`)

	b.click("#narrowing a", "Show all")
	b.lacks("#narrowing", "model")
	b.followIncident()
}

func checkNamesAndDates(b *browser) {
	prefix := strings.Repeat("organisation/a-very-long-model-name-", 3)
	first := paced(0, 50, 20)
	first.Model = prefix + "int4"
	later := paced(0, 50, 20)
	later.Model = prefix + "fp16"
	later.Time = first.Time.Add(72 * time.Hour)
	b.openReport(analysis.Options{SLO: analysis.SLO{"ttft_ms": 100}}, first, later, failed(10, accounting.Unreachable, 502))
	for _, view := range []string{"#groups", "#requests", "#slowest"} {
		b.shows(view, first.Model, later.Model)
	}
	b.checkPage()
	b.shows("#groups", "goodput req/s")
	b.shows("#tiles", "1 not ok (33.3%)", "answered/s")
	for _, view := range []string{"#subject", "#requests", "#slowest"} {
		b.shows(view, "2027-01-15 08:00:00", "2027-01-18 08:00:00")
	}
	b.expect(element("#over-time") + ".textContent.includes('01-17')")

	b.openReport(analysis.Options{}, slices.Repeat([]*accounting.Record{failed(0, accounting.HTTPError, 503)}, 3)...)
	b.shows("#alerts", "No request ended ok", "3 http_error")
}
