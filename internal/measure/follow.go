package measure

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/engines"
	"github.com/tokwire/tokwire/internal/measure/conversation"
	"github.com/tokwire/tokwire/internal/measure/force"
	"github.com/tokwire/tokwire/internal/note"
	"github.com/tokwire/tokwire/sseparse"
)

// Reading is the work on a request's body that can wait until the request has been sent: decompressing it, hashing
// its prompt, and finding its tags. Any goroutine may do it, so that it delays neither the request nor the response.
// A nil Reading has nothing to do.
type Reading struct {
	once sync.Once
	done atomic.Bool
	core *Core
	body []byte

	// These are for a compressed body.
	coding  coding
	api     sseparse.API
	model   string
	decoded bool

	hashes bool // the body may hold a history
	prompt *conversation.Prompt
	tags   map[string]string
	ending ending // the session's own, which the work does not touch
}

// Do does the work, or waits until another call has.
func (r *Reading) Do() {
	if r != nil {
		r.once.Do(r.read)
	}
}

// Quick reports whether Do takes a time that the size of the body bounds.
func (r *Reading) Quick() bool { return r == nil || r.coding == identityCoding }

// Done reports whether the body is no longer needed.
func (r *Reading) Done() bool { return r == nil || r.done.Load() }

func (r *Reading) read() {
	defer func() {
		if v := recover(); v != nil {
			r.core.reportPanic(v)
		}
		r.body = nil
		r.done.Store(true)
	}()
	if r.coding != identityCoding {
		allowance := r.core.NewAllowance()
		defer allowance.Hold(0)
		r.body, r.decoded = r.core.decompress(r.body, r.coding, allowance)
		if !r.decoded {
			return
		}
		request, isJSON := force.ReadRequest(r.api, r.body)
		if !isJSON {
			return
		}
		r.model = unquotedText(request.Model(r.body))
	}
	if r.hashes {
		r.prompt = r.core.conversations.Read(r.body)
	}
	if r.core.tagsBody() {
		r.tags = r.core.readBodyTags(r.body)
	}
}

// Reading returns the work that is left on the request's body. A transport should Do it once the request has been sent.
// It must keep the body until that is Done, or until Close has returned.
func (s *Session) Reading() *Reading { return s.reading }

// planDecoding is called for a compressed body.
func (s *Session) planDecoding(req *Request) {
	coding := codingOf(req.Header)
	if req.Held != HeldWhole || coding == otherCoding {
		s.record.AddNote(note.BodyUnread)
		return
	}
	s.planReading(req, coding)
}

// planReading is called only for a body that is compressed, or is a JSON object.
func (s *Session) planReading(req *Request, coding coding) {
	core := s.upstream.core
	hashes := core.conversations != nil && conversation.HasHistory(req.API) && !req.warmUp
	if hashes {
		s.agentSession = core.conversations.Session(req.Header)
	}
	if hashes || core.tagsBody() || coding != identityCoding {
		s.reading = &Reading{core: core, body: req.Body, hashes: hashes, coding: coding, api: req.API}
	}
}

// announceEnding is called before the client gets its last bytes.
func (s *Session) announceEnding() {
	if r := s.reading; r != nil && r.hashes && r.ending.at.IsZero() {
		r.ending.at = s.sentAt.Add(s.wire.at)
		r.core.endings.add(&r.ending)
	}
}

// awaitsEarlierTurn finishes the reading, and reports whether the turn before may have no place yet.
func (s *Session) awaitsEarlierTurn() bool {
	r := s.reading
	r.Do()
	if r == nil || r.prompt == nil || r.core.cfg.After == nil {
		return false
	}
	if s.record.Transport == accounting.WebSocket {
		return false // its turns end one after another, and a wait could only put them out of order
	}
	return r.prompt.MayContinue() && r.core.endings.find(s.began) != nil
}

// follow gives the finished record what the reading found, and its place in a conversation.
func (s *Session) follow(now time.Time) {
	if s.reading == nil {
		return
	}
	core := s.upstream.core
	defer core.endings.remove(&s.reading.ending)
	defer s.recoverAsNote()
	if s.reading.coding != identityCoding && !s.reading.decoded {
		s.record.AddNote(note.BodyUnread)
	}
	s.record.RequestModel = cmp.Or(s.record.RequestModel, s.reading.model)
	s.record.Model = cmp.Or(s.record.Model, s.reading.model)
	for name, value := range s.reading.tags {
		s.setTag(name, value)
	}
	if s.reading.prompt == nil {
		return
	}
	end := now
	if s.complete && s.wire.lastData > 0 {
		end = s.sentAt.Add(s.wire.lastData)
	}
	req := conversation.Request{
		Prompt:  s.reading.prompt,
		Session: s.agentSession,
		Began:   s.began,
		End:     end,
		Answer:  s.decoder.Answer(),
	}
	if req.Prompt.MayContinue() {
		req.Cache = engines.CacheOf(s.model.Profile, s.upstream.host, s.request.API, s.record.Model)
	}
	core.conversations.Follow(&req, s.record)
}
