package measure

import "time"

// What makes a burst a sign of a buffer. A stream is buffered if enough such bursts hold half of its events,
// or in a short answer if all before the last are such.
const (
	// burstGap is the least silence between two bursts.
	burstGap = time.Millisecond
	// leastCutEvents is the fewest events in a burst that ends in mid-event. Engines write whole events, but a buffer
	// that is full is sent as it is.
	leastCutEvents = 3
	// leastWholeEvents is the fewest in any other burst, which must follow a silence of silencePerEvent for each.
	leastWholeEvents = 8
	silencePerEvent  = 3 * time.Millisecond
	// fastestPace is less than any engine takes for an event. A burst that lasts longer for each was made as it came.
	fastestPace = 150 * time.Microsecond
	// leastHeldBursts is how many such bursts tell a buffer from a pause on the network.
	leastHeldBursts = 3
)

// bursts finds a buffer between the engine and us, by the output events that arrive together.
type bursts struct {
	lastAt  time.Duration // of the latest output event
	current burst

	firstEvents int   // in the first burst, once that is over
	events      int   // in the bursts that are over
	cut, whole  tally // those of them that look held

	gotTimings  bool // the engine has given timings, which would tell of speculation
	speculative bool
}

type burst struct {
	events  int
	silence time.Duration // before it
	length  time.Duration // from its first event to its last
	cut     bool          // its bytes end in mid-event
	late    bool          // our own delay may have put its events together
}

type tally struct {
	bursts, events int
	silence        time.Duration // before them, in all
}

func (t *tally) add(other tally) {
	t.bursts += other.bursts
	t.events += other.events
	t.silence += other.silence
}

func (b *bursts) addOutput(at time.Duration) {
	if silence := at - b.lastAt; silence >= burstGap {
		b.endBurst()
		b.current.silence = silence
	} else {
		b.current.length += silence
	}
	b.current.events++
	b.lastAt = at
}

func (b *bursts) addTimings(speculative bool) {
	b.gotTimings = true
	b.speculative = b.speculative || speculative
}

// addRead takes what is known once a read has been decoded.
func (b *bursts) addRead(at time.Duration, cut, late bool) {
	if at-b.lastAt < burstGap {
		b.current.cut = cut
		b.current.late = b.current.late || late
	}
}

func (b *bursts) endBurst() {
	ended := b.current
	b.current = burst{}
	if b.firstEvents == 0 {
		b.firstEvents = ended.events
	}
	longSilence := ended.silence >= time.Duration(ended.events)*silencePerEvent
	cameTogether := ended.length < time.Duration(ended.events)*fastestPace
	switch {
	case ended.cut && ended.events >= leastCutEvents:
		b.cut.add(tally{1, ended.events, ended.silence})
	case ended.events >= leastWholeEvents && longSilence && cameTogether && !ended.late:
		b.whole.add(tally{1, ended.events, ended.silence})
	}
	b.events += ended.events
}

// firstMayBeHeld reports whether the first token came with so many others that it may have waited for them.
func (b *bursts) firstMayBeHeld() bool {
	if b.firstEvents > 0 {
		return b.firstEvents >= leastCutEvents
	}
	return b.current.events >= leastCutEvents
}

// buffered ends the last burst, and reports whether a buffer held the events back. eventPerToken says that the engine
// sends each token as an event, so that a step of speculative decoding is a burst too.
func (b *bursts) buffered(eventPerToken bool) bool {
	eventsBeforeLast := b.events
	heldBeforeLast := b.held(eventPerToken).events
	b.endBurst()
	held := b.held(eventPerToken)
	if held.bursts >= leastHeldBursts {
		return 2*held.events >= b.events
	}
	// A short answer fills the buffer once or not at all, and its end sends the rest.
	return held.bursts > 0 && heldBeforeLast == eventsBeforeLast
}

// usualSilence returns the mean silence before the bursts that look held.
func (b *bursts) usualSilence() time.Duration {
	held := b.held(false)
	return held.silence / time.Duration(max(held.bursts, 1))
}

func (b *bursts) held(eventPerToken bool) tally {
	held := b.cut
	maySpeculate := b.speculative || (eventPerToken && !b.gotTimings)
	if !maySpeculate {
		held.add(b.whole)
	}
	return held
}
