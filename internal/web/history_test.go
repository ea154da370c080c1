package web

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"net/url"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/analysis/why"
	"github.com/tokwire/tokwire/internal/history"
	"github.com/tokwire/tokwire/internal/present"
	"github.com/tokwire/tokwire/internal/test/recordtest"
	"github.com/tokwire/tokwire/internal/test/servetest"
)

// mixedTraffic is a few minutes of a real scheduler's records.
func mixedTraffic(t testing.TB) (records []*accounting.Record) {
	records, err := recordtest.Read("../test/e2e/browser/testdata/mixed.jsonl.gz", nil)
	servetest.Check(t, err)
	return records
}

// keep writes a history in which the traffic comes again and again, with new ids, up to now.
func keep(t testing.TB, dir string, requests int, over time.Duration, each func(*accounting.Record)) {
	traffic := mixedTraffic(t)
	var covered history.Period
	for _, r := range traffic {
		covered.Extend(r)
	}
	rounds := (requests + len(traffic) - 1) / len(traffic)
	every := max(over/time.Duration(rounds), covered.Length())
	first := time.Now().Add(-every * time.Duration(rounds)).Truncate(time.Second)
	w := writerIn(t, dir)
	for round := range rounds {
		var lines bytes.Buffer
		for i, model := range traffic {
			r := *model
			r.Time = first.Add(every*time.Duration(round) + r.Time.Sub(covered.Since))
			r.ID = fmt.Sprint("r", round*len(traffic)+i)
			r.Upstream, r.Instance, r.Loopback = "gpu1", "pod", true
			r.Labels = map[string]string{"team": fmt.Sprint("t", i%4)}
			r.Tags = map[string]string{"user": fmt.Sprint("u", i%50)}
			servetest.Check(t, json.NewEncoder(&lines).Encode(&r))
			each(&r)
		}
		w.Write(lines.Bytes())
	}
	servetest.Check(t, w.Close(context.Background()))
}

func liveOver(t testing.TB, dir string) *Live { return NewLive(writerIn(t, dir).Archive()) }

// summedUp asks until no digest is missing, which on a busy machine may take several questions.
func summedUp(t testing.TB, l *Live, query string) gjson.Result {
	for {
		owe(l, 0)
		if view := get(t, l, query); !strings.Contains(view.Get("problem").Str, "still being summed up") {
			return view
		}
	}
}

