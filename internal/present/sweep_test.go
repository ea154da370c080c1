package present

import (
	"cmp"
	"encoding/json"
	"encoding/xml"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/analysis/sweep"
	"github.com/tokwire/tokwire/internal/history"

	"github.com/tidwall/gjson"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis/why"
)

// oneSecond is a request of one second, with 11 tokens.
func oneSecond(second int, ttftMs float64) *accounting.Record {
	return &accounting.Record{
		Time: time.Unix(1_800_000_000+int64(second), 0), Stream: true, Outcome: accounting.OK, InFlight: 1,
		TTFTMs: &ttftMs, DurationMs: new(1000.0), OutputTokens: new(11), ITLCount: 10, DecodeTPS: new(10_000 / (1000 - ttftMs)),
	}
}

// swept has a list of records for each run.
func swept(spec *sweep.Spec, slo, minGoodput string, runs []sweep.Run, records [][]*accounting.Record) *Sweep {
	bounds, _ := analysis.ParseSLO(slo)
	least, _ := analysis.ParseMinGoodput(cmp.Or(minGoodput, "99%"))
	b := sweep.NewBuilder(spec, runs, analysis.Options{SLO: bounds, Filter: history.Filter{Where: history.Where{"model": {history.None}}}})
	causes := analysis.NewCauses(history.Period{})
	place := 0
	for source := range runs {
		for _, r := range records[source] {
			e := history.Entry{Record: r, Place: place, Source: source, WarmUp: r.ID == "warm-up"}
			causes.Add(e)
			b.Add(e)
			place++
		}
	}
	return NewSweep(b.Result(causes, least))
}

// play gives each of the values 1, 2, 3 and so on ten requests in ten seconds, as its word in the story says.
func play(slo, minGoodput, story string) *Sweep {
	spec := &sweep.Spec{Name: "c"}
	var runs []sweep.Run
	var records [][]*accounting.Record
	for i, word := range strings.Fields(story) {
		spec.Values = append(spec.Values, strconv.Itoa(i+1))
		for kind := range strings.SplitSeq(word, "+") {
			run := sweep.Run{Value: spec.Values[i], Interrupted: kind == "stopped"}
			if kind == "empty" || kind == "crashed" {
				run.Failure = "it failed"
			}
			if kind != "unrun" {
				runs = append(runs, run)
				records = append(records, playRun(kind))
			}
		}
	}
	return swept(spec, slo, minGoodput, runs, records)
}

func playRun(kind string) []*accounting.Record {
	records := []*accounting.Record{oneSecond(-1, 900)}
	records[0].ID = "warm-up"
	for second := range 10 {
		r := oneSecond(second, 100)
		switch {
		case kind == "empty", kind == "light" && second%3 != 0:
			continue
		case kind == "slow", kind == "stopped", kind == "one-slow" && second == 0:
			r = oneSecond(second, 600)
		case kind == "refused" && second < 3:
			r = &accounting.Record{Time: r.Time, Outcome: accounting.HTTPError, Status: 429}
		case kind == "whole", kind == "mixed" && second < 3:
			r = &accounting.Record{Time: r.Time, Outcome: accounting.OK, DurationMs: r.DurationMs}
		case kind == "shared":
			r = oneSecond(second, 600)
			r.Model = map[bool]string{true: "other"}[second > 1]
		case kind == "cold", kind == "warm":
			r.PromptTokens = new(100)
			r.CachedTokens = new(map[string]int{"warm": 50}[kind])
		}
		records = append(records, r)
	}
	return records
}

func TestASweepWarnsIfItsValuesDidDifferentWork(t *testing.T) {
	for story, want := range map[string]string{"cold warm warm": "from 0% to 50% of the prompt tokens were cached", "warm warm": ""} {
		a := &Answer{Report: build(analysis.Options{}).Report, Sweep: play("ttft=500ms", "", story)}
		if got := allWords(a.Document().Warnings); !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%s: got %q, want %q", story, got, want)
		}
	}
}

func TestCapacity(t *testing.T) {
	for _, c := range []struct{ story, minGoodput, capacity, objective, words string }{
		{"good good slow slow", "", "2", "ttft", "The capacity is c=2, with 11 output tok/s and 1 req/s. At c=3, TTFT fails: 10 of 10 requests were over 500 ms."},
		{"good one-slow slow", "", "1", "ttft", "1 of 10 requests"},
		{"good one-slow slow", "90%", "2", "ttft", "At c=3"},
		{"good refused", "", "1", "ok", "3 of 10 requests did not end ok: 3 http_error (429)."},
		{"light good slow", "0.9/s", "2", "ttft", "The capacity is c=2"},
		{"good light", "0.9/s", "1", "goodput", "goodput was below 0.9/s"},
		{"good slow good", "", "1", "ttft", "c=3 met the objectives again"},
		{"good empty slow", "", "1", "ttft", "A run failed at c=2"},
		{"good crashed slow", "", "1", "ttft", "A run failed at c=2"},
		{"good+slow slow", "", "", "ttft", "No value met the objectives. At c=1, TTFT fails: 10 of 20"},
		{"good+stopped slow", "", "1", "ttft", "The capacity is c=1"},
		{"good good", "", "", "", "Every value met the objectives, so the capacity is at least c=2"},
		{"good stopped unrun", "", "", "", "req/s. The sweep was stopped at c=2."},
		{"good unrun", "", "", "", "The sweep was stopped before c=2."},
		{"good empty", "", "", "", "The capacity is at least c=1"},
		{"slow good", "", "", "", "from the lightest load"},
		{"mixed mixed slow", "", "2", "ttft", "The capacity is c=2"},
		{"good shared", "", "1", "ttft", "2 of 2 requests were over"},
		{"whole whole", "", "", "", "no value could be judged. At c=1,2, too many requests lack"},
	} {
		s := play("ttft=500ms", c.minGoodput, c.story)
		data, _ := json.Marshal(s)
		objective := gjson.GetBytes(data, "fails_next.objective").Str
		if gjson.GetBytes(data, "capacity").Raw != c.capacity || objective != c.objective || !strings.Contains(s.Text, c.words) {
			t.Errorf("%s %s: capacity %q, then %q fails: %s", c.story, c.minGoodput, s.Capacity, objective, s.Text)
		}
		wantImage(t, s.Curve())
	}
}

