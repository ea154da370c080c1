package hops

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/history"
)

// skewMs is how far the inner clock is ahead.
const skewMs = 3_600_000

// record reads ids such as "id=a trace=t", and flags. The first token comes 100 ms before the end.
func record(words string, startMs, endMs float64) *accounting.Record {
	r := &accounting.Record{
		Time: time.Unix(1_800_000_000, 0).Add(time.Duration(startMs * 1e6)), Outcome: accounting.OK, OutputTokens: new(10),
		TTFTMs: new(endMs - startMs - 100), DecodeMs: new(100.0), DurationMs: new(endMs - startMs),
	}
	for word := range strings.FieldsSeq(words) {
		switch name, value, _ := strings.Cut(word, "="); name {
		case "id":
			r.ID = value
		case "response":
			r.ServerID = value
		case "trace":
			r.TraceID = value
		case "longer":
			r.OutputTokens = new(20)
		case "failed":
			r.Outcome = accounting.HTTPError
			r.TTFTMs = nil
		case "burst":
			r.TTFTMs = r.DurationMs
			r.DecodeMs = nil
		default:
			r.AddNote(word)
		}
	}
	return r
}

func behind(words string, startMs, endMs float64) *accounting.Record {
	return record(words, startMs+skewMs, endMs+skewMs)
}

type records = []*accounting.Record

func join(outer, inner records) *Result {
	var j Join
	for _, r := range outer {
		j.AddOuter(r, false)
	}
	for _, r := range inner {
		j.AddInner(r, 0)
	}
	return j.Result()
}

func TestJoin(t *testing.T) {
	one := func(words string) records { return records{record(words, 0, 200)} }
	oneBehind := func(words string) records { return records{behind(words, 7, 200)} }
	for name, c := range map[string]struct {
		outer, inner records
		want         Counts
		addedMs      []float64
	}{
		"by the response's id":        {one("id=c response=r"), oneBehind("id=r"), Counts{Matched: 1}, []float64{7}},
		"the gateway sends its id":    {one("id=r"), oneBehind("id=g response=r"), Counts{Matched: 1}, []float64{7}},
		"the gateway renames answers": {one("id=c response=x"), oneBehind("id=c response=y"), Counts{Matched: 1}, []float64{7}},
		"by the trace":                {one("id=x trace=t"), oneBehind("id=y trace=t"), Counts{Matched: 1}, []float64{7}},
		"the gateway counts anew":     {one("id=r longer"), oneBehind("id=r"), Counts{Matched: 1}, []float64{7}},
		"no id in common":             {one("id=x"), oneBehind("id=y"), Counts{Unmatched: 1, UnmatchedInner: 1}, nil},
		"no id at all":                {one(""), oneBehind(""), Counts{Unmatched: 1, UnmatchedInner: 1}, nil},
		"both failed":                 {one("id=c failed"), oneBehind("id=c failed"), Counts{Matched: 1}, nil},
		"answered from elsewhere":     {one("id=c"), oneBehind("id=c failed"), Counts{Unmatched: 1, Ambiguous: 1, UnmatchedInner: 1}, nil},
		"in bursts":                   {one("id=r buffered"), oneBehind("id=r"), Counts{Matched: 1, Buffered: 1}, []float64{7}},
		"all at once":                 {one("id=r burst"), oneBehind("id=r"), Counts{Matched: 1, Buffered: 1}, []float64{107}},
		"buffered before the gateway": {one("id=r buffered"), oneBehind("id=r buffered"), Counts{Matched: 1}, []float64{7}},
		"a slow client":               {one("id=r slow_client"), oneBehind("id=r"), Counts{Matched: 1}, nil},
		"the gateway tries again": {
			records{record("id=c response=x", 0, 900)},
			records{behind("id=c failed", 5, 100), behind("id=c failed", 200, 300), behind("id=c response=y", 700, 900)},
			Counts{Matched: 1, Retries: 2}, []float64{700},
		},
		"the client tries again": {
			records{record("id=c failed", 0, 100), record("id=c", 500, 700)},
			records{behind("id=c", 507, 700), behind("id=c failed", 5, 100)},
			Counts{Matched: 2}, []float64{7},
		},
		"a short id of another request": {
			records{record("id=1", 0, 200), record("id=2", 300, 500), record("id=3", 600, 800)},
			records{behind("id=3", -9000, -8500), behind("id=1", 7, 200), behind("id=2", 309, 500)},
			Counts{Matched: 2, Unmatched: 1, Ambiguous: 1, UnmatchedInner: 1}, []float64{7, 9},
		},
		"one trace, in turn": {
			records{record("id=a trace=t", 0, 200), record("id=b trace=t", 300, 600)},
			records{behind("id=y trace=t", 309, 600), behind("id=x trace=t", 7, 200)},
			Counts{Matched: 2}, []float64{7, 9},
		},
		"one trace, together, told apart by size": {
			records{record("trace=t", 0, 200), record("trace=t longer", 1, 200)},
			records{behind("trace=t longer", 10, 200), behind("trace=t", 7, 200)},
			Counts{Matched: 2}, []float64{7, 9},
		},
		"one trace, together and alike": {
			records{record("trace=t", 0, 200), record("trace=t", 1, 200.2)},
			records{behind("trace=t", 10, 200), behind("trace=t", 7, 200.1)},
			Counts{Unmatched: 2, Ambiguous: 2, UnmatchedInner: 2}, nil,
		},
		"one trace, of which the gateway answered one itself": {
			records{record("id=a", 0, 200), record("trace=t", 300, 500), record("trace=t", 600, 800)},
			records{behind("id=a", 7, 200), behind("trace=t", 609, 800)},
			Counts{Matched: 2, Unmatched: 1}, []float64{7, 9},
		},
	} {
		got := join(c.outer, c.inner)
		got.MatchedBy = nil
		if !reflect.DeepEqual(got.Counts, c.want) || !slices.Equal(got.AddedTTFTMs, c.addedMs) {
			t.Errorf("%s: got %+v and %v, want %+v and %v", name, got.Counts, got.AddedTTFTMs, c.want, c.addedMs)
		}
	}
}

