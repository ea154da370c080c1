package accounting

import (
	"testing"
	"time"

	"github.com/tokwire/tokwire/sseparse"
)

const pace = 20 * time.Millisecond

// addTokens gives the first choice the tokens after from, up to to, one in each event.
func addTokens(m *Meter, from, to int, counted bool) {
	e := sseparse.Event{Model: []byte("m"), Choices: []sseparse.Choice{{Size: 1, Content: true}}}
	for n := from + 1; n <= to; n++ {
		if counted {
			e.Usage.Output = some(n)
		}
		m.Add(time.Duration(n)*pace, &e)
	}
}

func TestATokenTakesFewBytes(t *testing.T) {
	const tokens = 5000
	for _, counted := range []bool{true, false} {
		var m Meter
		addTokens(&m, 0, tokens, counted)
		c := &m.choices[0]
		if size := 16*(cap(c.arrivals)+cap(c.pending)) + cap(c.packedArrivals.bytes) + cap(c.packedPending.bytes); size > 2*tokens {
			t.Errorf("counted %t: %d bytes", counted, size)
		}
	}
}

func TestLoweringMaxArrivalsStopsTheListsGrowing(t *testing.T) {
	const before, total = 1000, 20_000
	for _, limit := range []int{1, 64, before} {
		for _, counted := range []bool{true, false} {
			var m Meter
			addTokens(&m, 0, before, counted)
			c := &m.choices[0]
			entries := func() int { return len(c.arrivals) + c.packedArrivals.count + len(c.pending) + c.packedPending.count }
			room := entries()

			m.Options.MaxArrivals = limit
			addTokens(&m, before, total, counted)
			if now := entries(); now > room {
				t.Errorf("limit %d, counted %t: the lists grew from %d to %d", limit, counted, room, now)
			}

			m.Add(total*pace, &sseparse.Event{Usage: sseparse.Usage{Output: some(total)}, Done: true})
			var r Record
			m.Finish(&r)
			if *r.TTFTMs != 20 || *r.DecodeTPS != 50 || r.ITLCount != total-1 || !r.HasNote("arrivals_merged") {
				t.Errorf("limit %d, counted %t: %v ms, %v tok/s, %d samples, %v", limit, counted, *r.TTFTMs, *r.DecodeTPS, r.ITLCount, r.Notes)
			}
		}
	}
}

func TestChoicesAreFoundInAnyOrder(t *testing.T) {
	indexes := []int{2, 1, 0, 1 << 30, -1, 5}
	var m Meter
	for round := range 3 {
		for _, index := range indexes {
			m.Add(time.Duration(round)*pace, &sseparse.Event{Choices: []sseparse.Choice{{Index: index, Size: 1}}})
		}
	}
	var r Record
	m.Finish(&r)
	if r.Choices != len(indexes) || len(r.Arrivals) != 3*len(indexes) {
		t.Fatalf("%d choices with the arrivals %v", r.Choices, r.Arrivals)
	}
	for i, a := range r.Arrivals {
		if a.Choice != indexes[i/3] {
			t.Errorf("arrival %d is of choice %d, want %d", i, a.Choice, indexes[i/3])
		}
	}
}

// A search through all choices would be a thousand times slower than finding one in its place.
func TestOddIndexesTakeNoSearch(t *testing.T) {
	timeFor := func(firstIndex, soughtIndex int) time.Duration {
		var m Meter
		e := sseparse.Event{Choices: make([]sseparse.Choice, 1)}
		for i := range maxChoices {
			e.Choices[0].Index = firstIndex + i
			m.Add(0, &e)
		}
		e.Choices[0].Index = soughtIndex
		start := time.Now()
		for range 50_000 {
			m.Add(0, &e)
		}
		return time.Since(start)
	}
	for name, index := range map[string]int{"the last choice": maxChoices, "a choice past the limit": maxChoices + 1} {
		var inPlace, odd time.Duration
		fast := false
		for try := 0; try < 3 && !fast; try++ {
			inPlace = timeFor(0, 0)
			odd = timeFor(1, index)
			fast = odd < 20*inPlace+50*time.Millisecond
		}
		if !fast {
			t.Errorf("%s took %v, and one in its place %v", name, odd, inPlace)
		}
	}
}

func BenchmarkMeter(b *testing.B) {
	var m Meter
	for b.Loop() {
		m.Reset()
		addTokens(&m, 0, 10, true)
		m.Finish(&Record{Model: "m"})
	}
}
