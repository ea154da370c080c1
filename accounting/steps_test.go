package accounting

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSteps(t *testing.T) {
	calm := repeat(20, 10)
	heldBack := stream(calm, repeat(1, 100), calm)
	heldBack[21].Tokens = 10
	speculated := stream(calm)
	for i := range speculated {
		speculated[i].Tokens = 1 + i%3
	}
	for name, c := range map[string]struct {
		arrivals []Arrival
		want     []Run
	}{
		"calm":                     {stream(calm), []Run{{300, 20}}},
		"jitter":                   {stream(repeat(10, 10.5, 9.5)), []Run{{300, 20}}},
		"a prompt in three chunks": {stream(calm, repeat(3, 60), calm), []Run{{300, 20}, {480, 3}, {680, 20}}},
		"tokens that were held":    {heldBack, []Run{{600, 50}}},
		"several tokens a step":    {speculated, []Run{{300, 20}}},
	} {
		if got := withStalls(c.arrivals); !slices.Equal(got.Steps, c.want) || got.StepsWithinMs != 2 {
			t.Errorf("%s: got %v within %v ms, want %v", name, got.Steps, got.StepsWithinMs, c.want)
		}
	}
}

func TestStepsAreBoundedAndAsNearAsTheySay(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, count := range []int{1, 50, 500, 20_000} {
		gaps := make([]float64, count)
		for i := range gaps {
			gaps[i] = 5 + 10*math.Pow(random.ExpFloat64(), 3)
		}
		r := withStalls(stream(gaps))
		startMs, step := r.Arrivals[0].Ms, 0
		for _, run := range r.Steps {
			for i := 1; i <= run.Steps; i++ {
				step++
				ms := startMs + (run.EndMs-startMs)*float64(i)/float64(run.Steps)
				if math.Abs(ms-r.Arrivals[step].Ms) > r.StepsWithinMs+0.1 {
					t.Fatalf("step %d of %d is at %v, and ended at %v", step, count, ms, r.Arrivals[step].Ms)
				}
			}
			startMs = run.EndMs
		}
		if step != count || len(r.Steps) > 64 {
			t.Errorf("%d runs hold %d of %d steps", len(r.Steps), step, count)
		}
	}
}

func BenchmarkFindStalls(b *testing.B) {
	r := &Record{Arrivals: stream(slices.Repeat(slices.Concat(repeat(9, 20), repeat(1, 50)), 100))}
	for b.Loop() {
		r.FindStalls()
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(r.Arrivals)), "ns/token")
}
