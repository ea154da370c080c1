package engines

// A forced response cannot show what the unforced one would have had, since a server may be set to send usage to
// everyone. So that is found out, in the cheapest way that there is:
//
//   - from the server's settings, where the probe can read them;
//   - from a request that asks only for final usage, which shows a running count that comes unasked;
//   - from a trial, which is one request that goes on unchanged, and may get no counts.

// Unasked is a set of the things that a server may send though the client did not ask.
type Unasked uint8

// What a server may send unasked.
const (
	FinalToSilent    Unasked = 1 << iota // final usage, to a request without stream_options
	FinalToDeclining                     // final usage, to a request whose stream_options do not ask for it
	RunningToAll                         // a running count

	FinalToAll = FinalToSilent | FinalToDeclining
	Everything = FinalToAll | RunningToAll
)

// Has reports whether u has any of these.
func (u Unasked) Has(these Unasked) bool { return u&these != 0 }

// Habit is what responses have shown of when a server sends usage.
type Habit struct {
	shown, sent Unasked

	// Unreadable is set if the last stream had a compression that cannot be taken off, so that nothing can be undone.
	Unreadable bool

	// The rest is kept only for an unknown server.

	// SendsUsageEvent is set if the last stream with usage had it as stream_options describes.
	SendsUsageEvent bool
	// Odd is set once a stream has had usage in another form.
	Odd bool
	// SendsNulls is set if a trial showed "usage":null on the events of a client that asked for nothing.
	SendsNulls bool
}

// Evidence is what one response shows of its server's Habit.
type Evidence struct {
	// Shown is what the response would have had if the server sent it unasked, and Sent is what it had of that.
	Shown, Sent Unasked
	// Form is that of the usage that was asked for.
	Form UsageForm
	// SawNulls is set if an event had "usage":null.
	SawNulls bool
	// Streamed is set if a stream was asked for, and Unreadable if it could not be read.
	Streamed, Unreadable bool
}

// UsageForm is how a stream has its usage.
type UsageForm uint8

// The forms of usage.
const (
	NoForm     UsageForm = iota // the response does not show it
	UsageEvent                  // as stream_options describes
	OddUsage                    // in any other way
)

// Unasked returns what the server is known to send unasked, and what it may send but has yet to show.
func (s *ModelState) Unasked() (sends, doubtful Unasked) {
	if s.Profile.Forcing.Unasked == nil {
		return 0, 0
	}
	sends, doubtful = s.Profile.Forcing.Unasked(s.settings)
	return sends&^s.Habit.shown | s.Habit.sent, doubtful &^ s.Habit.shown
}

func (s *ModelState) learnHabit(e *Evidence) {
	h := &s.Habit
	sends, _ := s.Unasked()
	if stopped := sends & e.Shown &^ e.Sent; stopped != 0 {
		// The server has changed, so all that was known of it is out of date.
		h.shown |= sends
		h.sent = 0
	}
	h.shown |= e.Shown
	h.sent |= e.Sent
	if e.Streamed {
		h.Unreadable = e.Unreadable
	}
	if s.Profile != Generic {
		h.Odd = false // its profile says the rest
		h.SendsNulls = false
		return
	}
	if e.Form != NoForm {
		h.SendsUsageEvent = e.Form == UsageEvent
		h.Odd = h.Odd || e.Form == OddUsage
	}
	if e.Shown.Has(FinalToAll) {
		h.SendsNulls = e.SawNulls
	}
}

// StartTrial reports whether the caller's request is to be a model's trial of this doubt. There is one at a time,
// and the caller must then call EndTrial, however the request ends.
//
// A model's first request is never one, so that a program that sends only one gets its counts. An unknown server
// must also have streamed usage, since that stream may name the engine and make the trial needless.
func (m *Memory) StartTrial(model string, doubt Unasked) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	entry, ok := m.models.Peek(model)
	if !ok || entry.trialOpen {
		return false
	}
	_, doubtful := entry.Unasked()
	tooEarly := entry.Profile == Generic && !entry.Habit.SendsUsageEvent && !entry.Habit.Odd
	entry.trialOpen = doubtful.Has(doubt) && !tooEarly
	return entry.trialOpen
}

// EndTrial allows another trial, if the last one settled nothing.
func (m *Memory) EndTrial(model string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if entry, ok := m.models.Peek(model); ok {
		entry.trialOpen = false
	}
}
