package accounting

import (
	"math"
	"slices"

	"github.com/tokwire/tokwire/internal/note"
	"github.com/tokwire/tokwire/sseparse"
)

const (
	// listedStalls is the most stretches that a record lists.
	listedStalls = 8
	// A gap is slow if it is slowFactor times as long as expected, and leastLostMs longer.
	slowFactor  = 1.5
	leastLostMs = 10
	// alike is how far a gap may be from the mean of a run, as a share of it, and still belong to the run.
	alike = 0.12
	// sampled is how many gaps the usual one is taken from.
	sampled = 48
	// burstGapMs is shorter than any engine's step.
	burstGapMs = 3
)

// FindStalls sets UsualGapMs, StallMs, Stalls and Steps from the arrivals of the first choice, so that the record can do
// without them. It sets nothing if there is no gap, or if the gaps would mislead. [Meter.Finish] calls it.
func (r *Record) FindStalls() {
	if r.HasNote(note.Buffered) || r.HasNote(note.SlowClient) {
		return // the gaps are not the engine's
	}
	if r.HasNote(note.NoUsage) && r.FinishReason == sseparse.FinishToolCalls {
		return // without a count, the steps that a tool parser swallows look like stalls
	}
	arrivals := firstChoice(r.Arrivals)
	if len(arrivals) < 2 {
		return
	}
	usual := usualPace(arrivals)
	found := slowStretches(arrivals, usual)
	r.UsualGapMs = new(toMicrosecond(usual.gapMs))
	r.StallMs = new(toMicrosecond(found.lostMs))
	r.Stalls = found.costliest
	r.findSteps(arrivals, usual)
}

type stretches struct {
	lostMs    float64 // in all of them
	costliest []Stall // by time
}

func slowStretches(arrivals []Arrival, usual streamPace) (found stretches) {
	var open Stall
	for i := 1; i < len(arrivals); i++ {
		before, a := arrivals[i-1], arrivals[i]
		gapMs := a.Ms - before.Ms
		expectedMs := max(usual.gapMs, float64(a.Tokens)*usual.tokenMs)
		lostMs := gapMs - expectedMs
		slow := gapMs >= slowFactor*expectedMs && lostMs >= leastLostMs
		switch {
		case slow && continues(open, before.Ms, gapMs):
			open.EndMs = a.Ms
			open.Gaps++
			open.LostMs += lostMs
		case slow:
			found.add(open)
			open = Stall{StartMs: before.Ms, EndMs: a.Ms, Gaps: 1, LostMs: lostMs}
		case open.Gaps == 0:
		case gapMs < expectedMs/slowFactor:
			// Tokens that were made on time, and only delivered late, catch up.
			open.LostMs += lostMs
		default:
			found.add(open)
			open = Stall{}
		}
	}
	found.add(open)
	return found
}

func firstChoice(arrivals []Arrival) []Arrival {
	if len(arrivals) == 0 {
		return nil
	}
	choice := arrivals[0].Choice
	for arrivals[len(arrivals)-1].Choice != choice {
		arrivals = arrivals[:len(arrivals)-1]
	}
	return arrivals
}

// continues reports whether a gap follows a stretch at once and is like its gaps, as the chunks of a long prompt are.
func continues(s Stall, startMs, gapMs float64) bool {
	if s.Gaps == 0 || s.EndMs != startMs {
		return false
	}
	meanMs := (s.EndMs - s.StartMs) / float64(s.Gaps)
	return math.Abs(gapMs-meanMs) <= alike*meanMs
}

func (s *stretches) add(stretch Stall) {
	if stretch.LostMs < leastLostMs {
		return
	}
	stretch.LostMs = toMicrosecond(stretch.LostMs)
	s.lostMs += stretch.LostMs
	if len(s.costliest) == listedStalls {
		cheapest := 0
		for i := range s.costliest {
			if s.costliest[i].LostMs < s.costliest[cheapest].LostMs {
				cheapest = i
			}
		}
		if stretch.LostMs <= s.costliest[cheapest].LostMs {
			return
		}
		s.costliest = slices.Delete(s.costliest, cheapest, cheapest+1)
	}
	s.costliest = append(s.costliest, stretch)
}

// streamPace has the time of a gap and of a token, which differ where an engine makes several tokens in a step.
type streamPace struct{ gapMs, tokenMs float64 }

func usualPace(arrivals []Arrival) streamPace {
	gaps := len(arrivals) - 1
	count := min(gaps, sampled)
	var gapsMs, tokensMs [sampled]float64
	var sum streamPace
	for n := range count {
		i := 1 + n*gaps/count
		before, a := arrivals[i-1], arrivals[i]
		gapsMs[n] = a.Ms - before.Ms
		tokensMs[n] = gapsMs[n] / float64(max(a.Tokens, 1))
		sum.gapMs += gapsMs[n]
		sum.tokenMs += tokensMs[n]
	}
	usual := streamPace{gapMs: undisturbed(gapsMs[:count]), tokenMs: undisturbed(tokensMs[:count])}

	// Some servers send their tokens in bursts. The short gaps within those say nothing of the pace.
	longGapsAreCommon := gapsMs[count-1-count/8] >= usual.gapMs+leastLostMs
	if usual.gapMs < burstGapMs && count >= 8 && longGapsAreCommon {
		return streamPace{gapMs: sum.gapMs / float64(count), tokenMs: sum.tokenMs / float64(count)}
	}
	return usual
}

// undisturbed sorts the times, and returns the median of those near the lower quartile. The plain median would be a
// slow gap in a stream that spent half of its steps beside a long prompt.
func undisturbed(times []float64) float64 {
	slices.Sort(times)
	limit := slowFactor * times[(len(times)-1)/4]
	near := 1
	for near < len(times) && times[near] <= limit {
		near++
	}
	return times[(near-1)/2]
}

func toMicrosecond(ms float64) float64 { return math.Round(ms*1000) / 1000 }
