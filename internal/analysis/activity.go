package analysis

import (
	"iter"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/history"
)

// grid cuts the time that a report covers into intervals that begin at round times.
type grid struct {
	covered history.Period
	step    time.Duration
}

// over yields the intervals that a period touches, its end included, each cut to the time that is covered.
func (g grid) over(p history.Period) iter.Seq[history.Period] {
	return func(yield func(history.Period) bool) {
		p = p.Within(g.covered)
		if p.Until.Before(p.Since) || g.covered.IsZero() {
			return
		}
		for start := p.Since.Truncate(g.step); !start.After(p.Until); start = start.Add(g.step) {
			if !yield(history.Period{Since: start, Until: start.Add(g.step)}.Within(g.covered)) {
				return
			}
		}
	}
}

// during yields the intervals in which a request began or was open.
func (g grid) during(r *accounting.Record) iter.Seq[history.Period] {
	return func(yield func(history.Period) bool) {
		if !history.HasTime(r) {
			return
		}
		for interval := range g.over(openPeriod(r)) {
			if touches(r, interval) && !yield(interval) {
				return
			}
		}
	}
}

func openPeriod(r *accounting.Record) history.Period {
	return history.Period{Since: r.Time, Until: history.End(r)}
}

func touches(r *accounting.Record, interval history.Period) bool {
	return interval.Holds(r.Time) || !openPeriod(r).Within(interval).Reversed()
}

// activity is what rates are made of. It is of some requests as a whole, or of what happened within one interval, whenever
// those requests began.
type activity struct {
	PromptTokens, OutputTokens float64
	OpenMs                     float64
	Gaps, GapsMs               float64 // between tokens

	// These count the requests that ended.
	Answers  int
	failures int
	judged   judged
}

func (a *activity) merge(other *activity) {
	a.PromptTokens += other.PromptTokens
	a.OutputTokens += other.OutputTokens
	a.OpenMs += other.OpenMs
	a.Gaps += other.Gaps
	a.GapsMs += other.GapsMs
	a.Answers += other.Answers
	a.failures += other.failures
	for judgement, n := range other.judged {
		a.judged[judgement] += n
	}
}

func (a *activity) add(r *accounting.Record, interval history.Period, slo SLO) {
	// What came at the very end of an interval belongs to it, so that the last request makes no interval of no length.
	share := func(shareBy func(*accounting.Record, float64) float64) float64 {
		upToEnd := shareBy(r, msBetween(r.Time, interval.Until))
		if interval.Holds(r.Time) {
			return upToEnd
		}
		return upToEnd - shareBy(r, msBetween(r.Time, interval.Since))
	}
	open := openPeriod(r).Within(interval)
	a.OpenMs += msBetween(open.Since, open.Until)
	a.PromptTokens += float64(OrZero(r.PromptTokens)) * share(promptShareBy)
	a.OutputTokens += float64(OrZero(r.OutputTokens)) * share(outputShareBy)
	if tpotMs := TPOTMs(r); tpotMs != nil && r.TTFTMs != nil && Timed(r) {
		a.Gaps += float64(r.ITLCount) * share(gapShareBy)
		a.GapsMs += float64(r.ITLCount) * *tpotMs * share(decodingShareBy)
	}
	if history.End(r).After(interval.Until) {
		return
	}
	a.addEnd(r, slo)
}

func (a *activity) addEnd(r *accounting.Record, slo SLO) {
	a.judged[slo.Judge(r)]++
	if answered(r) {
		a.Answers++
	}
	if r.Outcome != accounting.OK {
		a.failures++
	}
}

// promptShareBy is how much of the prompt had been read, ms after the record's time. It is taken to be read at an even pace.
func promptShareBy(r *accounting.Record, ms float64) float64 {
	if r.TTFTMs == nil {
		return progress(ms, 0, history.OpenMs(r))
	}
	return progress(ms, 0, min(OrZero(r.ProxyMs)+*r.TTFTMs, history.OpenMs(r)))
}

// outputShareBy is how much of the output had come. An answer that was not streamed is taken to be made at an even pace.
func outputShareBy(r *accounting.Record, ms float64) float64 {
	if openShare := progress(ms, 0, history.OpenMs(r)); r.TTFTMs == nil || openShare == 1 {
		return openShare
	}
	arrived, all := 0, 0
	for _, a := range r.Arrivals {
		all += a.Tokens
		if a.Ms <= ms-OrZero(r.ProxyMs) {
			arrived += a.Tokens
		}
	}
	if all > 0 {
		return float64(arrived) / float64(all)
	}
	return gapShareBy(r, ms)
}

// decodingShareBy is how much of the time from a stream's first token to its last had passed.
func decodingShareBy(r *accounting.Record, ms float64) float64 {
	return progress(ms-OrZero(r.ProxyMs), *r.TTFTMs, *r.TTFTMs+OrZero(r.DecodeMs))
}

// gapShareBy is how many of a stream's gaps had passed: few in its stalls, and the rest evenly in between.
func gapShareBy(r *accounting.Record, ms float64) float64 {
	decodeMs := OrZero(r.DecodeMs)
	steadyMs := decodeMs
	steadyPassedMs := decodeMs * decodingShareBy(r, ms)
	steadyShare, passedShare := 1.0, 0.0
	earliestMs := *r.TTFTMs
	for _, s := range r.Stalls {
		startMs := max(s.StartMs, earliestMs) // a file may have been edited
		endMs := min(s.EndMs, *r.TTFTMs+decodeMs)
		if endMs <= startMs {
			continue
		}
		share := min(float64(max(s.Gaps, 1))/float64(max(r.ITLCount, 1)), steadyShare)
		passed := progress(ms-OrZero(r.ProxyMs), startMs, endMs)
		passedShare += share * passed
		steadyShare -= share
		steadyMs -= endMs - startMs
		steadyPassedMs -= (endMs - startMs) * passed
		earliestMs = endMs
	}
	const leastSteadyMs = 0.001
	if steadyMs < leastSteadyMs {
		return passedShare + steadyShare*decodingShareBy(r, ms)
	}
	return passedShare + steadyShare*steadyPassedMs/steadyMs
}

// progress is the share of the time from start to end that has passed at ms.
func progress(ms, start, end float64) float64 {
	const clockStepMs = 1e-5 // an end that was rounded to nanoseconds still counts as reached
	switch {
	case ms >= end-clockStepMs:
		return 1
	case ms <= start:
		return 0
	}
	return (ms - start) / (end - start)
}
