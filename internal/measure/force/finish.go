package force

import (
	"bytes"

	"github.com/tokwire/tokwire/internal/engines"
	"github.com/tokwire/tokwire/sseparse"
)

// maxHeld is the largest finish event that waits, and the largest member that is moved back to one.
const maxHeld = 64 << 10

// heldFinish is a finish event that waits for the next event, which shows what the client should get of it.
type heldFinish struct {
	event []byte
	// original is the event with the usage that was taken off it, if the client may need that after all.
	original []byte
	// Where in event a moved member goes back, or 0 if the engine does not move that one.
	fingerprintAt, timingsAt int
}

func (h *heldFinish) addTail(tail []byte) {
	h.event = append(h.event, tail...)
	if h.original != nil {
		h.original = append(h.original, tail...)
	}
}

// Holding reports whether a finish event waits. The next event ends that wait, and so does Release.
func (u *Undo) Holding() bool { return len(u.held.event) > 0 }

// Release appends the finish event that waits, if any, with the fingerprint that is remembered.
func (u *Undo) Release(dst []byte) []byte { return u.completeHeld(dst, u.Moved.Fingerprint, "") }

// holdFinish decides on the finish event at dst[start:], which is e after change. It leaves it there, completes it
// from memory, or takes it back to wait.
func (u *Undo) holdFinish(dst []byte, start int, e *sseparse.Event, change edit) []byte {
	if len(e.Raw) > maxHeld {
		return dst
	}
	// An unknown server may send no usage event, and then the client's usage belongs on this one.
	mayBeLast := u.model.Profile == engines.Generic && !u.model.Habit.SendsUsageEvent
	if mayBeLast && u.owed.due() && change != (edit{}) {
		u.held = heldFinish{event: bytes.Clone(dst[start:]), original: bytes.Clone(e.Raw)}
		return dst[:start]
	}
	if !u.extra.Has(engines.Final) || !u.findGaps(e, change) {
		return dst
	}
	u.awaitingMove = true
	// A fingerprint is the same in every response of one server, but timings must be waited for.
	// With several choices, the usage event may be too far off to confirm a fingerprint.
	mayHaveChanged := u.Moved.Fingerprint != "" && u.Moved.Stale && u.oneChoice
	mustWait := !u.Moved.Known || u.Moved.Timings || mayHaveChanged
	if !mustWait && u.Moved.Fingerprint == "" {
		return dst
	}
	u.held.event = bytes.Clone(dst[start:])
	if mustWait {
		return dst[:start]
	}
	return u.Release(dst[:start])
}

// findGaps notes where a finish event lacks a member that the engine may have moved, and reports whether it does.
func (u *Undo) findGaps(e *sseparse.Event, change edit) bool {
	endAfterChange := func(m *sseparse.Member) int {
		if m.End < change.end {
			return m.End
		}
		return m.End - (change.end - change.start) + len(change.text)
	}
	u.held = heldFinish{}
	if u.engine.MovesTimings && lastMember(e, "timings") < 0 {
		u.held.timingsAt = endAfterChange(&e.Members[len(e.Members)-1])
	}
	choices := lastMember(e, "choices")
	if choices >= 0 && u.engine.MovesFingerprint != "" && lastMember(e, "system_fingerprint") < 0 {
		u.held.fingerprintAt = endAfterChange(&e.Members[choices])
	}
	return u.held.timingsAt > 0 || u.held.fingerprintAt > 0
}

// restoreMoved learns from a dropped usage event what was moved to it, and gives that back to a waiting finish event.
func (u *Undo) restoreMoved(dst []byte, e *sseparse.Event) []byte {
	if !u.awaitingMove {
		return u.Release(dst)
	}
	var fingerprint, timings string
	if u.held.timingsAt > 0 {
		timings = movableMember(e, "timings", "{")
	}
	if u.held.fingerprintAt > 0 {
		fingerprint = movableMember(e, "system_fingerprint", u.engine.MovesFingerprint)
	}
	u.Moved = engines.Moved{Known: true, Timings: timings != "", Fingerprint: fingerprint}
	u.awaitingMove = false
	return u.completeHeld(dst, fingerprint, timings)
}

// movableMember returns a member with its comma, if its value begins with prefix and it stands on one line.
func movableMember(e *sseparse.Event, name, prefix string) string {
	i := lastMember(e, name)
	if i < 0 || !bytes.HasPrefix(memberValue(e, i), []byte(prefix)) {
		return ""
	}
	comma := ","
	text := e.Raw[e.Members[i].Start:e.Members[i].End]
	if i > 0 {
		// The engine's own separator comes along, with its spacing.
		comma = ""
		text = e.Raw[e.Members[i-1].End:e.Members[i].End]
	}
	if len(text) > maxHeld || bytes.ContainsAny(text, "\r\n") {
		return ""
	}
	return comma + string(text)
}

// completeHeld appends the waiting event, if any, with these members put back.
func (u *Undo) completeHeld(dst []byte, fingerprint, timings string) []byte {
	if !u.Holding() {
		return dst
	}
	from := 0
	for _, put := range [...]edit{insertion(u.held.fingerprintAt, fingerprint), insertion(u.held.timingsAt, timings)} {
		if put.start > 0 {
			dst = append(dst, u.held.event[from:put.start]...)
			dst = append(dst, put.text...)
			from = put.start
		}
	}
	dst = append(dst, u.held.event[from:]...)
	u.held.event = nil
	u.held.original = nil
	return dst
}
