package causes

import (
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/tokwire/tokwire/internal/analysis/model"
	"github.com/tokwire/tokwire/internal/analysis/why"
	"github.com/tokwire/tokwire/internal/engines"
)

// totals is the score of some loads on vLLM's scheduler.
type totals struct {
	score
	midAnswer              share // of the preemptions of streams that had had their first token
	neverBegan             share // of the long queues of clients that gave up in them
	unstreamed             score
	unexplained            share // of the milliseconds
	teamsEngine, teamsHarm share // the teams whose engine time, and whose stalls of others, are within 10%
	limitRight, limitWrong share // of the queues' incidents
	fewProblems            share // of the loads
}

func judgeMixed(t *testing.T, recordings []*Recording) {
	s := judgeScheduled(t, recordings)
	atLeast(t, "loads with at most five problems", s.fewProblems, 100)
}

// judgeChanging does not count problems. An engine whose limit changes may really have six, of which text shows the costliest.
func judgeChanging(t *testing.T, recordings []*Recording) { judgeScheduled(t, recordings) }

func judgeScheduled(t *testing.T, recordings []*Recording) *totals {
	s := scoreLoads(t, recordings)
	atLeast(t, "waits matched", s.waits, 95)
	atLeast(t, "waits matched, not streamed", s.unstreamed.waits, 95)
	atLeast(t, "preemptions matched", s.matched[why.Preempted], 90)
	atLeast(t, "of those, in mid-stream", s.midAnswer, 90)
	atLeast(t, "queues of those that never began", s.neverBegan, 95)
	atLeast(t, "first culprit right", s.culprit, 95)
	under(t, "requests with a wrong cause", s.wrongCause, 1)
	under(t, "time unexplained", s.unexplained, 3)
	atLeast(t, "teams' engine time", s.teamsEngine, 95)
	atLeast(t, "teams' stalls of others", s.teamsHarm, 95)
	atLeast(t, "limits right", s.limitRight, 90)
	under(t, "limits wrong", s.limitWrong, 2)
	atLeast(t, "loads with the right mean queue", meanQueues(recordings), 90)
	return s
}

func judgeLoads(t *testing.T, recordings []*Recording) {
	s := scoreLoads(t, recordings)
	atLeast(t, "queues matched", s.matched[why.Queue], 90)
	atLeast(t, "stalls matched", s.matched[why.OthersPrefill], 90)
	atLeast(t, "preemptions matched", s.matched[why.Preempted], 70)
	atLeast(t, "requests with every wait matched", s.requests, 90)
	atLeast(t, "first culprit right", s.culprit, 90)
	under(t, "requests with a wrong cause", s.wrongCause, 2)
}

func judgeBlurred(t *testing.T, recordings []*Recording) {
	s := scoreLoads(t, recordings)
	atLeast(t, "waits matched", s.waits, 90)
	atLeast(t, "first culprit right", s.culprit, 90)
	under(t, "requests with a wrong cause", s.wrongCause, 2)
	under(t, "time unexplained", s.unexplained, 3)
}

func judgeRelease(t *testing.T, recordings []*Recording) {
	judgeBlurred(t, recordings)
	atLeast(t, "loads with the right mean queue", meanQueues(recordings), 100)
}

// meanQueues counts the loads whose mean is within 10%.
func meanQueues(recordings []*Recording) (right share) {
	for _, r := range recordings {
		var ms, trueMs float64
		for _, got := range r.requests {
			ms += got.PartsMs[why.Queue]
			trueMs += r.truths[got.ID].QueueMs
		}
		right.add(math.Abs(ms/trueMs-1) <= 0.1)
	}
	return right
}

// atLeast fails a figure with no cases, too.
func atLeast(t *testing.T, name string, s share, percent float64) {
	t.Helper()
	t.Logf("%-34s %s", name, s)
	if s.of == 0 || s.percent() < percent {
		t.Errorf("%s: %s, want at least %v%%", name, s, percent)
	}
}

func under(t *testing.T, name string, s share, percent float64) {
	t.Helper()
	t.Logf("%-34s %s", name, s)
	if s.of == 0 || s.percent() >= percent {
		t.Errorf("%s: %s, want under %v%%", name, s, percent)
	}
}

