package force

import (
	"bytes"

	"github.com/tokwire/tokwire/internal/engines"
	"github.com/tokwire/tokwire/sseparse"
)

// Undo turns a forced stream, event by event, into the one that the client would have had.
//
// Forcing has three effects, and each has its file. It adds a usage event and puts usage on other events (this
// file). It moves members off the finish event (finish.go). And taking usage out again could leave a client that
// asked for it with none (owed.go).
type Undo struct {
	// Moved spares a finish event its wait where it is known. Undo keeps it up to date.
	Moved engines.Moved
	// Lines is set if the stream is JSON lines, and not server-sent events.
	Lines bool

	engine *engines.Forcing
	api    sseparse.API
	extra  engines.Options // what the engine sends only because we asked
	wanted engines.Options // what the client gets anyway
	model  *engines.ModelState

	oneChoice   bool
	noneUnasked bool // a trial has shown that an unknown server sends this client no usage

	finished    uint64 // a bit for each choice that has ended
	sawDone     bool   // [DONE] has come
	sawRunning  bool   // usage has come before the finish
	sawNull     bool   // the opening event had "usage":null
	droppedLast bool   // the last event was dropped

	held         heldFinish
	awaitingMove bool // a finish event has passed that may have lost a member
	owed         owedUsage
}

// Configure sets what is to be undone: the options added to r, on the model's engine. It may be called again once the
// stream shows the engine to be another. keepUsage says that the server sends final usage to everyone.
func (u *Undo) Configure(model *engines.ModelState, r *Request, added engines.Options, keepUsage bool) {
	u.engine = &model.Profile.Forcing
	u.api = r.API
	u.model = model
	u.oneChoice = r.HasOneChoice()
	u.owed.asked = r.Gets(u.engine, 0).Has(engines.Final)
	unasked := r.Unasked(model)
	u.wanted = r.Gets(u.engine, unasked)
	if keepUsage {
		u.wanted |= engines.Final
	}
	u.extra = 0
	if added != 0 {
		u.extra = r.Gets(u.engine, added|unasked) &^ u.wanted
	}
	_, doubtful := model.Unasked()
	u.noneUnasked = model.Profile == engines.Generic && !doubtful.Has(r.FinalUnasked())
}

// LeaveAlone is for a stream which shows that the server sends all of its usage to everyone.
func (u *Undo) LeaveAlone() {
	u.wanted |= u.extra
	u.extra = 0
}

// Apply appends to dst what the client gets for e.
func (u *Undo) Apply(dst []byte, e *sseparse.Event) []byte {
	if e.Kind == sseparse.Tail {
		return u.applyTail(dst, e)
	}
	usageEvent := u.isFinalUsage(e)
	u.droppedLast = u.isExtraEvent(e, usageEvent)
	if u.droppedLast && usageEvent {
		return u.restoreMoved(dst, e)
	}
	if e.Done {
		if u.awaitingMove {
			u.Moved = engines.Moved{Known: true} // no usage event came, so nothing was moved
		}
		u.sawDone = true
		dst = u.End(dst)
	}
	if u.Holding() {
		dst = u.Release(dst)
	}
	if u.droppedLast {
		u.owed.withhold(e)
		return dst
	}

	finish := u.markFinishes(e)
	change := u.editFor(e, finish, usageEvent)
	u.owed.track(e, change)
	start := len(dst)
	dst = change.appendEdited(dst, e.Raw)
	if finish && len(e.Members) > 0 {
		return u.holdFinish(dst, start, e, change)
	}
	return dst
}

// applyTail treats the last byte of an event, which came in a later read, as that event was treated.
func (u *Undo) applyTail(dst []byte, e *sseparse.Event) []byte {
	switch {
	case u.Holding():
		u.held.addTail(e.Raw)
	case !u.droppedLast:
		dst = append(dst, e.Raw...)
	}
	return dst
}

// markFinishes marks the choices that e ends, and reports whether there are any.
func (u *Undo) markFinishes(e *sseparse.Event) (finish bool) {
	for i := range e.Choices {
		if c := &e.Choices[i]; c.Finish != "" {
			finish = true
			u.finished |= choiceBit(c)
		}
	}
	return finish
}

func choiceBit(c *sseparse.Choice) uint64 { return 1 << (uint(c.Index) % 64) }

