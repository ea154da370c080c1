package analysis

import (
	"testing"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/note"
)

func TestSLO(t *testing.T) {
	with := func(change func(*accounting.Record)) *accounting.Record {
		r := &accounting.Record{
			Stream: true, Outcome: accounting.OK, TTFTMs: new(100.0), FirstContentMs: new(100.0), DecodeTPS: new(50.0), MaxGapMs: new(20.0),
		}
		change(r)
		return r
	}
	notStreamed := &accounting.Record{Outcome: accounting.OK, DurationMs: new(300.0), OutputTokens: new(11)}
	for _, c := range []struct {
		spec   string
		record *accounting.Record
		want   Judgement
	}{
		{"ttft=100ms", with(func(*accounting.Record) {}), Met},
		{"ttft=100ms", with(func(r *accounting.Record) { r.ProxyMs = new(1.0) }), Missed},
		{"ttft=1s", with(func(r *accounting.Record) { r.Outcome = accounting.Truncated }), Missed},
		{"ttft=1s", with(func(r *accounting.Record) { r.AddNote(note.SlowClient) }), Unknown},
		{"ttft=1s", notStreamed, Untested},
		{"tpot=1s,duration=1s", notStreamed, MetInPart},
		{"tpot=1s,duration=0.2s", notStreamed, Missed},
		{"e2el:0.3s", notStreamed, Met},
		{"tpot=1ms", with(func(r *accounting.Record) { r.DecodeTPS, r.OutputTokens = nil, new(1) }), Met},
		{"tpot=1s", with(func(r *accounting.Record) { r.DecodeTPS = nil }), Unknown},
		{"max_gap=19ms", with(func(*accounting.Record) {}), Missed},
		{"TTFT=1s, first_content=99ms", with(func(*accounting.Record) {}), Missed},
	} {
		if slo, err := ParseSLO(c.spec); err != nil || slo.Judge(c.record) != c.want {
			t.Errorf("%s with %v: %v, %v; want %v", c.spec, c.record.Notes, slo.Judge(c.record), err, c.want)
		}
	}
	for _, spec := range []string{"ttft", "ttft=500", "ttft=-1s", "speed=1s"} {
		if _, err := ParseSLO(spec); err == nil {
			t.Errorf("%s was accepted", spec)
		}
	}
}

func TestMinGoodput(t *testing.T) {
	s := &Summary{Requests: 100, ElapsedMs: new(2850.0)}
	for spec, want := range map[string]string{
		"57%": "pass", "0.57": "pass", "20/s": "pass", "57.1%": "fail", "1": "fail", "20.5/s": "fail",
		"57": "wrong", "101%": "wrong", "NaN": "wrong", "-1/s": "wrong", "": "wrong",
	} {
		got := "pass"
		if least, err := ParseMinGoodput(spec); err != nil {
			got = "wrong"
		} else if !least.ReachedBy(57, s) {
			got = "fail"
		}
		if got != want {
			t.Errorf("%q: %s, want %s", spec, got, want)
		}
	}
}

func FuzzParseSLO(f *testing.F) {
	f.Add("ttft=500ms,tpot:1.5s")
	f.Add("99.5%")
	f.Fuzz(func(t *testing.T, spec string) {
		if slo, err := ParseSLO(spec); err == nil && len(slo) > 5 {
			t.Errorf("%q gave %v", spec, slo)
		}
		least, err := ParseMinGoodput(spec)
		valid := least.share >= 0 && least.share <= 1 && least.perSecond >= 0
		if err == nil && !valid {
			t.Errorf("%q gave %+v", spec, least)
		}
	})
}
