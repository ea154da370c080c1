package why

import (
	"cmp"
	"math"
	"strings"
	"unique"
)

// sight says how much of a request's course its record shows.
type sight uint8

const (
	opaque    sight = iota // only its ends, as when it was not streamed
	abandoned              // it was given up before its first token
	claimed                // its first token, by the engine's own timings
	streamed               // its first and last tokens, and its longest gap
	detailed               // its slow stretches too
)

// unknown stands for a count or a time that the record lacks.
const unknown = -1

// request is what the analysis keeps of a record. It is small, since there may be millions.
// Times without a unit in their names are milliseconds on the analysis's clock.
type request struct {
	ids     string // its id, and after a zero byte its response id
	context unique.Handle[context]
	stalls  []stretch

	sent       float64 // on to the engine
	durationMs float64

	proxyMs    float32 // before it was sent
	frontMs    float32 // after that, until the engine's scheduler had it
	ttftMs     float32
	decodeMs   float32
	usualGapMs float32
	stallMs    float32 // lost in all its slow stretches; without that detail, its longest gap
	lateMs     float32 // the longest that tokwire itself may have held a token
	batch      float32 // how many decoded at once while it did, itself included

	claimedQueueMs, claimedPromptMs float32

	promptTokens, cachedTokens, missedTokens int32
	laterTokens                              int32 // those after the first

	place     int32 // among the calls of Add
	sight     sight
	isWitness bool // see findWitnesses
}

// context is what many requests have in common.
type context struct {
	tags   string // in words
	change cacheChange
}

func (r *request) tags() string        { return r.context.Value().tags }
func (r *request) change() cacheChange { return r.context.Value().change }

// stretch is a slow stretch of a stream. Its times count from the request's sending.
type stretch struct {
	startMs, endMs float32
	lostShare      uint16 // of its time, in 65,535ths
	gaps           uint8
	kind           stretchKind
}

// appendStretch splits a run that has more gaps than one stretch can count.
func appendStretch(list []stretch, startMs, endMs, lostMs float32, gaps int) []stretch {
	gaps = min(max(gaps, 1), math.MaxUint16)
	gapMs := (endMs - startMs) / float32(gaps)
	lostShare := uint16(math.Round(math.MaxUint16 * clamp(float64(lostMs/(endMs-startMs)), 0, 1)))
	for ; gaps > math.MaxUint8; gaps -= math.MaxUint8 {
		partEndMs := min(startMs+gapMs*math.MaxUint8, endMs)
		list = append(list, stretch{startMs: startMs, endMs: partEndMs, lostShare: lostShare, gaps: math.MaxUint8})
		startMs = partEndMs
	}
	return append(list, stretch{startMs: startMs, endMs: endMs, lostShare: lostShare, gaps: uint8(gaps)})
}

func (s stretch) lostMs() float64 {
	return float64(s.endMs-s.startMs) * float64(s.lostShare) / math.MaxUint16
}

type stretchKind uint8

const (
	shared    stretchKind = iota // as far as is known, the whole engine was slow
	lone                         // other streams went on
	preempted                    // lone, and it ended as a preemption does
)

// started is the record's time, which has whole microseconds.
func (r *request) started() float64 { return roundMs(r.sent - float64(r.proxyMs)) }

// reached is when the engine's scheduler got the request, as far as is known.
func (r *request) reached() float64 { return r.sent + float64(r.frontMs) }

func (r *request) firstToken() float64 { return r.sent + float64(r.ttftMs) }
func (r *request) lastToken() float64  { return r.firstToken() + float64(r.decodeMs) }
func (r *request) end() float64        { return r.sent + r.durationMs }
func (r *request) hasFirstToken() bool { return r.sight >= claimed }
func (r *request) uncachedTokens() int { return int(r.promptTokens - r.cachedTokens) }

// decodingSample is one of so many times that are spread evenly over its decoding.
func (r *request) decodingSample(i, samples int) float64 {
	return r.firstToken() + float64(r.decodeMs)*(float64(i)+0.5)/float64(samples)
}

func (r *request) spanOf(s stretch) span {
	return span{r.sent + float64(s.startMs), r.sent + float64(s.endMs)}
}

// name is the id that a user can give to --id.
func (r *request) name() string {
	id, responseID, _ := strings.Cut(r.ids, "\x00")
	return cmp.Or(id, responseID)
}

func (r *request) hasID(wanted string) bool {
	id, responseID, _ := strings.Cut(r.ids, "\x00")
	return wanted != "" && (id == wanted || responseID == wanted)
}
