package present

import (
	"flag"
	"math"
	"math/rand/v2"
	"testing"
)

var trials = flag.Int("trials", 0, "comparisons for each case of TestCoverage, which then plays its slow cases too")

// generated is data whose true change is known. Each noise is a standard deviation of the logarithm.
type generated struct {
	baselineRuns, runs, requests int
	alternate                    bool
	drift                        float64 // from one round of alternating runs to the next
	runNoise                     float64
	memory                       float64 // the correlation of a request with the one before
}

const (
	trueChange   = 0.1
	requestNoise = 0.1
)

func (c generated) generate(random *rand.Rand) (baseline, this *load) {
	play := func(l *load, hour int, level float64) {
		l.startRun(hour)
		level += c.runNoise * random.NormFloat64()
		noise := random.NormFloat64()
		for range c.requests {
			noise = c.memory*noise + math.Sqrt(1-c.memory*c.memory)*random.NormFloat64()
			factor := math.Exp(level + requestNoise*noise)
			l.send(100*factor, 10*factor)
		}
	}
	baseline, this = &load{}, &load{}
	firstHour := 1000
	if c.alternate {
		firstHour = 1
	}
	machine := 0.0
	for round := range max(c.baselineRuns, c.runs) {
		machine += c.drift * random.NormFloat64()
		if round < c.baselineRuns {
			play(baseline, 2*round, machine)
		}
		if round < c.runs {
			play(this, firstHour+2*round, machine+math.Log(1+trueChange))
		}
	}
	return baseline, this
}

func TestCoverage(t *testing.T) {
	for _, c := range []struct {
		name string
		generated
		slow bool
	}{
		{"5 runs each", generated{baselineRuns: 5, runs: 5, requests: 3, runNoise: 0.05}, false},
		{"5 rounds, with drift", generated{baselineRuns: 5, runs: 5, requests: 3, runNoise: 0.05, alternate: true, drift: 0.1}, false},
		{"5 runs against 1", generated{baselineRuns: 5, runs: 1, requests: 3, runNoise: 0.05}, true},
		{"3 runs each", generated{baselineRuns: 3, runs: 3, requests: 20, runNoise: 0.05}, true},
		{"10 runs each", generated{baselineRuns: 10, runs: 10, requests: 20, runNoise: 0.05}, true},
		{"1 run of 30", generated{baselineRuns: 1, runs: 1, requests: 30}, true},
		{"1 run of 1,000, correlated", generated{baselineRuns: 1, runs: 1, requests: 1000, memory: 0.8}, true},
	} {
		if c.slow && *trials == 0 {
			continue
		}
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			truths := map[string]float64{"tpot.p50": trueChange, "output_tokens_per_second": 1/(1+trueChange) - 1}
			if c.requests >= 500 {
				truths["ttft.p99"] = trueChange
			}
			random := rand.New(rand.NewPCG(1, 2))
			n := max(*trials, 1000)
			covered := map[string]int{}
			for range n {
				baseline, this := c.generate(random)
				result := compared(t, baseline, this)
				for name, truth := range truths {
					if f := figureOf(result, name); *f.Low <= truth && truth <= *f.High {
						covered[name]++
					}
				}
			}
			for name := range truths {
				share := 100 * float64(covered[name]) / float64(n)
				t.Logf("%s: %.1f%% of %d intervals cover the truth", name, share, n)
				if share < 93 || share > 97 {
					t.Errorf("%s: want 93 to 97%%", name)
				}
			}
		})
	}
}