// Four slots serve requests of one second. The first token comes 100 ms after a request gets its slot.
func TestTheCauseIsThePartThatGrew(t *testing.T) {
	records := make([][]*accounting.Record, 2)
	for i, clients := range []int{4, 8} {
		for n := range 40 {
			slotFreeMs := float64(n/4*1000 + n%4*150)
			waitMs := 0.0
			if clients > 4 && n >= 4 {
				waitMs = 1000
			}
			r := oneSecond(100*i, 100)
			r.ID = strconv.Itoa(n)
			r.Time = r.Time.Add(time.Duration(slotFreeMs-waitMs+1) * time.Millisecond)
			r.TTFTMs = new(100 + waitMs)
			r.DecodeMs = new(899.0)
			r.DurationMs = new(999 + waitMs)
			r.PromptTokens = new(50)
			r.InFlight = min(n+1, clients)
			records[i] = append(records[i], r)
		}
	}
	s := swept(&sweep.Spec{Name: "c", Values: []string{"4", "8"}}, "ttft=500ms", "", []sweep.Run{{Value: "4"}, {Value: "8"}}, records)
	if s.Capacity != "4" || *s.FailsNext.Cause != why.Queue || !strings.Contains(s.Text, "The cause is the queue, which cost each of them") {
		t.Error(s.Text)
	}
}

func TestWithoutObjectives(t *testing.T) {
	s := play("", "", "light good light")
	if s.Capacity != "" || s.Points[0].Met != nil || !strings.Contains(s.Text, "highest at c=2") || !strings.Contains(s.Text, "add --slo") {
		t.Errorf("%+v", s)
	}
	wantImage(t, s.Curve())
	wantImage(t, play("", "", "empty").Curve())
}

func TestPointsAreReports(t *testing.T) {
	data, _ := json.Marshal(play("ttft=500ms,tpot=50ms", "", "one-slow").Points[0])
	const want = `[1,false,{"tpot_ms":9,"ttft_ms":1},10,1,100]`
	if got := gjson.GetBytes(data, "[value,met,missed,requests,warm_up_requests,ttft_ms.p50]").Raw; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	values, _ := json.Marshal([]sweep.Value{"0.5", "inf", "08", "10s", "true", "1e999"})
	if string(values) != `[0.5,"inf","08","10s","true","1e999"]` {
		t.Error(string(values))
	}
}

// wantImage checks that an image is well formed, and returns its texts.
func wantImage(t *testing.T, svg string) (texts []string) {
	t.Helper()
	if strings.Contains(svg, "NaN") || strings.Contains(svg, "Inf") {
		t.Errorf("a coordinate is no number:\n%s", svg)
	}
	decoder := xml.NewDecoder(strings.NewReader(svg))
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return texts
		}
		if err != nil {
			t.Fatalf("%v:\n%s", err, svg)
		}
		if text, ok := token.(xml.CharData); ok {
			texts = append(texts, string(text))
		}
	}
}

func TestCurveNamesWhatItDraws(t *testing.T) {
	s := play("ttft=500ms,duration=2s", "", "light good slow")
	s.Points[0].Value = "<b>&"
	texts := wantImage(t, s.Curve())
	for _, want := range []string{s.Headline, "TTFT (ms)", "TPOT (ms)", "Duration (ms)", "500 ms", "2,000 ms", "capacity", "c=<b>&", "c=2, 3"} {
		if !slices.Contains(texts, want) {
			t.Errorf("no %q in %q", want, texts)
		}
	}
}

func TestLabelsDoNotOverlap(t *testing.T) {
	p := &panel{sweep: &Sweep{Result: &sweep.Result{Name: "c"}}, x: linearAxis(400, 0, 400), y: linearAxis(50, 250, 0)}
	for i, rate := range []float64{115, 354, 397, 395} {
		p.samples = append(p.samples, sample{Point: sweep.Point{Value: sweep.Value(strconv.Itoa(2 << i))}, rate: rate, p99: 12})
	}
	if labels := p.labels(); len(labels) != 2 || labels[0].words != "c=2" || labels[1].words != "c=4, 8, 16" {
		t.Errorf("%+v", labels)
	}
}

func TestAxesHoldTheirValues(t *testing.T) {
	for _, values := range [][]float64{{0}, {0.003, 0.004}, {100, 100}, {20, 590}, {10, 1000}, {0, 5e6}, {0.2, 9e5}} {
		a := timeAxis(values, 0, 1)
		if low, high := a.at(values[0]), a.at(values[len(values)-1]); low < 0 || high >= 1 || low > high || len(a.ticks) > 10 {
			t.Errorf("%v lie at %v and %v, with the ticks %v", values, low, high, a.ticks)
		}
	}
}