func TestALongPeriodHasTheFiguresOfAScan(t *testing.T) {
	dir := t.TempDir()
	var all []*accounting.Record
	keep(t, dir, mostHeld+3000, 24*time.Hour, func(r *accounting.Record) { all = append(all, r) })
	l := liveOver(t, dir)
	from, to := all[500].Time, all[len(all)-500].Time
	period := "&from=" + from.UTC().Format(time.RFC3339Nano) + "&to=" + to.UTC().Format(time.RFC3339Nano)
	view := summedUp(t, l, "ask=view&upstream=gpu1&by=label.team"+period)
	if stored, _ := filepath.Glob(filepath.Join(dir, "index", "*."+digestKind)); stored == nil || !view.Get("figures.problems.0.link.from").Exists() || view.Get("figures.costs.rows.#").Int() != 4 {
		t.Errorf("stored the digests %v, and shows %.500s", stored, view.Raw)
	}

	if got := get(t, l, "ask=view&upstream=pod/gpu1"+period); !got.Get("figures.problems.0").Exists() || got.Get("figures.no_incident").Exists() {
		t.Errorf("narrowed to the replica: %.500s", got.Raw)
	}

	if again := summedUp(t, liveOver(t, dir), "ask=view&upstream=gpu1&by=label.team"+period); again.Get("figures").Raw != view.Get("figures").Raw {
		t.Errorf("from the stored digests: %.500s", again.Raw)
	}

	for _, where := range []history.Where{nil, {"team": {"t1"}}} {
		options := analysis.Options{Filter: history.Filter{Period: history.Period{Since: from, Until: to}, Where: where}, By: analysis.By{"team"}, Series: true}
		want, err := analysis.Analyse(history.NewInput([]history.Source{history.Of(all...)}, history.Options{}), options, nil, nil)
		servetest.Check(t, err)
		options.Filter.Period = history.Period{}
		got, _ := l.editions.Values()[0].summed.rollUp(options)
		wantAlike(t, "summary", jsonOf(t, got.Summary), jsonOf(t, want.Summary))
		wantAlike(t, "groups", jsonOf(t, got.Groups), jsonOf(t, want.Groups))
		wantAlike(t, "series", jsonOf(t, got.Series[1:len(got.Series)-1]), jsonOf(t, want.Series[1:len(want.Series)-1]))
	}

	if problem := get(t, l, "ask=view&tag.user=u7"+period).Get("problem").Str; !strings.Contains(problem, "Choose a shorter period") {
		t.Errorf("for one of many users: %q", problem)
	}
	found := get(t, l, "ask=list&search=r600").Get("table.rows.0")
	for _, query := range []string{"id=r600", "request=" + found.Get("n").Raw} {
		if sheet := get(t, liveOver(t, dir), "ask=sheet&"+query); sheet.Get("record.id").Str != "r600" || !sheet.Get("parts").Exists() {
			t.Errorf("%s, after a restart: %.300s", query, sheet.Raw)
		}
	}
	if problem := get(t, l, "ask=view&from=2001-01-01&to=2001-01-02").Get("problem").Str; problem != "That period is no longer in the history." {
		t.Errorf("before the history: %q", problem)
	}
	if kept := get(t, l, "ask=present").Get("kept.words").Str; !strings.Contains(kept, all[0].Time.UTC().Format("2006-01-02 15:")) {
		t.Errorf("%q, but it begins at %v", kept, all[0].Time)
	}
}

func jsonOf(t *testing.T, v any) gjson.Result {
	text, err := json.Marshal(v)
	servetest.Check(t, err)
	return gjson.ParseBytes(text)
}

// wantAlike allows a percentile the error of a digest, and any other number only that of rounding.
func wantAlike(t *testing.T, path string, got, want gjson.Result) {
	t.Helper()
	switch name := path[strings.LastIndex(path, ".")+1:]; {
	case slices.Contains([]string{"percentile_error", "decode_time_ratio", "unaccounted_ms", "example"}, name):
	case want.IsObject() || want.IsArray():
		want.ForEach(func(key, value gjson.Result) bool {
			wantAlike(t, path+"."+key.String(), got.Get(gjson.Escape(key.String())), value)
			return true
		})
	case want.Type == gjson.Number:
		tolerance := 1e-4
		if slices.Contains([]string{"p50", "p90", "p99"}, name) {
			tolerance = analysis.DigestError + 2*analysis.SketchError
		}
		if !got.Exists() || math.Abs(got.Num-want.Num) > tolerance*want.Num+1e-5 {
			t.Errorf("%s: got %s, want %s", path, got.Raw, want.Raw)
		}
	case got.Raw != want.Raw:
		t.Errorf("%s: got %s, want %s", path, got.Raw, want.Raw)
	}
}

