package causes

import (
	"fmt"
	"math"
	"time"

	"github.com/tokwire/tokwire/internal/analysis/why"
)

// responsePrefix is what vLLM puts before a request's id to make that of its response.
const responsePrefix = "chatcmpl-"

// longWaitMs is the least wait that must be explained, and the least that counts as naming a cause.
const longWaitMs = 200

// truth is the scheduler's account of one request.
type truth struct {
	ID              string             `json:"id"`
	ArrivedUnixMs   float64            `json:"arrived_unix_ms"`
	QueueMs         float64            `json:"queue_ms"`
	PrefillMs       float64            `json:"prefill_ms"`
	DecodeMs        float64            `json:"decode_ms"`
	PreemptedMs     float64            `json:"preempted_ms"`
	RecomputeMs     float64            `json:"recompute_ms"`
	OthersPrefillMs float64            `json:"others_prefill_ms"`
	Others          map[string]float64 `json:"others"`    // OthersPrefillMs, by response id
	LimitsMs        map[string]float64 `json:"limits_ms"` // QueueMs, by what the engine was short of
	EngineMs        float64            `json:"engine_ms"`
}

func (u truth) waits() why.Parts {
	return why.Parts{why.Queue: u.QueueMs, why.OthersPrefill: u.OthersPrefillMs, why.Preempted: u.PreemptedMs + u.RecomputeMs}
}

func (u truth) stalledBy(id string) float64 { return u.Others[id] + u.Others[responsePrefix+id] }

func (u truth) queued() Span {
	arrived := time.UnixMicro(int64(u.ArrivedUnixMs * 1000))
	return Span{arrived, arrived.Add(fromMs(u.QueueMs))}
}

func (u truth) running() Span {
	scheduled := u.queued().End
	return Span{scheduled, scheduled.Add(fromMs(u.PrefillMs + u.DecodeMs))}
}

// delayed reports whether this request stalled the victim, or was running while the victim waited to start.
func (u truth) delayed(victim truth) bool {
	// A request can seem to overlap the one whose place it took, by the rounding of these times.
	const rounding = time.Millisecond / 10
	return victim.Others[u.ID] > 0 || u.running().overlap(victim.queued()) > rounding
}

// share counts the cases in which something holds.
type share struct{ count, of int }

func (s *share) add(holds bool) {
	s.of++
	if holds {
		s.count++
	}
}

func (s share) percent() float64 { return 100 * float64(s.count) / float64(s.of) }

func (s share) String() string {
	if s.of == 0 {
		return "no cases"
	}
	return fmt.Sprintf("%.1f%% (%d of %d)", 100*float64(s.count)/float64(s.of), s.count, s.of)
}

func matches(gotMs, trueMs float64) bool { return math.Abs(gotMs-trueMs) <= 0.15*trueMs+30 }

// score compares the parts of requests with the truth.
type score struct {
	matched    [why.Unexplained]share // of the long waits, by cause
	waits      share                  // the same, for all causes
	requests   share                  // of those with a long wait, those in which every one was matched
	culprit    share                  // of those that others' prefill held up for long; a near tie is right too
	wrongCause share                  // of all requests
}

// add scores a request that the machine paused for so long, and returns what was wrong with it.
func (s *score) add(got why.Request, want truth, pausedMs float64) (misses []string) {
	waits := want.waits()
	hasLongWait := false
	for _, part := range []why.Part{why.Queue, why.OthersPrefill, why.Preempted} {
		if waits[part] < longWaitMs {
			continue
		}
		hasLongWait = true
		matched := matches(got.PartsMs[part], waits[part])
		s.matched[part].add(matched)
		s.waits.add(matched)
		if !matched {
			misses = append(misses, part.String())
		}
	}
	if hasLongWait {
		s.requests.add(len(misses) == 0)
	}
	if want.OthersPrefillMs >= longWaitMs && !s.addCulprit(got, want) {
		misses = append(misses, "culprit")
	}

	waits[why.Pause] = pausedMs
	wrong := false
	for _, part := range []why.Part{why.Queue, why.OthersPrefill, why.Preempted, why.Pause} {
		if got.PartsMs[part] >= longWaitMs && waits[part] < got.PartsMs[part]/2 {
			wrong = true
			misses = append(misses, "wrongly "+part.String())
		}
	}
	s.wrongCause.add(wrong)
	return misses
}

func (s *score) addCulprit(got why.Request, want truth) (right bool) {
	var namedMs, mostMs float64
	if len(got.Culprits) > 0 {
		namedMs = want.stalledBy(got.Culprits[0])
	}
	for _, ms := range want.Others {
		mostMs = max(mostMs, ms)
	}
	right = namedMs >= 0.95*mostMs
	s.culprit.add(right)
	return right
}
