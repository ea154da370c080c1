package browser_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/history"
	"github.com/tokwire/tokwire/internal/sim"
	"github.com/tokwire/tokwire/internal/test/enginetest"
	"github.com/tokwire/tokwire/internal/test/servetest"
)

// stalledStreams is calm requests, one a second, and in their middle a long prompt that stalls two streams for 3 s.
func stalledStreams(calm int) []*accounting.Record {
	var records []*accounting.Record
	for i := range calm {
		records = append(records, paced(1000*i+10_000*(2*i/calm), 50, 20))
	}
	start := 1000*calm/2 + 2000
	for i := range 2 {
		victim := request(start+100*i, 50, 1, float64(4100-100*i), 52)
		victim.ID = fmt.Sprint("victim", i+1)
		victim.Stalls = []accounting.Stall{{StartMs: float64(510 - 100*i), EndMs: float64(3500 - 100*i), Gaps: 1, LostMs: 2970}}
		victim.StallMs = new(2970.0)
		victim.MaxGapMs = new(2990.0)
		records = append(records, victim)
	}
	culprit := paced(start+500, 3000, 20)
	culprit.ID = "long-prompt"
	culprit.PromptTokens = new(6000)
	records = append(records, culprit)
	for _, r := range records {
		r.Upstream = "gpu1"
		r.Engine = "llamacpp"
		r.StallMs = cmp.Or(r.StallMs, new(0.0))
		r.Arrivals = nil
		r.UsualGapMs = new(20.0)
	}
	return records
}

// followIncident goes from the incident of stalledStreams to its requests, and from a victim to the culprit.
func (b *browser) followIncident() {
	b.t.Helper()
	b.shows("#incidents", "thers' prefill", "long-prompt", "stalled 2 streams")
	b.click("#incidents a.cause")
	b.shows("#tiles", "Requests 3 ")
	b.shows("#listed", "3 of 3 shown.")
	b.count("#clock rect.stall", 2)
	b.expect(element("#clock .on-bar") + "?.textContent === 'culprit: long-prompt'")
	b.click("#requests tr", "victim1")
	b.shows("dialog", "It stalled for 3.0 s", "Culprit: long-prompt")
	b.click("dialog a", "long-prompt")
	b.shows("dialog h2", "long-prompt")
	b.checkPage()
}

func checkIncident(b *browser) { b.onEachPage(stalledStreams(20), b.followIncident) }

func checkAnswers(b *browser) {
	// run repeats a load test, which each time has twenty requests.
	run := func(gapMs float64) (records []*accounting.Record) {
		for i := range 100 {
			r := paced(1000*i, 50, gapMs+float64(i%7)/10)
			r.ID = fmt.Sprint(gapMs, "-", i)
			r.Tags = map[string]string{history.RunTag: fmt.Sprint(gapMs, "-", i/20)}
			records = append(records, r)
		}
		return records
	}
	before := b.writeRecords(run(10))
	after := b.writeRecords(run(20))
	b.openOutputOf("report", after, "--baseline", before)
	b.shows("#answer .statement", "TPOT", "orse")
	b.shows("#evidence table", "worse")
	b.checkPage()

	outer := run(10)
	for _, r := range outer {
		r.TTFTMs = new(57.0)
	}
	b.openOutputOf("report", b.writeRecords(outer), "--behind", before)
	b.shows("#answer .statement", "7")
	b.click("#evidence a", "List the requests")
	b.expect("scrollY > 500")
}

func checkSweep(b *browser) {
	hey := enginetest.Tool(b.t, "hey")
	engine := servetest.Sim(b.t, sim.Config{Pace: time.Millisecond})
	b.openOutputOf("run", "--upstream", engine, "--sweep", "c=1,2", "--slo", "ttft=1m", "--",
		hey, "-n", "4", "-c", "{c}", "-m", "POST", "-T", "application/json",
		"-d", `{"model":"sim","stream":true,"max_tokens":5,"messages":[{"role":"user","content":"Hi"}]}`, "{url}/v1/chat/completions")
	b.shows("#answer .statement", "c=2")
	b.shows("#evidence", "Sweep of c")
	b.expect(element("#evidence img") + ".naturalWidth > 300")
	b.checkWidths()
	b.click("#evidence a", "c=2")
	b.shows("#tiles", "Requests 4 ")
}

func (b *browser) writeRecords(records []*accounting.Record) (path string) {
	b.t.Helper()
	path = filepath.Join(b.t.TempDir(), "records.json")
	data, err := json.Marshal(records)
	servetest.Check(b.t, err)
	servetest.Check(b.t, os.WriteFile(path, data, 0o600))
	return path
}

// outputOf returns the URL of the HTML report that a command of tokwire writes.
func (b *browser) outputOf(command string, args ...string) string {
	b.t.Helper()
	path := filepath.Join(b.t.TempDir(), "report.html")
	b.tokwire(slices.Concat([]string{command, "--output", path}, args)...)
	return fileURL(path)
}

func (b *browser) openOutputOf(command string, args ...string) {
	b.t.Helper()
	b.open(b.outputOf(command, args...))
}
