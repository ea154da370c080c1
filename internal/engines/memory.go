package engines

import (
	"cmp"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

const (
	rememberedModels = 1024
	// loweredFor is how long a lower level is kept before the higher one is tried again.
	loweredFor = 10 * time.Minute
	// refusalsToLower is how many refusals in a row it takes to give up a level that has worked.
	refusalsToLower = 3
)

// Memory is what has been learnt of one upstream. It is kept by model, since a router can hide several engines.
// Only a request that succeeded adds to it. Its methods may be called concurrently.
type Memory struct {
	fixed *Profile
	level Level

	mu     sync.Mutex
	probed Probed
	models *simplelru.LRU[string, *modelEntry]
}

type modelEntry struct {
	ModelState
	refusals     int
	loweredUntil time.Time
	trialOpen    bool
}

// ModelState is how to treat the next request for one model.
type ModelState struct {
	Profile *Profile
	Level   Level
	Moved   Moved
	Habit   Habit
	// SendsNulls is set if a trial showed "usage":null on the events of a client that asked for nothing.
	SendsNulls bool
	// SendsUsageEvent is set once the server has been seen to end a stream with one.
	SendsUsageEvent bool

	worked [Tokens + 1]bool
}

// Worked reports whether the engine has accepted additions of this level.
func (s *ModelState) Worked(l Level) bool { return s.worked[l] }

// Moved is what an engine has been seen to move from its finish event to a usage event.
type Moved struct {
	Known   bool
	Timings bool
	// Fingerprint is the whole system_fingerprint member, with its comma. It is the same in every response of a server.
	Fingerprint string
}

// Habit is when an unknown server sends usage. A trial settles it: one request that goes on unchanged.
type Habit uint8

// The habits.
const (
	// FollowsOptions is assumed until a response shows otherwise.
	FollowsOptions Habit = iota
	// NeedsTrial follows a response that had usage, but not where stream_options put it.
	NeedsTrial
	// SendsAlways follows a trial that got counts. Nothing is added from then on.
	SendsAlways
	// SendsWhenAsked follows a trial that got none. All usage in a forced response is then our doing.
	SendsWhenAsked
)

// NewMemory returns an empty memory. If fixed is not nil, it is the profile of every model.
func NewMemory(fixed *Profile, level Level) *Memory {
	models, _ := simplelru.NewLRU[string, *modelEntry](rememberedModels, nil) // it fails only for a size below 1
	return &Memory{fixed: fixed, level: level, models: models}
}

// Reset starts again from what a probe found, as the engine may have been replaced.
func (m *Memory) Reset(p Probed) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.probed = p
	m.models.Purge()
}

// Recall returns the state of a model.
func (m *Memory) Recall(model string, now time.Time) ModelState {
	m.mu.Lock()
	defer m.mu.Unlock()
	entry, ok := m.models.Get(model)
	if !ok {
		return ModelState{Profile: cmp.Or(m.fixed, m.probed.Models[model], m.probed.Engine, Generic), Level: m.level}
	}
	if entry.Level != m.level && now.After(entry.loweredUntil) {
		entry.Level = m.level
	}
	return entry.ModelState
}

// StartTrial reports whether the caller's request is to be a model's trial. There is one at a time,
// and the caller must then call EndTrial, however the request ends.
func (m *Memory) StartTrial(model string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	entry, ok := m.models.Peek(model)
	if !ok || entry.Habit != NeedsTrial || entry.trialOpen {
		return false
	}
	entry.trialOpen = true
	return true
}

// EndTrial allows another trial, if the last one settled nothing.
func (m *Memory) EndTrial(model string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if entry, ok := m.models.Peek(model); ok {
		entry.trialOpen = false
	}
}

// Result is what one successful request showed.
type Result struct {
	Profile *Profile
	Moved   Moved
	// Tried is the level of what was first added. Accepted is the level in force for the attempt that succeeded.
	Tried, Accepted Level
	Evidence        Evidence
	// SawNulls is set if an event had "usage":null.
	SawNulls bool
}

// Evidence is what a whole stream shows of its server's Habit.
type Evidence uint8

// The kinds of evidence.
const (
	NoEvidence      Evidence = iota
	UsageEvent               // usage was asked for, and came as stream_options describes
	OddUsage                 // usage was asked for, and came in another form than stream_options describes
	CountsUnasked            // nothing was asked for, and counts came
	NoCountsUnasked          // nothing was asked for, and no counts came
)

// Learn takes the result of a request for a model.
func (m *Memory) Learn(model string, r Result, now time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	entry, ok := m.models.Get(model)
	if !ok {
		entry = &modelEntry{ModelState: ModelState{Level: m.level}}
		m.models.Add(model, entry)
	}
	entry.Profile = r.Profile
	if r.Moved.Known {
		entry.Moved = r.Moved
	}
	entry.learnLevel(&r, now)
	entry.learnHabit(&r)
}

func (e *modelEntry) learnLevel(r *Result, now time.Time) {
	if r.Tried == Off {
		return
	}
	if r.Accepted >= r.Tried {
		e.worked[r.Tried] = true
		e.refusals = 0
		return
	}
	e.refusals++
	if e.worked[r.Tried] && e.refusals < refusalsToLower {
		return
	}
	e.worked[r.Tried] = false
	e.refusals = 0
	e.Level = r.Accepted
	e.loweredUntil = now.Add(loweredFor)
}

func (e *modelEntry) learnHabit(r *Result) {
	if r.Evidence == UsageEvent || r.Evidence == OddUsage {
		e.SendsUsageEvent = r.Evidence == UsageEvent
	}
	switch {
	case r.Profile != Generic:
		e.Habit = FollowsOptions // its profile says the rest
		e.SendsNulls = false
	case e.Habit == FollowsOptions && r.Evidence == OddUsage:
		e.Habit = NeedsTrial
	case e.Habit == NeedsTrial && r.Evidence == CountsUnasked:
		e.Habit = SendsAlways
	case e.Habit == NeedsTrial && r.Evidence == NoCountsUnasked:
		e.Habit = SendsWhenAsked
		e.SendsNulls = r.SawNulls
	case e.Habit == SendsAlways && r.Evidence == NoCountsUnasked:
		e.Habit = FollowsOptions // the server has changed
	}
}
