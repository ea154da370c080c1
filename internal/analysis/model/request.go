package model

import (
	"math"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/engines"
	"github.com/tokwire/tokwire/internal/explain"
	"github.com/tokwire/tokwire/internal/note"
)

// Sight says how much of its course a request's record shows.
type Sight uint8

// The sights.
const (
	Refused Sight = iota // the engine never took it up
	Opaque               // nothing shows: it has no counts, or was given up before its answer
	Unbegun              // a stream that had no first token when it ended
	Whole                // not streamed, but its tokens were counted
	Timed                // its first and last tokens have times
)

// These bound the steps that one damaged record can make up.
const (
	mostTokens    = 1 << 17
	mostStepsInMs = 4
)

// Request is what the model needs of a record. Its times are milliseconds from an origin that the caller chooses.
type Request struct {
	Sent, End float64
	Reached   float64 // when the engine's scheduler had it, as far as is known
	// First and Last are the times of its tokens, if it is Timed.
	First, Last float64
	runs        []run
	withinMs    float32 // how well the runs place its steps
	usualMs     float32 // its step when nothing held it up
	// ReadMs is the time from the start of its prompt to its first token by the engine's own timings, or 0.
	ReadMs float32
	LoadMs float32 // of the model, by the engine's own timings

	Prompt, Cached          int32 // Prompt is 0 if it is not known
	likelyHit, likelyShared int32 // what Cached would be in a healthy cache, and the part of that which others share
	Later                   int32 // its tokens after the first
	steps                   int32 // that made them, if it is Timed
	Sight                   Sight
	Open                    bool // it has not ended: End is the present
	GivenUp                 bool // it ended before its answer did
	MayHaveMissed           bool // it missed a cache whose hits are not counted, so it may cost much more than its like
	reportsHit              bool
	mayBeCached             bool // it ended before the engine said how much was cached
}

// run is some even steps of a stream.
type run struct {
	endMs float32 // from the first token
	steps int32   // from the first token to its end
}

// NewRequest takes a record that has a time and a duration.
func NewRequest(record *accounting.Record, origin time.Time) Request {
	r := Request{Sent: float64(record.Time.UnixMicro()-origin.UnixMicro())/1000 + valueOf(record.ProxyMs)}
	r.End = r.Sent + *record.DurationMs
	r.Reached = r.Sent
	r.Prompt = count(valueOf(record.PromptTokens))
	r.Cached = min(count(valueOf(record.CachedTokens)), r.Prompt)
	r.reportsHit = record.CachedTokens != nil
	r.likelyHit, r.likelyShared = likelyHit(record)
	r.Later = min(count(valueOf(record.OutputTokens)/max(record.Choices, 1)-1), mostTokens)
	ended := record.Outcome == accounting.OK || record.Outcome == ""
	r.GivenUp = !ended
	r.MayHaveMissed = record.CacheMiss != "" && record.CachedTokens == nil && engines.Of(record.Engine).Schedule.HidesCacheHits
	r.mayBeCached = !ended && record.CachedTokens == nil

	switch {
	case record.Outcome == accounting.HTTPError || record.Outcome == accounting.Unreachable:
		r.Sight = Refused
	case record.HasNote(note.SlowClient) || record.HasNote(note.Buffered):
		r.Sight = Opaque // its times are not the engine's
	case record.TTFTMs != nil:
		r.takeStream(record)
	case explain.AbandonedWaitMs(record) != nil:
		r.Sight = Unbegun
	case ended && r.Prompt > 0:
		r.Sight = Whole
	default:
		r.Sight = Opaque
	}
	schedule := engines.Of(record.Engine).Schedule
	if headers := r.Sent + valueOf(record.HeadersMs); schedule.HeadersWhenQueued && record.Stream && headers < r.Waited()-Tuned().JitterMs {
		r.Reached = headers
	}
	if record.Claimed != nil && record.Verdict != accounting.Disagrees && r.Sight >= Whole {
		r.takeClaim(record.Claimed, schedule)
	}
	return r
}

// NewOpenRequest takes what is known so far of a request that has not ended.
func NewOpenRequest(record accounting.Record, origin, now time.Time) Request {
	record.DurationMs = new(max(float64(now.Sub(record.Time).Microseconds())/1000-valueOf(record.ProxyMs), 0))
	record.Outcome = accounting.Cancelled
	r := NewRequest(&record, origin)
	r.Open = true
	if r.Sight == Timed && len(r.runs) == 0 {
		r.Last = r.End
	}
	return r
}

// Waited is the time of its first token if that is known, and else of its end.
func (r *Request) Waited() float64 {
	if r.Sight == Timed {
		return r.First
	}
	return r.End
}

// ShowsSteps reports whether its record says more of its decoding than how long it took.
func (r *Request) ShowsSteps() bool { return r.usualMs > 0 }

// UndisturbedMs is how long its decoding would have taken with no stall.
func (r *Request) UndisturbedMs() float64 {
	ms := r.Last - r.First
	for i := range r.runs {
		if span, steps := r.spanOf(i); r.ShowsSteps() && span.Ms() > float64(steps)*(2*float64(r.usualMs)+Tuned().IdleMs) {
			ms -= span.Ms() - float64(steps)*float64(r.usualMs)
		}
	}
	return ms
}

