package sweep

import (
	"encoding/json"
	"encoding/xml"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis/why"
	"github.com/tokwire/tokwire/internal/report"
)

// answer is a request of one second, with 11 tokens.
func answer(second int, ttftMs float64) *accounting.Record {
	return &accounting.Record{
		Time: time.Unix(1_800_000_000+int64(second), 0), Stream: true, Outcome: accounting.OK, InFlight: 1,
		TTFTMs: &ttftMs, DurationMs: new(1000.0), OutputTokens: new(11), ITLCount: 10, DecodeTPS: new(10_000 / (1000 - ttftMs)),
	}
}

// play gives each of the values 1, 2, 3 and so on ten requests in ten seconds, as its word in the story says.
func play(t *testing.T, slo, minGoodput, story string) *report.Sweep {
	t.Helper()
	words := strings.Fields(story)
	spec := &Spec{Name: "c"}
	for i := range words {
		spec.Values = append(spec.Values, strconv.Itoa(i+1))
	}
	bounds, _ := report.ParseSLO(slo)
	b, err := NewBuilder(spec, report.Options{SLO: bounds}, minGoodput)
	if err != nil {
		t.Fatal(err)
	}
	for i, word := range words {
		for run := range strings.SplitSeq(word, "+") {
			playRun(b.Steps[i], run)
		}
	}
	return b.Sweep()
}

func playRun(step *Step, kind string) {
	if kind == "unrun" {
		return
	}
	step.AddWarmUp(answer(-1, 900))
	for second := range 10 {
		r := answer(second, 100)
		switch {
		case kind == "empty":
			continue
		case kind == "slow", kind == "stopped", kind == "one-slow" && second == 0:
			r = answer(second, 600)
		case kind == "refused" && second < 3:
			r = &accounting.Record{Time: r.Time, Outcome: accounting.HTTPError, Status: 429}
		case kind == "whole":
			r = &accounting.Record{Time: r.Time, Outcome: accounting.OK, DurationMs: r.DurationMs}
		case kind == "light" && second%3 != 0:
			continue
		}
		step.Add(r)
	}
	switch kind {
	case "stopped":
		step.Interrupt()
	case "empty", "crashed":
		step.EndRun("it failed")
	default:
		step.EndRun("")
	}
}

func TestCapacity(t *testing.T) {
	for _, c := range []struct{ story, minGoodput, capacity, objective, words string }{
		{"good good slow slow", "", "2", "ttft", "The capacity is c=2, with 11 output tok/s and 1 req/s. At c=3, TTFT fails: 10 of 10 requests were over 500 ms."},
		{"good one-slow slow", "", "1", "ttft", "1 of 10 requests"},
		{"good one-slow slow", "90%", "2", "ttft", "At c=3"},
		{"good refused", "", "1", "ok", "3 of 10 requests did not end ok (3 http_error 429)"},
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
		{"whole whole", "", "", "", "no value could be judged. At c=1,2, too many requests lack"},
	} {
		s := play(t, "ttft=500ms", c.minGoodput, c.story)
		data, _ := json.Marshal(s)
		objective := gjson.GetBytes(data, "fails_next.objective").Str
		if gjson.GetBytes(data, "capacity").Raw != c.capacity || objective != c.objective || !strings.Contains(s.Text, c.words) {
			t.Errorf("%s %s: capacity %q, then %q fails: %s", c.story, c.minGoodput, s.Capacity, objective, s.Text)
		}
		wantImage(t, Curve(s))
	}
}

// Four slots serve requests of one second. The first token comes 100 ms after a request gets its slot.
func TestTheCauseIsThePartThatGrew(t *testing.T) {
	b, _ := NewBuilder(&Spec{Name: "c", Values: []string{"4", "8"}}, report.Options{SLO: report.SLO{"ttft_ms": 500}}, "")
	for i, clients := range []int{4, 8} {
		for n := range 40 {
			slotFreeMs := float64(n/4*1000 + n%4*150)
			waitMs := 0.0
			if clients > 4 && n >= 4 {
				waitMs = 1000
			}
			r := answer(100*i, 100)
			r.ID = strconv.Itoa(n)
			r.Time = r.Time.Add(time.Duration(slotFreeMs-waitMs+1) * time.Millisecond)
			r.TTFTMs = new(100 + waitMs)
			r.DecodeMs = new(899.0)
			r.DurationMs = new(999 + waitMs)
			r.PromptTokens = new(50)
			r.InFlight = min(n+1, clients)
			b.Steps[i].Add(r)
		}
		b.Steps[i].EndRun("")
	}
	if s := b.Sweep(); s.Capacity != "4" || s.FailsNext.Cause != "queue" || !strings.Contains(s.Text, "The cause is the queue, which cost each of them") {
		t.Error(s.Text)
	}
}