// isFinalUsage reports whether e is a usage event that follows the answer. Most have no choice. Some servers give
// it one that says nothing, with a role and empty content at most.
func (u *Undo) isFinalUsage(e *sseparse.Event) bool {
	if len(e.Choices) == 0 {
		return e.UsageOnly
	}
	if u.finished&choiceBit(&e.Choices[0]) == 0 {
		return false
	}
	return e.UsageOnly || hasUsageAndBlankChoice(e)
}

// isExtraEvent reports whether the whole of e came only because we asked.
func (u *Undo) isExtraEvent(e *sseparse.Event, usageEvent bool) bool {
	if usageEvent {
		return u.extra.Has(engines.Final)
	}
	if !e.UsageOnly {
		return false
	}
	// It is the count of a step whose token a parser hid.
	u.sawRunning = true
	if u.wanted.Has(engines.Running) || u.engine.SendsEmptySteps {
		return false
	}
	return u.extra.Has(engines.Running | engines.Final)
}

// editFor returns the one edit that an event needs, which may be empty.
func (u *Undo) editFor(e *sseparse.Event, finish, usageEvent bool) edit {
	if u.extra.Has(engines.Timings) {
		// The last event of a choice has timings anyway.
		if i := lastMember(e, "timings"); i >= 0 && !finish && !e.UsageOnly {
			return deletion(e, i)
		}
		return edit{}
	}
	i := lastMember(e, "usage")
	// As a rule nothing follows an error, so the usage on one is final.
	finalOnError := e.Error && u.owed.asked
	if i < 0 || usageEvent || finalOnError {
		return edit{}
	}
	m := &e.Members[i]
	usage := e.Raw[m.Value:m.End]
	marksAreOurs := u.extra.Has(engines.Final) && u.engine.FinalMarksAll
	if usage[0] != '{' {
		opening := len(e.Choices) > 0 && e.Choices[0].Opening
		if opening && !u.sawRunning {
			u.sawNull = true
		}
		if marksAreOurs && !u.model.Habit.SendsNulls && string(usage) == "null" {
			return deletion(e, i)
		}
		return edit{}
	}
	if !finish {
		u.sawRunning = true
	}
	if marksAreOurs && e.Usage == (sseparse.Usage{}) {
		return deletion(e, i)
	}
	// A count that could not be given back later stays where it is.
	mustStay := u.owed.asked && !canRepeat(usage)
	if mustStay || !u.countIsOurs() {
		return edit{}
	}
	writesNull := u.engine.WritesNull != nil && u.engine.WritesNull(u.api, e, usage, u.sawNull)
	if writesNull || u.model.Habit.SendsNulls {
		return edit{span{m.Value, m.End}, "null"}
	}
	return deletion(e, i)
}

// countIsOurs reports whether the usage on an output or finish event is there only because we asked.
func (u *Undo) countIsOurs() bool {
	askedForNothing := u.extra.Has(engines.Final) && u.wanted == 0
	switch {
	case askedForNothing && u.noneUnasked:
		return true
	case !u.sawRunning && u.engine.FinishUsageIsOwn:
		return false
	case askedForNothing && u.engine.FinalMayRun:
		return true
	}
	return u.extra.Has(engines.Running)
}

// hasUsageAndBlankChoice reports whether e has usage, and one choice with nothing in it for the client.
func hasUsageAndBlankChoice(e *sseparse.Event) bool {
	choices := lastMember(e, "choices")
	if len(e.Choices) != 1 || e.Error || e.Usage == (sseparse.Usage{}) || choices < 0 || lastMember(e, "usage") < 0 {
		return false
	}
	list := memberValue(e, choices)
	return isBlank(bytes.TrimSpace(list[len("[") : len(list)-len("]")]))
}

// isBlank reports whether a choice or its delta holds only an index, a role and empty values.
func isBlank(object []byte) bool {
	blank := true
	isObject := sseparse.Members(object, func(m sseparse.Member) {
		value := object[m.Value:m.End]
		switch {
		case string(m.Name) == "index", string(m.Name) == "role":
		case string(m.Name) == "delta":
			blank = blank && isBlankDelta(value)
		default:
			blank = blank && isEmpty(value)
		}
	})
	return isObject && blank
}

func isBlankDelta(delta []byte) bool { return isEmpty(delta) || isBlank(delta) }

func isEmpty(value []byte) bool {
	switch string(value) {
	case "null", `""`, "[]", "{}":
		return true
	}
	return false
}
