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
		b.shows("#groups tbody tr:nth-child(1)", "fast, m 20 20", "10.00 100.00")
		b.shows("#groups tbody tr:nth-child(2)", "slow, m 20 20", "25.00 40.00")
		b.shows("#requests", "fast", "slow")
		b.shows("#slowest", "slow · m")
		b.shows("#alerts", `The engine slow (strata, m) disagrees with the wire on 20 of 20 checked "stop" requests`)
		b.lacks("#alerts", "fast")
		b.count("#clock svg", 2)
	})
}

// Every timeline draws the record's own stalls and its final stall, and no others.
func checkStalls(b *browser) {
	hung := paced(0, 50, 20)
	hung.Outcome = accounting.Truncated
	hung.FinalGapMs = new(2070.0)
	hung.DurationMs = new(2300.0)
	stalled := request(1, 50, 1, 70, 1, 2070, 1)
	stalled.Stalls = []accounting.Stall{{StartMs: 70, EndMs: 2070, Gaps: 1, LostMs: 1980}}
	withoutArrivals := new(*stalled)
	withoutArrivals.ID = "without arrivals"
	withoutArrivals.Arrivals = nil
	unjudged := request(2, 50, 1, 70, 1, 90, 1, 2090, 1) // as a tool call without a count is

	b.openReport(analysis.Options{}, hung, stalled, withoutArrivals, unjudged)
	for i, stalls := range []int{1, 1, 1, 0} {
		strip := fmt.Sprintf("#slowest a[href$='request=%d']", i+1)
		b.count(strip+" rect.stall", stalls)
		b.count(fmt.Sprintf("#clock [data-n='%d'] rect.stall", i+1), stalls)
		b.click(strip)
		b.shows("dialog", "Timeline")
		b.count("dialog rect.stall:not(.bin)", stalls)
		b.closeDialog()
	}
}

func checkMarks(b *browser) {
	r := request(0, 260, 8, 280, 1, 300, 1)
	r.Notes = []string{note.TTFTUpperBound}
	r.Attribution = accounting.Estimated
	r.Upstream = "ollama"
	b.onEachPage([]*accounting.Record{r, paced(1000, 260, 20)}, func() {
		b.shows("#tiles", "≤260ms", "~20ms", "~50tok/s")
		b.shows("#requests", "≤260 ms ~50", " 260 ms 50")
		b.shows("#slowest", "TTFT ≤260 ms")
		b.shows("#tables", "Exact TTFT 50%", "Exact ITL and decode rate 50%")
		b.click("#requests tr", "ollama")
		b.shows("dialog", "TTFT ≤260 ms", "Decode ~50 tok/s")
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
	for _, r := range records[1448:1495] { // the last 13 of those that were cancelled are among them
		r.Tags = map[string]string{"user": "unlucky"}
	}
	b.openReport(analysis.Options{}, slices.Concat(records, stalledStreams(20))...)
	b.shows("#tiles", "10,000", "788 not ok (7.9%)")

	for trouble, listed := range map[string]string{"http_error 503": "15 of 52 shown", "http_error 429": "1 of 1 shown", "engine disagrees": "This file holds only"} {
		b.enter("#show", trouble)
		b.shows("#listed", listed)
	}
	b.enter("#show", "")
	for search, found := range map[string]string{"429 http": "r2999000 - m - http_error 429", "disagrees": "stop, disagrees", "r8888000": "No request matches"} {
		b.enter("#search", search)
		b.shows("#requests", found, "For the rest: tokwire view")
	}

	b.follow("tag.user=unlucky")
	b.shows("#tiles", "Requests 47 13 not ok")
	b.follow("tag.user=unlucky&from=2027-01-15T10:00:00Z")
	b.shows("#missing", "tokwire view RECORDS --since 2027-01-15T10:00:00Z --where user=unlucky")
	b.lacks("body", "all ok")

	b.click("#narrowing a", "Show all")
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
	b.shows("#groups", "goodput/s")
	b.shows("#tiles", "1 not ok (33.3%)", "answered/s")
	for _, view := range []string{"#subject", "#requests", "#slowest"} {
		b.shows(view, "2027-01-15 08:00:00", "2027-01-18 08:00:00")
	}
	b.expect(element("#over-time") + ".textContent.includes('01-17')")

	b.openReport(analysis.Options{}, failed(0, accounting.HTTPError, 503), failed(1, accounting.HTTPError, 503))
	b.shows("#alerts", "No request ended ok", "2 http_error")
}
