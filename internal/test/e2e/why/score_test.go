package why_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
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
	Others          map[string]float64 `json:"others"` // OthersPrefillMs, by response id
}

func (u truth) waits() why.Parts {
	return why.Parts{why.Queue: u.QueueMs, why.OthersPrefill: u.OthersPrefillMs, why.Preempted: u.PreemptedMs + u.RecomputeMs}
}

func (u truth) queued() span {
	arrived := time.UnixMicro(int64(u.ArrivedUnixMs * 1000))
	return span{arrived, arrived.Add(fromMs(u.QueueMs))}
}

func (u truth) running() span {
	scheduled := u.queued().End
	return span{scheduled, scheduled.Add(fromMs(u.PrefillMs + u.DecodeMs))}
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

func (s share) atLeast(percent int) bool { return 100*s.count >= percent*s.of }

func (s share) String() string {
	if s.of == 0 {
		return "no cases"
	}
	return fmt.Sprintf("%.1f%% (%d of %d)", 100*float64(s.count)/float64(s.of), s.count, s.of)
}

// score compares the parts of requests with the truth.
type score struct {
	matched       [why.Unexplained]share // of the long waits, by cause
	waits         share                  // the same, for all causes
	requests      share                  // of those with a long wait, those in which every one was matched
	culprit       share                  // of those that others' prefill held up for long; a near tie is right too
	strictCulprit share
	wrongCause    share // of all requests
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
		matched := math.Abs(got.PartsMs[part]-waits[part]) <= 0.15*waits[part]+30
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
		namedMs = want.Others[responsePrefix+got.Culprits[0]]
	}
	for _, ms := range want.Others {
		mostMs = max(mostMs, ms)
	}
	right = namedMs >= 0.95*mostMs
	s.culprit.add(right)
	s.strictCulprit.add(namedMs == mostMs)
	return right
}

// figure is a line of a score's summary.
type figure struct {
	name string
	share
	met bool
}

func (s *score) figures() []figure {
	mostly := func(name string, s share) figure { return figure{name, s, s.atLeast(90)} }
	return []figure{
		mostly("queue matched", s.matched[why.Queue]),
		mostly("others_prefill matched", s.matched[why.OthersPrefill]),
		mostly("preempted matched", s.matched[why.Preempted]),
		mostly("all waits matched", s.waits),
		mostly("requests with every wait matched", s.requests),
		mostly("first culprit right", s.culprit),
		{"first culprit right, with no near ties", s.strictCulprit, true},
		{"requests with a wrong cause", s.wrongCause, !s.wrongCause.atLeast(2)},
	}
}

// missed returns the figures that fall short of their goals.
func (s *score) missed() (missed []string) {
	for _, f := range s.figures() {
		if !f.met {
			missed = append(missed, fmt.Sprintf("%s: %s", f.name, f.share))
		}
	}
	return missed
}

func (s *score) String() string {
	var text strings.Builder
	for _, f := range s.figures() {
		fmt.Fprintf(&text, "\n%-40s %s", f.name, f.share)
	}
	return text.String()
}

func TestScore(t *testing.T) {
	queued := truth{QueueMs: 1000}
	preempted := truth{PreemptedMs: 150, RecomputeMs: 50}
	stalled := truth{OthersPrefillMs: 296, Others: map[string]float64{"chatcmpl-a": 100, "chatcmpl-b": 96, "chatcmpl-c": 94}}
	for _, c := range []struct {
		want     truth
		pausedMs float64
		parts    why.Parts
		culprits []string
		misses   string
	}{
		{want: queued, parts: why.Parts{why.Queue: 820}},
		{want: queued, parts: why.Parts{why.Queue: 819}, misses: "queue"},
		{want: queued, parts: why.Parts{why.Queue: 1181}, misses: "queue"},
		{want: queued, parts: why.Parts{why.Preempted: 1000}, misses: "queue, wrongly preempted"},
		{want: truth{QueueMs: 199}},
		{want: truth{QueueMs: 100}, parts: why.Parts{why.Queue: 200}},
		{want: truth{QueueMs: 99}, parts: why.Parts{why.Queue: 200}, misses: "wrongly queue"},
		{want: preempted, parts: why.Parts{why.Unexplained: 200}, misses: "preempted"},
		{parts: why.Parts{why.Pause: 200}, misses: "wrongly pause"},
		{pausedMs: 150, parts: why.Parts{why.Pause: 200}},
		{want: stalled, parts: why.Parts{why.OthersPrefill: 296}, culprits: []string{"b", "a"}},
		{want: stalled, parts: why.Parts{why.OthersPrefill: 296}, culprits: []string{"c", "a"}, misses: "culprit"},
		{want: stalled, misses: "others_prefill, culprit"},
	} {
		var s score
		misses := strings.Join(s.add(why.Request{PartsMs: c.parts, Culprits: c.culprits}, c.want, c.pausedMs), ", ")
		if misses != c.misses || (len(s.missed()) == 0) != (c.misses == "") {
			t.Errorf("%+v: got %q, and missed the goals %q", c, misses, s.missed())
		}
	}
}

func TestWhoDelayedAVictim(t *testing.T) {
	victim := truth{ArrivedUnixMs: 1000, QueueMs: 500, DecodeMs: 500, Others: map[string]float64{"stalled it": 1}}
	for _, c := range []struct {
		suspect truth
		delayed bool
	}{
		{truth{ID: "stalled it", ArrivedUnixMs: 1600, PrefillMs: 10}, true},
		{truth{ID: "held a slot", ArrivedUnixMs: 900, DecodeMs: 200}, true},
		{truth{ID: "had ended", ArrivedUnixMs: 900, DecodeMs: 100}, false},
		{truth{ID: "waited too", ArrivedUnixMs: 900, QueueMs: 600, DecodeMs: 100}, false},
	} {
		if got := c.suspect.delayed(victim); got != c.delayed {
			t.Errorf("%s: got %v", c.suspect.ID, got)
		}
	}
}
