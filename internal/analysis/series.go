package analysis

import (
	"cmp"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/explain"
	"github.com/tokwire/tokwire/internal/history"
)

const (
	mostPoints = 120
	finestStep = 100 * time.Millisecond
)

// Point is one interval of a series. Its rates are those that --by time gives for the same interval.
type Point struct {
	history.Period
	OutputTokensPerSecond *float64 `json:"output_tokens_per_second,omitempty"`
	MeanConcurrency       *float64 `json:"mean_concurrency,omitempty"`
	MeanITLMs             *float64 `json:"mean_itl_ms,omitempty"`
	Failures              int      `json:"failures"` // that ended in it

	// These are of the requests that began in it. An abandoned wait stands for its TTFT.
	MeanTTFTMs   *float64 `json:"mean_ttft_ms,omitempty"`
	MaxTTFTMs    *float64 `json:"max_ttft_ms,omitempty"`
	CacheHitRate *float64 `json:"cache_hit_rate,omitempty"`
}

// series accumulates Points.
type series struct {
	grid
	sums map[int64]*pointSums // by the interval's round start
}

type pointSums struct {
	activity
	ttfts              int
	ttftsMs, maxTTFTMs float64
	caches             caches
}

func newSeries(covered history.Period) *series {
	return &series{grid: grid{covered, widenedStep(finestStep, covered, mostPoints)}}
}

func (s *series) at(t time.Time) *pointSums { return at(&s.sums, t.Truncate(s.step).UnixMilli()) }

func (s *series) addActivity(r *accounting.Record) {
	for interval := range s.during(r) {
		s.at(interval.Since).add(r, interval, nil)
	}
}

// addStart takes one of the report's own requests.
func (s *series) addStart(r *accounting.Record) {
	sums := s.at(r.Time)
	sums.caches.add(r)
	if ms := cmp.Or(r.TTFTMs, explain.LeastTTFTMs(r)); ms != nil && Timed(r) {
		sums.ttfts++
		sums.ttftsMs += *ms
		sums.maxTTFTMs = max(sums.maxTTFTMs, *ms)
	}
}

// points is empty if a record had no time, since any point could then be too low.
func (s *series) points(all *tally) []Point {
	points := []Point{}
	if all.withoutTime > 0 {
		return points
	}
	for interval := range s.over(s.covered) {
		if !interval.Reversed() {
			points = append(points, s.point(interval, all))
		}
	}
	return points
}

func (s *series) point(interval history.Period, all *tally) Point {
	sums := s.at(interval.Since)
	p := Point{
		Period:       interval,
		MeanITLMs:    Ratio(sums.GapsMs, sums.Gaps),
		Failures:     sums.failures,
		MeanTTFTMs:   Ratio(sums.ttftsMs, float64(sums.ttfts)),
		CacheHitRate: sums.caches.hitRate(all.Caches),
	}
	if sums.ttfts > 0 {
		p.MaxTTFTMs = &sums.maxTTFTMs
	}
	// The first and the last interval are only partly covered, and the rate of a sliver would make a spike.
	if interval.Length() < s.step/2 {
		return p
	}
	p.MeanConcurrency = Ratio(sums.OpenMs/1000, interval.Length().Seconds())
	if all.Output != nil || sums.OutputTokens > 0 {
		p.OutputTokensPerSecond = Ratio(sums.OutputTokens, interval.Length().Seconds())
	}
	return p
}
