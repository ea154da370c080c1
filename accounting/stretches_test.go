package accounting

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func repeat(count int, gaps ...float64) []float64 { return slices.Repeat(gaps, count) }

// stream begins at 100 ms, with a token for each arrival.
func stream(gaps ...[]float64) []Arrival {
	arrivals := []Arrival{{Ms: 100, Tokens: 1}}
	for _, gap := range slices.Concat(gaps...) {
		arrivals = append(arrivals, Arrival{Ms: arrivals[len(arrivals)-1].Ms + gap, Tokens: 1})
	}
	return arrivals
}

func withStalls(arrivals []Arrival) *Record {
	r := &Record{Arrivals: arrivals}
	r.FindStalls()
	return r
}

func TestFindStalls(t *testing.T) {
	calm := repeat(20, 10)
	heldBack := stream(calm, repeat(1, 100), calm)
	heldBack[21].Tokens = 10
	secondChoice := append(stream(calm), Arrival{Ms: 100, Tokens: 1, Choice: 1}, Arrival{Ms: 900, Tokens: 1, Choice: 1})

	for name, c := range map[string]struct {
		arrivals        []Arrival
		usualMs, lostMs float64
		stretches       []Stall
	}{
		"calm":                          {stream(calm), 10, 0, nil},
		"jitter":                        {stream(calm, repeat(1, 19), calm), 10, 0, nil},
		"a slow engine's jitter":        {stream(repeat(20, 100), repeat(1, 140)), 100, 0, nil},
		"one long gap":                  {stream(calm, repeat(1, 810), calm), 10, 800, []Stall{{300, 1110, 1, 800}}},
		"chunks":                        {stream(calm, repeat(16, 60), calm), 10, 800, []Stall{{300, 1260, 16, 800}}},
		"mostly chunks":                 {stream(repeat(8, 10), repeat(16, 60)), 10, 800, []Stall{{180, 1140, 16, 800}}},
		"unlike gaps stay apart":        {stream(calm, repeat(1, 300, 60)), 10, 340, []Stall{{300, 600, 1, 290}, {600, 660, 1, 50}}},
		"tokens that were held back":    {heldBack, 10, 0, nil},
		"late tokens that catch up":     {stream(calm, repeat(1, 50), repeat(5, 2), calm), 10, 0, nil},
		"bursts":                        {stream(repeat(12, 2, 2, 2, 54)), 15, 39, []Stall{{766, 820, 1, 39}}},
		"only the first choice is read": {secondChoice, 10, 0, nil},
	} {
		t.Run(name, func(t *testing.T) {
			got := withStalls(c.arrivals)
			if *got.UsualGapMs != c.usualMs || *got.StallMs != c.lostMs || !slices.Equal(got.Stalls, c.stretches) {
				t.Errorf("got %+v, want %v, %v and %v", got, c.usualMs, c.lostMs, c.stretches)
			}
		})
	}
}

func TestNoGapGivesNoSummary(t *testing.T) {
	for _, arrivals := range [][]Arrival{nil, stream()} {
		if got := withStalls(arrivals); got.UsualGapMs != nil {
			t.Errorf("%v gives %+v", arrivals, got)
		}
	}
}

func TestTheCostliestAreListedAndAllAreCounted(t *testing.T) {
	var gaps []float64
	for _, n := range rand.New(rand.NewPCG(1, 1)).Perm(40) {
		gaps = append(gaps, 10, 10, 10, 10, float64(30+n))
	}
	got := withStalls(stream(gaps))
	if want := float64(40*20 + 39*40/2); *got.StallMs != want {
		t.Errorf("lost %v ms, want %v", *got.StallMs, want)
	}
	if len(got.Stalls) != listedStalls {
		t.Fatalf("%d are listed, want %d", len(got.Stalls), listedStalls)
	}
	for i, s := range got.Stalls {
		if s.LostMs < 60-listedStalls || (i > 0 && s.StartMs < got.Stalls[i-1].EndMs) {
			t.Errorf("%v is cheap or out of order in %v", s, got.Stalls)
		}
	}
}
