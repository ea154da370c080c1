package measure

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/engines"
	"github.com/tokwire/tokwire/internal/measure/force"
	"github.com/tokwire/tokwire/internal/note"
	"github.com/tokwire/tokwire/sseparse"
)

// Request is a request to a measured API. A session keeps none of its slices, but see Session.Reading.
type Request struct {
	Began  time.Time // when the client's first byte came
	API    sseparse.API
	Path   string // as the engine will see it, with its escapes and without the query
	Header Header
	Body   []byte
	Held   Held
	// Client is the client's address, without its port. It is needed only if Core.TagsClient says so.
	Client string
	// Signed is set if the client signed the request, so that it must go on unchanged.
	Signed bool
	// Transport is the record's.
	Transport string
	// Resumed is what APIOf says.
	Resumed bool

	warmUp bool
}

// Held says how much of a request's body the transport has.
type Held uint8

// The states of a request's body.
const (
	HeldWhole    Held = iota // Body is all of it, so it can be changed and sent again
	HeldTooLarge             // it is over a limit, and is streamed through
	HeldBroken               // the client did not finish it, or it is not of its stated length
)

// Open starts the record of a request, and decides what to add to it.
func (s *Session) Open(u *Upstream, req *Request) {
	s.upstream = u
	s.began = req.Began
	s.path = req.Path
	s.request.API = req.API
	s.record = &accounting.Record{
		V:         accounting.Version,
		Time:      req.Began.UTC().Truncate(time.Microsecond),
		Upstream:  u.name,
		Instance:  u.core.cfg.Instance,
		Loopback:  u.isLocal && u.core.cfg.Instance != "",
		Address:   u.address,
		API:       string(req.API),
		Transport: req.Transport,
		InFlight:  int(u.inFlight.Add(1)),
	}
	s.readHeaders(req)
	s.readTags(req)
	s.readBody(req)
	s.readPath()

	s.model = u.memory.Recall(s.modelName, req.Began)
	if s.model.Profile == engines.Generic && u.fixed == nil {
		s.model.Profile = cmp.Or(engines.ByAPI(req.API), engines.Generic)
	}
	s.setLevel(s.model.Level)
	s.avoidHarm(req.Signed)
	s.firstLevel = s.added.Level()

	r := s.record
	r.Model = s.modelName
	r.RequestModel = s.modelName
	r.Stream = s.request.Stream || req.Transport == accounting.WebSocket
	r.Engine = s.model.Profile.Name
	u.core.notify(func(o Observer) { o.Started(r) })
}

func (s *Session) readHeaders(req *Request) {
	r := s.record
	h := req.Header
	if req.Transport != accounting.WebSocket { // whose turns would all have the handshake's id
		r.ID = shortText(h.Get("x-request-id"))
	}
	if r.ID == "" {
		var id [8]byte
		binary.BigEndian.PutUint64(id[:], rand.Uint64()) // it tells records apart, and guards nothing
		r.ID = hex.EncodeToString(id[:])
		s.ownID = true
	}
	parent := h.Get("traceparent")
	r.TraceID = traceIDOf(parent)
	if r.TraceID != "" {
		r.TraceParent = shortText(parent)
		r.TraceState = shortText(h.Get("tracestate"))
	}
	for _, l := range s.upstream.core.labels {
		value := h.Get(l.header)
		if len(value) == 0 {
			continue
		}
		if r.Labels == nil {
			r.Labels = map[string]string{}
		}
		r.Labels[l.name] = shortText(value)
	}
}

// traceIDOf reads a W3C traceparent: version, trace id, parent id and flags. It returns "" if that is not valid.
func traceIDOf(parent []byte) string {
	const idStart, idEnd, shortest = 3, 35, 55
	if len(parent) < shortest || parent[idStart-1] != '-' || parent[idEnd] != '-' {
		return ""
	}
	id := string(parent[idStart:idEnd])
	if strings.Trim(id, "0123456789abcdef") != "" || strings.Trim(id, "0") == "" {
		return ""
	}
	return id
}

func (s *Session) readBody(req *Request) {
	defer s.recoverAsNote()
	if req.Held != HeldBroken && req.Held != HeldTooLarge {
		s.record.RequestBytes = len(req.Body)
	}
	switch {
	case req.Held == HeldBroken:
	case req.Resumed:
		s.record.AddNote(note.Resumed)
		s.resumed = true
		s.request.Stream = true
	case codingOf(req.Header) != identityCoding:
		s.record.AddNote(note.BodyCompressed)
		s.planDecoding(req)
	case req.Held == HeldTooLarge:
		s.record.AddNote(note.BodyTooLarge)
		s.readForm(req) // its fields may stand before the file
	case s.readForm(req):
	default:
		var isJSON bool
		s.request, isJSON = force.ReadRequest(req.API, req.Body)
		if isJSON {
			s.planReading(req, identityCoding)
		} else {
			s.record.AddNote(note.BodyNotJSON)
		}
		s.modelName = unquotedText(s.request.Model(req.Body))
	}
	if req.warmUp {
		s.record.AddNote(note.WarmUp)
	}
}

// readForm reports whether the body is a form, as it may be for some APIs.
func (s *Session) readForm(req *Request) bool {
	if !req.API.Traits().TakesForm {
		return false
	}
	f, isForm := parseForm(string(req.Header.Get("content-type")), req.Body)
	s.modelName = shortText(f.model)
	s.request.Stream = f.stream
	return isForm
}

// readPath is for the APIs whose paths name the model, or ask for a stream.
func (s *Session) readPath() {
	model, stream := sseparse.ReadPath(s.path)
	if model != "" {
		s.modelName = shortText([]byte(model))
	}
	s.request.Stream = s.request.Stream || stream
}

// setLevel decides what the next attempt adds.
func (s *Session) setLevel(level engines.Level) {
	s.level = level
	s.added = s.request.Additions(&s.model.Profile.Forcing, level, s.path) &^ s.request.Unasked(&s.model)
	s.record.Forced = s.added.Level().String()
}

// Body appends to pieces what to send as the request's body. The pieces share body's memory.
func (s *Session) Body(pieces [][]byte, body []byte) [][]byte {
	if s.added == 0 {
		return append(pieces, body)
	}
	return s.request.Splice(pieces, body, s.added)
}

// Sent starts an attempt's clock. Call it just before the request is written.
func (s *Session) Sent(at time.Time) {
	s.sentAt = at
	s.wire = wireTimes{}
}
