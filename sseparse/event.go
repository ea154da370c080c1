package sseparse

// Kind says what an event's bytes turned out to be.
type Kind uint8

// The kinds of event. Only Data fills in more than Event.Raw.
const (
	// Data is an event that was decoded.
	Data Kind = iota
	// Comment is a comment, a blank line or an event with no data.
	Comment
	// Malformed is data that is not JSON.
	Malformed
	// Oversize is an event that was not decoded, or a piece of one. An event over the Decoder's limit comes in
	// pieces, as they are fed. An event comes whole if it is within the limit but would take more than a few MiB
	// to decode: it has over 32,768 choices, 1,024 top-level members or 4 KiB of names with escapes, or it is
	// over 1 MiB and has several data lines.
	Oversize
	// Tail is the LF of a CRLF that ended the event before, and came in a later read. It matters only to a
	// caller that drops or delays events, which must do the same with their Tail.
	Tail
)

// Maybe is a value that the server may not have sent. V is zero unless OK is set.
// An event uses it where a record uses a pointer, since it needs no allocation.
type Maybe[T any] struct {
	V  T
	OK bool
}

func some[T any](v T) Maybe[T] { return Maybe[T]{V: v, OK: true} }

// Or returns m, or other if m was not sent.
func (m Maybe[T]) Or(other Maybe[T]) Maybe[T] {
	if m.OK {
		return m
	}
	return other
}

// Event is one event of a response, in terms common to all APIs. Its slices are valid until the next call
// of the Decoder that filled it.
type Event struct {
	// Raw is the event as it came, with its line ends. The Raws of a response add up to its body.
	Raw  []byte
	Kind Kind
	// Members are the top-level members of the event's JSON object, with their positions in Raw.
	// They are for callers that edit events. A batch, which is an array, has none.
	Members []Member

	// ID and Model are as they stand between their quotes, with any escapes. They are empty if not sent.
	ID, Model []byte
	Choices   []Choice
	// Usage belongs to the last of Choices, if there is one.
	Usage Usage
	Claim Claim

	// UsageOnly marks a usage event: it has a usage object, and its choices say nothing.
	UsageOnly bool
	// Done marks the protocol's own ending.
	Done bool
	// Error marks a failure that the server reports inside the response.
	Error bool
	// Queued marks a whole response which says only that the server will answer in the background.
	Queued bool
	// CountsContradict marks usage whose total cannot be the sum of its parts.
	CountsContradict bool
	// Speculative marks timings which say that speculative decoding proposed tokens.
	Speculative bool
	// HandsOver marks an event whose Model answers in place of the one that was named before.
	HandsOver bool
}

// Choice is what one event says of one choice.
type Choice struct {
	Index int
	// Size is the output's length in bytes: text, reasoning, refusal, audio, token ids or tool call.
	Size      int
	Content   bool // some of the output is meant to be seen
	Reasoning bool // some of the output is reasoning
	// Summary marks reasoning that may be a retelling of tokens that were made earlier, and not those tokens.
	Summary bool
	// Opening marks the event that starts an answer and has no output: a role, message_start or response.created.
	Opening bool
	// Finish is empty until the choice has ended, and then one of the Finish constants, such as [FinishStop].
	Finish string
}

// Usage holds the server's counts, which are cumulative. An all-zero usage object gives none.
type Usage struct {
	Prompt    Maybe[int] // cached tokens included
	Cached    Maybe[int]
	Output    Maybe[int]
	Reasoning Maybe[int]
}

// Claim holds the engine's own timings, each converted from the engine's definition.
// A record holds the same figures as accounting.Claimed.
type Claim struct {
	QueueMs      Maybe[float64]
	PromptMs     Maybe[float64]
	DecodeMs     Maybe[float64] // from the first token to the last
	DecodeTPS    Maybe[float64]
	TotalMs      Maybe[float64]
	DecodeTokens Maybe[int]
	PromptTokens Maybe[int] // cached tokens included
}

// reset empties e and keeps its lists. It sets them in place: a literal that named them would be built on the
// stack first, and a stream's stack is seldom in the cache.
func (e *Event) reset(raw []byte, kind Kind) {
	members, choices := e.Members[:0], e.Choices[:0]
	*e = Event{}
	e.Raw, e.Kind = raw, kind
	e.Members, e.Choices = members, choices
}

func (e *Event) hasLargeLists() bool {
	return cap(e.Choices) > keptEntries || cap(e.Members) > keptEntries
}

// release lets go of the event's bytes, and of lists that are too large to keep.
func (e *Event) release() {
	e.Raw = nil
	e.ID, e.Model = nil, nil
	if e.hasLargeLists() {
		e.Members, e.Choices = nil, nil
	}
	clear(e.Members[:cap(e.Members)]) // their names point into the bytes
	e.Members = e.Members[:0]
}