func (r *Request) takeStream(record *accounting.Record) {
	r.Sight = Timed
	r.First = min(r.Sent+*record.TTFTMs, r.End)
	r.Last = min(r.First+valueOf(record.DecodeMs), r.End)
	if record.ITLCount > 0 {
		r.Later = min(count(record.ITLCount/max(record.Choices, 1)), mostTokens)
	}
	if len(record.Steps) == 0 && len(record.Arrivals) > 0 {
		found := *record
		found.FindStalls()
		record = &found
	}
	r.usualMs = float32(valueOf(record.UsualGapMs))
	switch {
	case len(record.Steps) > 0:
		r.withinMs = float32(record.StepsWithinMs)
		r.runs = make([]run, 0, len(record.Steps))
		for _, each := range record.Steps {
			r.addRun(r.Sent+each.EndMs, each.Steps)
		}
	case record.StallMs != nil && r.usualMs > 0:
		r.takeStalls(record)
	default:
		r.takeEvenSteps()
	}
	// An engine that sends only every so many tokens shows no single step, and its streams do not send together.
	if r.steps > 0 && float64(r.Later) >= Tuned().SparseTokens*float64(r.steps) {
		r.runs, r.steps, r.usualMs = nil, 0, 0
		r.takeEvenSteps()
	}
}

// addRun leaves out what does not lie in order within the stream, since a file may have been edited.
func (r *Request) addRun(end float64, steps int) {
	endMs := float32(min(end, r.Last) - r.First)
	var before run
	if len(r.runs) > 0 {
		before = r.runs[len(r.runs)-1]
	}
	if endMs > before.endMs && steps > 0 && steps <= mostTokens-int(r.steps) {
		steps = min(steps, 1+int(mostStepsInMs*(endMs-before.endMs)))
		r.steps += int32(steps)
		r.runs = append(r.runs, run{endMs, r.steps})
	}
}

func (r *Request) takeEvenSteps() {
	r.withinMs = float32(r.Last - r.First + Tuned().FineMs)
	r.addRun(r.Last, int(r.Later))
}

// takeStalls serves records that list only their costliest stalls. The other steps are spread over the time between those.
func (r *Request) takeStalls(record *accounting.Record) {
	calmMs, calmSteps, unlistedMs := r.Last-r.First, float64(r.Later), *record.StallMs
	for _, s := range record.Stalls {
		calmMs -= s.EndMs - s.StartMs
		calmSteps -= float64(s.Gaps)
		unlistedMs -= s.LostMs
	}
	unlistedMs = max(unlistedMs, 0)
	// Fewer steps than tokens fit where a step makes several.
	if fit := (calmMs - unlistedMs) / float64(r.usualMs); fit < Tuned().Most*calmSteps {
		calmSteps = fit
	}
	r.withinMs = float32(Tuned().JitterMs + unlistedMs/4 + calmSteps/50)
	at, placed := r.First, 0.0
	calmUntil := func(end float64) {
		before := placed
		placed += max(end-at, 0) * calmSteps / max(calmMs, 1)
		r.addRun(end, int(math.Round(placed)-math.Round(before)))
	}
	for _, s := range record.Stalls {
		calmUntil(r.Sent + s.StartMs)
		at = r.Sent + s.EndMs
		r.addRun(at, s.Gaps)
	}
	calmUntil(r.Last)
}

// takeClaim uses the engine's own timings, as far as they fit into the times on the wire.
func (r *Request) takeClaim(c *accounting.Claimed, schedule engines.Schedule) {
	readMs, queueMs := valueOf(c.PromptMs), valueOf(c.QueueMs)
	if r.Sight == Whole && c.PromptMs != nil && c.DecodeMs != nil && *c.DecodeMs >= 0 && readMs+*c.DecodeMs <= r.End-r.Sent {
		r.Sight = Timed
		r.First, r.Last = max(r.End-*c.DecodeMs, r.Sent), r.End
		r.takeEvenSteps()
	}
	if schedule.ClaimsLoading && queueMs > 0 {
		r.Reached = min(r.Sent+queueMs, r.Waited())
		r.LoadMs = float32(r.Reached - r.Sent)
	}
	if r.Sight == Timed && readMs > 0 {
		r.ReadMs = float32(min(readMs, r.First-r.Reached))
	}
}

// runAt returns the index of the first run that ends after t, which is len(r.runs) if none does.
func (r *Request) runAt(t float64) int {
	low, high := 0, len(r.runs)
	for low < high {
		if middle := (low + high) / 2; r.First+float64(r.runs[middle].endMs) > t {
			high = middle
		} else {
			low = middle + 1
		}
	}
	return low
}

// spanOf gives the time of a run, and its steps.
func (r *Request) spanOf(i int) (_ Span, steps int) {
	var before run
	if i > 0 {
		before = r.runs[i-1]
	}
	return Span{r.First + float64(before.endMs), r.First + float64(r.runs[i].endMs)}, int(r.runs[i].steps - before.steps)
}

// stepsBy is the number of steps that the stream had seen by a time.
func (r *Request) stepsBy(t float64) float64 {
	i := r.runAt(t)
	if i == len(r.runs) {
		return float64(r.steps)
	}
	span, steps := r.spanOf(i)
	return float64(r.runs[i].steps) - float64(steps)*min((span.End-t)/span.Ms(), 1)
}

// Span is a stretch of time.
type Span struct{ Start, End float64 }

// Ms is its length.
func (s Span) Ms() float64 { return s.End - s.Start }

// Overlap is the time that it shares with another.
func (s Span) Overlap(other Span) float64 {
	return max(min(s.End, other.End)-max(s.Start, other.Start), 0)
}

// Middle is the time halfway through it.
func (s Span) Middle() float64 { return (s.Start + s.End) / 2 }

func (s Span) holds(t float64) bool { return s.Start < t && t < s.End }

func valueOf[T any](p *T) (v T) {
	if p != nil {
		return *p
	}
	return v
}

func count(n int) int32 { return int32(min(max(n, 0), math.MaxInt32/2)) }