// Every request is in one trace, about ten are open at a time, and the gateway holds each for exactly 7 ms.
func TestACrowdedTraceHasNoWrongPair(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var outer, inner records
	for i := range 2000 {
		start := float64(50 * i)
		end := start + float64(200+random.IntN(600))
		outer = append(outer, record("trace=t", start, end))
		inner = append(inner, behind("trace=t", start+7, end-random.Float64()/2))
	}
	got := join(outer, inner)
	if got.Matched < 1800 || slices.Min(got.AddedTTFTMs) < 7 || slices.Max(got.AddedTTFTMs) > 7.5 {
		t.Errorf("got %+v, from %v to %v ms", got.Counts, slices.Min(got.AddedTTFTMs), slices.Max(got.AddedTTFTMs))
	}
}

func TestRepeats(t *testing.T) {
	const long = "chatcmpl-0123456789abcdef"
	for name, c := range map[string]struct {
		first, second *accounting.Record
		runs          [2]string
		want          *Repeated
	}{
		"both sides of a gateway":   {record("id=c response=r", 0, 200), behind("id=r", 7, 200), [2]string{"1"}, &Repeated{Requests: 1, Doubtful: 1}},
		"and on one clock":          {record("id=c response=r", 0, 200), record("id=r", 7, 200), [2]string{"1"}, &Repeated{Requests: 1}},
		"a gateway that counts":     {record("longer id="+long, 0, 200), behind("id="+long, 7, 200), [2]string{}, &Repeated{Requests: 1}},
		"one trace":                 {record("id=x trace=t", 0, 200), behind("id=y trace=t", 7, 200), [2]string{}, &Repeated{Requests: 1, Doubtful: 1}},
		"two requests of one trace": {record("id=x trace=t", 0, 200), record("id=y trace=t longer", 7, 200), [2]string{}, nil},
		"a short id by chance":      {record("id=7", 0, 200), behind("id=7 longer", 0, 200), [2]string{}, nil},
		"a tool numbers each run":   {record("id="+long, 0, 200), behind("id="+long, 0, 200), [2]string{"1", "2"}, nil},
		"no ids":                    {record("", 0, 200), record("", 0, 200), [2]string{}, nil},
	} {
		var p Repeats
		first := history.Entry{Record: c.first, Run: history.Run{Tag: c.runs[0]}}
		p.Add(first)
		p.Add(first) // within one file, an id may come again
		p.Add(history.Entry{Record: c.second, Source: 1, Run: history.Run{Tag: c.runs[1]}})
		if got := p.Result(0); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestOllamasIDsRepeatOnlyAcrossAGateway(t *testing.T) {
	for _, requests := range []int{50, 5000} {
		for name, c := range map[string]struct {
			seed    uint64 // of the second file's ids
			laterMs float64
			isTwice bool
		}{
			"two runs":                {2, skewMs, false},
			"two replicas in step":    {2, 0, false},
			"both sides of a gateway": {1, 3, true},
		} {
			var p Repeats
			for file, seed := range []uint64{1, c.seed} {
				ids := rand.New(rand.NewPCG(seed, 0))
				for i := range requests {
					startMs := 20*float64(i) + float64(file)*c.laterMs
					p.Add(history.Entry{Record: record(fmt.Sprint("id=chatcmpl-", ids.IntN(999)), startMs, startMs+2000), Source: file})
				}
			}
			if got := p.Result(0); (got != nil) != c.isTwice || (got != nil && got.Doubtful > 0) {
				t.Errorf("%s, of %d requests: got %+v", name, requests, got)
			}
		}
	}
}

func TestRepeatsAreFoundInBoundedMemory(t *testing.T) {
	var p Repeats
	r := record("", 0, 200)
	for file, requests := range []int{2 * mostIDs, 100} {
		for i := range requests {
			r.ID = fmt.Sprint(i)
			p.Add(history.Entry{Record: r, Source: file})
		}
	}
	if got := p.Result(0); len(p.seen) > mostIDs || got == nil || !got.Sampled {
		t.Errorf("got %+v, with %d ids", got, len(p.seen))
	}
}
