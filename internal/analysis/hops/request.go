// Package hops finds the same request in the records of two tokwires, to say what the gateway between them adds.
//
// Requests are matched by their response's id, then by X-Request-Id, and then by their trace. An id that one request has
// on each side decides by itself. Those pairs align the two clocks, by their ends. Requests that share an id are then paired
// by when they ended and by their token counts, and only if each is clearly the other's nearest.
package hops

import (
	"cmp"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/history"
	"github.com/tokwire/tokwire/internal/note"
)

// idKind is one of the ids by which a request can be known.
type idKind int

// The kinds, from the one that is least likely to be shared by two requests.
const (
	responseID idKind = iota
	requestID
	traceID
	idKinds
)

func (k idKind) String() string { return [idKinds]string{"response_id", "request_id", "trace_id"}[k] }

// idsOf gives a record's ids. Its ID is the response's unless the client sent one.
func idsOf(r *accounting.Record) [idKinds]string {
	return [idKinds]string{cmp.Or(r.ServerID, r.ID), r.ID, r.TraceID}
}

// isUnique reports whether an id is a single request's. One trace can hold many requests.
func isUnique(kind idKind, id string) bool { return kind != traceID && !isShort(id) }

// isShort reports whether an id could be shared by chance, as Ollama's chatcmpl-123 and a client's req-1 are.
func isShort(id string) bool { return len(id) < 20 }

// sizes are a request's token counts, or -1 where they are not known.
type sizes struct{ prompt, output int32 }

func sizesOf(r *accounting.Record) sizes {
	count := func(n *int) int32 {
		if n == nil || r.Outcome != accounting.OK { // each side of a request that was cut off saw its own part
			return -1
		}
		return int32(min(*n, 1<<30))
	}
	return sizes{count(r.PromptTokens), count(r.OutputTokens)}
}

func (s sizes) agree(other sizes) bool {
	agree := func(a, b int32) bool { return a == b || a < 0 || b < 0 }
	return agree(s.prompt, other.prompt) && agree(s.output, other.output)
}

// period is when a request was open, in milliseconds on its own tokwire's clock. It is zero if that is not known.
type period struct{ start, end float64 }

func periodOf(r *accounting.Record) period {
	if r.Time.IsZero() {
		return period{}
	}
	start := float64(r.Time.UnixMicro()) / 1000
	return period{start, start + history.OpenMs(r)}
}

func (p period) known() bool { return p != period{} }

func (p period) overlaps(other period, slackMs float64) bool {
	return p.start <= other.end+slackMs && other.start <= p.end+slackMs
}

// request is what a join keeps of a record.
type request struct {
	ids [idKinds]string
	period
	sizes
	ttftMs, durationMs *float64
	decodeMs           float64

	clock        int // the inner file, since each may come from another machine
	ok, buffered bool
	warmUp       bool
	partner      *request
	matchedBy    idKind
}

func newRequest(r *accounting.Record) *request {
	q := &request{
		ids: idsOf(r), period: periodOf(r), sizes: sizesOf(r),
		ok: r.Outcome == accounting.OK, buffered: r.HasNote(note.Buffered),
	}
	// The copies let go of the record. A slow client's times are neither the gateway's nor the engine's.
	if r.TTFTMs != nil && !r.HasNote(note.SlowClient) {
		q.ttftMs = new(*r.TTFTMs)
		q.decodeMs = *cmp.Or(r.DecodeMs, new(0.0))
	}
	if r.DurationMs != nil && !r.HasNote(note.SlowClient) {
		q.durationMs = new(*r.DurationMs)
	}
	return q
}

// answered is true of a stream that had tokens too, since a gateway may hang up once it has the last.
func (q *request) answered() bool { return q.ok || q.ttftMs != nil }
