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
	// shortestRestart is less than any engine takes to stop and to load its model again.
	shortestRestart = 5 * time.Second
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
	movedAt      time.Time // when Moved was last seen
	trialOpen    bool
}

// ModelState is how to treat the next request for one model.
type ModelState struct {
	Profile *Profile
	Level   Level
	Moved   Moved
	Habit   Habit

	settings Settings
	worked   [Tokens + 1]bool
}

// Worked reports whether the engine has accepted additions of this level.
func (s *ModelState) Worked(l Level) bool { return s.worked[l] }

// Moved is what an engine has been seen to move from its finish event to a usage event.
type Moved struct {
	Known   bool
	Timings bool
	// Fingerprint is the whole system_fingerprint member, with its comma. It is the same in every response of a server.
	Fingerprint string
	// Stale is set if the server could have been replaced since this was seen.
	Stale bool
}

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

// ForgetHabits is for an upstream that could not be reached, and may come back with other settings.
func (m *Memory) ForgetHabits() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, entry := range m.models.Values() {
		entry.Habit = Habit{}
	}
}

// Recall returns the state of a model.
func (m *Memory) Recall(model string, now time.Time) ModelState {
	m.mu.Lock()
	defer m.mu.Unlock()
	entry, ok := m.models.Get(model)
	if !ok {
		return m.firstState(model)
	}
	if entry.Level != m.level && now.After(entry.loweredUntil) {
		entry.Level = m.level
	}
	state := entry.ModelState
	state.Moved.Stale = now.Sub(entry.movedAt) > shortestRestart
	return state
}

func (m *Memory) firstState(model string) ModelState {
	profile := cmp.Or(m.fixed, m.probed.Models[model], m.probed.Engine, Generic)
	return ModelState{Profile: profile, Level: m.level, settings: m.probed.Settings}
}

// Result is what one successful request showed.
type Result struct {
	Profile *Profile
	Moved   Moved
	// Tried is the level of what was first added. Accepted is the level in force for the attempt that succeeded.
	Tried, Accepted Level
	Evidence        Evidence
}

// Learn takes the result of a request for a model.
func (m *Memory) Learn(model string, r Result, now time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	entry, ok := m.models.Get(model)
	if !ok {
		entry = &modelEntry{ModelState: m.firstState(model)}
		m.models.Add(model, entry)
	}
	entry.Profile = r.Profile
	if r.Moved.Known && !r.Moved.Stale {
		entry.Moved = r.Moved
		entry.movedAt = now
	}
	entry.learnLevel(&r, now)
	entry.learnHabit(&r.Evidence)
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