func TestWithoutObjectives(t *testing.T) {
	s := play(t, "", "", "light good light")
	if s.Capacity != "" || s.Points[0].Met != nil || !strings.Contains(s.Text, "highest at c=2") || !strings.Contains(s.Text, "add --slo") {
		t.Errorf("%+v", s)
	}
	wantImage(t, Curve(s))
	wantImage(t, Curve(play(t, "", "", "empty")))
}

func TestPointsAreReports(t *testing.T) {
	data, _ := json.Marshal(play(t, "ttft=500ms,tpot=50ms", "", "one-slow").Points[0])
	const want = `[1,false,{"tpot_ms":9,"ttft_ms":1},10,1,100]`
	if got := gjson.GetBytes(data, "[value,met,missed,requests,warm_up_requests,ttft_ms.p50]").Raw; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	values, _ := json.Marshal([]report.SweepValue{"0.5", "inf", "08", "10s", "true", "1e999"})
	if string(values) != `[0.5,"inf","08","10s","true","1e999"]` {
		t.Error(string(values))
	}
}

func TestOnlySomePartsBearOnABound(t *testing.T) {
	r := request{ttftMs: 400, maxGapMs: 90, gaps: 10}
	all := why.Parts{why.Queue: 300, why.Prefill: 60, why.Decode: 500, why.Sharing: 200, why.Preempted: 80, why.Unexplained: 60}
	for bound, want := range map[string]why.Parts{
		"ttft_ms":     {why.Queue: 300, why.Prefill: 60, why.Unexplained: 40},
		"tpot_ms":     {why.Decode: 50, why.Sharing: 20, why.Preempted: 8, why.Unexplained: 2},
		"max_gap_ms":  {why.Preempted: 80, why.Unexplained: 10},
		"duration_ms": all,
	} {
		if got := r.bearingOn(bound, all); got != want {
			t.Errorf("%s: got %v, want %v", bound, got, want)
		}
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
	s := play(t, "ttft=500ms,duration=2s", "", "light good slow")
	s.Points[0].Value = "<b>&"
	texts := wantImage(t, Curve(s))
	for _, want := range []string{s.Headline, "TTFT (ms)", "TPOT (ms)", "Duration (ms)", "500 ms", "2,000 ms", "capacity", "c=<b>&", "c=2, 3"} {
		if !slices.Contains(texts, want) {
			t.Errorf("no %q in %q", want, texts)
		}
	}
}

func TestLabelsDoNotOverlap(t *testing.T) {
	p := &panel{sweep: &report.Sweep{Name: "c"}, x: linearAxis(400, 0, 400), y: linearAxis(50, 250, 0)}
	for i, rate := range []float64{115, 354, 397, 395} {
		p.samples = append(p.samples, sample{Point: report.Point{Value: report.SweepValue(strconv.Itoa(2 << i))}, rate: rate, p99: 12})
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

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		"c=1,2,4":                       "c 1 2 4",
		"max-rate = 0.5, inf":           "max-rate 0.5 inf",
		"d=a=b":                         "d a=b",
		"1,2,4":                         "give a name",
		"c=":                            "give a name",
		"=1":                            "cannot be a name",
		"{c}=1":                         "cannot be a name",
		"c=1,":                          "is empty",
		"c=1..8":                        "list each value",
		"c=1,2,1":                       "--repeat",
		"c=\x1b":                        "printable",
		"c=" + strings.Repeat("9", 101): "at most 100 bytes",
	} {
		spec, err := Parse(text)
		if err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
		if err == nil && spec.Name+" "+strings.Join(spec.Values, " ") != want {
			t.Errorf("%q: got %v, want %s", text, spec, want)
		}
	}
}

// What is accepted reads the same when it is written again, and is valid in JSON.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{"c=1,2,4,8", "rate = 0.5, inf", "x=-0,1e3,\"", "c=1..8", "="} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		spec, err := Parse(text)
		if err != nil {
			return
		}
		again, err := Parse(spec.Name + "=" + strings.Join(spec.Values, ","))
		if err != nil || again.Name != spec.Name || !slices.Equal(again.Values, spec.Values) {
			t.Errorf("%q gives %v, and then %v, %v", text, spec, again, err)
		}
		for _, value := range spec.Values {
			if _, err := json.Marshal(report.SweepValue(value)); err != nil {
				t.Error(err)
			}
		}
	})
}