func scoreLoads(t *testing.T, recordings []*Recording) *totals {
	var all totals
	for _, r := range recordings {
		var own score
		for i, got := range r.requests {
			all.unexplained.count += int(got.PartsMs[why.Unexplained])
			all.unexplained.of += int(got.PartsMs.Total())
			want := r.truthOf(t, got.ID)
			var pausedMs float64
			for _, pause := range r.Pauses {
				pausedMs += toMs(pause.overlap(lifeOf(r.records[i])))
			}
			own.add(got, want, pausedMs)
			if !r.records[i].Stream {
				all.unstreamed.add(got, want, pausedMs)
			}
			if ms := want.waits()[why.Preempted]; r.records[i].Stream && want.RecomputeMs > 0 && ms >= longWaitMs {
				all.midAnswer.add(matches(got.PartsMs[why.Preempted], ms))
			}
			if want.PrefillMs == 0 && want.QueueMs >= longWaitMs {
				// The engine hears only between steps that a client has left.
				all.neverBegan.add(matches(got.PartsMs[why.Queue], min(want.QueueMs, got.PartsMs.Total())))
			}
			if misses := all.add(got, want, pausedMs); r.ListMisses && len(misses) > 0 {
				t.Logf("%s %s, %s, stream %v: %s\n\ttruth: %sprefill %.0f\n\tparts: %sculprits %v", r.name, got.ID, r.records[i].Outcome, r.records[i].Stream,
					strings.Join(misses, ", "), listParts(want.waits()), want.PrefillMs, listParts(got.PartsMs), got.Culprits)
			}
		}
		all.addTeams(t, r)
		all.addLimits(t, r)
		all.addProblems(t, r)
		t.Logf("%-12s waits %-21s culprit %-19s wrong %-17s %s", r.name, own.waits, own.culprit, own.wrongCause, r.About)
	}
	t.Logf("%d loads: queues %s, stalls %s", len(recordings), all.matched[why.Queue], all.matched[why.OthersPrefill])
	return &all
}

// addTeams leaves out a team's stalls if they come to under a second.
func (s *totals) addTeams(t *testing.T, r *Recording) {
	type sums struct{ engineMs, trueEngineMs, harmMs, trueHarmMs float64 }
	teams := map[string]sums{}
	harmMs := map[string]float64{}
	for _, u := range r.truths {
		for id, ms := range u.Others {
			harmMs[strings.TrimPrefix(id, responsePrefix)] += ms
		}
	}
	for i, got := range r.requests {
		team := r.records[i].Labels["team"]
		so := teams[team]
		teams[team] = sums{
			so.engineMs + got.EngineMs, so.trueEngineMs + r.truths[got.ID].EngineMs,
			so.harmMs + got.CausedMs[why.OthersPrefill], so.trueHarmMs + harmMs[got.ID],
		}
	}
	for name, team := range teams {
		engineRight, harmRight := math.Abs(team.engineMs/team.trueEngineMs-1) <= 0.1, math.Abs(team.harmMs/team.trueHarmMs-1) <= 0.1
		if team.trueEngineMs > 0 {
			s.teamsEngine.add(engineRight)
		}
		if team.trueHarmMs >= 1000 {
			s.teamsHarm.add(harmRight)
		}
		if r.ListMisses && team.trueEngineMs > 0 && (!engineRight || !harmRight) {
			t.Logf("%s: team %s: %+.0f", r.name, name, team)
		}
	}
}

// addLimits takes as true the limit that cost most to the requests which waited for long within an incident.
func (s *totals) addLimits(t *testing.T, r *Recording) {
	for _, incident := range r.incidents {
		trueMs := map[string]float64{"": 0}
		for _, got := range r.requests {
			want := r.truths[got.ID]
			if incident.Cause == why.Queue && want.QueueMs >= longWaitMs && want.queued().touches(spanOf(incident)) {
				for limit, ms := range want.LimitsMs {
					trueMs[limit] += ms
				}
			}
		}
		if len(trueMs) == 1 {
			continue
		}
		right := trueMs[incident.Limit.String()] == slices.Max(slices.Collect(maps.Values(trueMs)))
		s.limitRight.add(right)
		s.limitWrong.add(!right && incident.Limit != model.Unknown)
		if r.ListMisses && !right {
			t.Logf("%s: the limits were %v: %s", r.name, trueMs, describe(incident))
		}
	}
}

func (s *totals) addProblems(t *testing.T, r *Recording) {
	s.fewProblems.add(len(r.problems) <= 5)
	advises := func(kinds ...engines.Problem) bool {
		return slices.ContainsFunc(r.incidents, func(in why.Incident) bool { return slices.Contains(kinds, in.Evidence.Advice) })
	}
	if advises(engines.FewSlots, engines.NoRoom) && advises(engines.LargeBatch, engines.FewBlocks) {
		t.Errorf("%s: one remedy asks for a larger batch, and another for a smaller one", r.name)
	}
}