func TestTheFirstLineSaysWhatIsWrongNow(t *testing.T) {
	open := func(l *Live, n int, tokens bool) {
		for range n {
			r := recent(40_000)
			l.Started(r)
			if tokens {
				f := l.flights[r]
				f.firstMs, f.lastMs = 20, 40
				l.flights[r] = f
			}
		}
	}
	end := func(l *Live, n int, outcome string, status int) {
		for i := range n {
			r := recent(45_000 + i)
			r.Outcome, r.Status, r.TTFTMs = outcome, status, nil
			pass(l, r)
		}
	}
	for want, plant := range map[string]func(*Live){
		"": func(l *Live) { end(l, 60, accounting.HTTPError, 400) },
		"The latest 60 requests to the engine failed.": func(l *Live) { end(l, 60, accounting.Unreachable, 502) },
		"200 of 2,000 requests to the engine failed in": func(l *Live) {
			end(l, 200, accounting.HTTPError, 500)
			end(l, 1, accounting.OK, 200)
		},
		"No token has come from the engine for ": func(l *Live) { open(l, 10, true) },
		"Waiting for the engine: 12 requests":    func(l *Live) { open(l, 12, false) },
	} {
		l := newLive(t)
		for i := range 2000 {
			pass(l, recent(30_000+i))
		}
		plant(l)
		poll := get(t, l, "ask=present")
		got := poll.Get("wrong.0.headline").Str
		if !strings.HasPrefix(got, want) || (got == "") != (want == "") || !poll.Get("idle").Exists() {
			t.Errorf("got %q and the throughput %s, want %q", got, poll.Get("idle"), want)
		}
	}
}

func TestTheFirstLineHasTheFiguresOfItsProblem(t *testing.T) {
	records := mixedTraffic(t)
	analyse := func(records []*accounting.Record) *why.Result {
		a := why.New()
		for _, r := range records {
			a.Add(r)
		}
		return a.Result(why.Period{})
	}
	problems := analyse(records).Problems
	place := slices.IndexFunc(problems, func(p why.Problem) bool { return p.Incidents == 1 })
	incident := problems[place].Worst
	l := newLive(t)
	for _, r := range records {
		l.Ended(r)
	}
	query := url.Values{"from": {"2001-01-01"}}
	want := get(t, l, "ask=view&"+query.Encode()).Get(fmt.Sprint("figures.problems.", place))

	incident.LostMs *= 1.02 // as an analysis of fewer records may find
	incident.Evidence.WorstMs *= 1.02
	l.SetLately(&why.Result{Incidents: []why.Incident{incident}})
	s := l.snapshot()
	s.now = incident.End.Add(time.Second)
	firstLine := func(query url.Values) present.Alert {
		wrong := l.poll(s, query).Wrong
		return wrong[len(wrong)-1]
	}
	if got := firstLine(query); !strings.HasPrefix(got.Headline, want.Get("cost").Str+" on ") || got.Detail != want.Get("text").Str {
		t.Errorf("it says %q, and the problem is %s", got, want)
	}
	if got := firstLine(url.Values{}); !strings.Contains(got.Headline, " lost ") || strings.HasPrefix(got.Headline, want.Get("cost").Str) {
		t.Errorf("on a page without that problem, it says %q", got)
	}
}

var historyRecords = flag.Int("history-records", 100_000, "the size of BenchmarkHistory's history, which covers 30 days")

// BenchmarkHistory times the page's first answer after a start, over a history that has its index.
func BenchmarkHistory(b *testing.B) {
	dir := b.TempDir()
	keep(b, dir, *historyRecords, 30*24*time.Hour, func(*accounting.Record) {})
	summedUp(b, liveOver(b, dir), "ask=view&from=2001-01-01")
	for _, c := range []struct{ name, query, has string }{
		{"last hour", "ask=view", "figures"},
		{"ten minutes", "ask=view&from=10000m&to=9990m", "edition"},
		{"id", fmt.Sprint("ask=sheet&id=r", *historyRecords/2), "record"},
		{"whole", "ask=view&from=2001-01-01", "figures"},
	} {
		b.Run(c.name, func(b *testing.B) {
			archive := liveOver(b, dir).archive
			var l *Live
			for b.Loop() {
				l = NewLive(archive)
				if answer := get(b, l, c.query); !answer.Get(c.has).Exists() {
					b.Fatalf("%.300s", answer.Raw)
				}
			}
			var memory runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&memory)
			b.ReportMetric(float64(memory.HeapAlloc>>20), "MiB-held")
			b.ReportMetric(float64(memory.HeapSys>>20), "MiB-heap-peak")
			runtime.KeepAlive(l)
		})
	}
}
