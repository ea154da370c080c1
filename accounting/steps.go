package accounting

import (
	"encoding/json"
	"errors"
	"math"
	"slices"
	"strconv"
)

const (
	// listedRuns is the most runs that a record lists.
	listedRuns = 64
	// finestMs is about the jitter of a quiet network, which is not worth storing.
	finestMs = 2
	// severalTokens is the mean of an arrival's tokens above which a step is taken to make several.
	severalTokens = 1.25
)

// Run is a number of an engine's steps that each took about as long. It begins where the run before it ends, and the
// first begins at the first token. Its JSON form is [end_ms, steps].
type Run struct {
	EndMs float64
	Steps int
}

// MarshalJSON implements json.Marshaler.
func (r Run) MarshalJSON() ([]byte, error) {
	// This is small enough to be inlined, so a caller that only copies the result allocates nothing.
	return r.appendJSON(make([]byte, 0, 32)), nil
}

func (r Run) appendJSON(b []byte) []byte {
	b = append(b, '[')
	b = strconv.AppendFloat(b, r.EndMs, 'f', -1, 64)
	b = append(b, ',')
	b = strconv.AppendInt(b, int64(r.Steps), 10)
	return append(b, ']')
}

// UnmarshalJSON implements json.Unmarshaler.
func (r *Run) UnmarshalJSON(data []byte) error {
	var v []float64
	if err := json.Unmarshal(data, &v); err != nil {
		return err
	}
	if len(v) < 2 {
		return errors.New("a run of steps is [end_ms, steps]")
	}
	*r = Run{EndMs: v[0], Steps: int(v[1])}
	return nil
}

// findSteps lists the runs as finely as their limit allows.
func (r *Record) findSteps(arrivals []Arrival, usual streamPace) {
	tokens := 0
	for _, a := range arrivals[1:] {
		tokens += a.Tokens
	}
	// With speculation a step makes several tokens, so only its time shows how many steps an arrival stands for.
	stepMs := 0.0
	if float64(tokens) > severalTokens*float64(len(arrivals)-1) {
		stepMs = usual.gapMs
	}
	var room [listedRuns]Run
	for withinMs := float64(finestMs); !math.IsInf(withinMs, 1); withinMs *= 2 {
		if runs, fits := appendRuns(room[:0], arrivals, stepMs, withinMs); fits {
			r.Steps = slices.Clone(runs)
			r.StepsWithinMs = withinMs
			return
		}
	}
}

// appendRuns lengthens each run for as long as even steps would put all of its arrivals within withinMs of their times.
func appendRuns(runs []Run, arrivals []Arrival, stepMs, withinMs float64) (_ []Run, fits bool) {
	startMs, steps := arrivals[0].Ms, 0
	quickest, slowest := 0.0, math.Inf(1) // the times of a step that suit the run so far
	for i := 1; i < len(arrivals); i++ {
		before, a := arrivals[i-1], arrivals[i]
		more := max(a.Tokens, 1)
		if stepMs > 0 {
			more = max(min(more, int((a.Ms-before.Ms)/stepMs+0.5)), 1)
		}
		if n := float64(steps + more); steps > 0 && (a.Ms-startMs < quickest*n || a.Ms-startMs > slowest*n) {
			if len(runs) == listedRuns-1 {
				return nil, false
			}
			runs = append(runs, Run{EndMs: toTenth(before.Ms), Steps: steps})
			startMs, steps = before.Ms, 0
			quickest, slowest = 0, math.Inf(1)
		}
		steps += more
		perStep := 1 / float64(steps)
		quickest = max(quickest, (a.Ms-startMs-withinMs)*perStep)
		slowest = min(slowest, (a.Ms-startMs+withinMs)*perStep)
	}
	return append(runs, Run{EndMs: toTenth(arrivals[len(arrivals)-1].Ms), Steps: steps}), true
}

func toTenth(ms float64) float64 { return math.Round(ms*10) / 10 }
