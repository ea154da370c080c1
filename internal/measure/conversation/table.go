// Package conversation finds which earlier request each request continues, and why the engine's cache missed.
//
// It keeps keyed hashes of a prompt's parts, and never the text. search.go finds a turn's parent.
//
// A miss is called only where a healthy cache of that kind would have done better. The kind, from package engines,
// starts with the most that such a cache may lose. Each hit then shows that it loses less: the counts give away its
// step, its smallest prefix, its lifetime, and whether it must be asked (cache.go). A fault only ever makes a hit
// worse, so faults cannot teach that they are healthy. A turn that lost more than is left is a miss, and miss.go
// names its cause.
package conversation

import (
	"cmp"
	"container/list"
	"encoding/binary"
	"encoding/hex"
	"hash/maphash"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/engines"
	"github.com/tokwire/tokwire/sseparse"
)

// These bound what a Table keeps.
const (
	// keptTurns is how many of a conversation's latest turns can be continued.
	keptTurns = 16
	// detailedTurns is how many of those keep their messages, so that a request with a changed history finds them too.
	detailedTurns = 4

	// bytesPerConversation is the memory that conversations may take on average. Long ones leave room for fewer.
	bytesPerConversation = 8 << 10
	leastBytes           = 16 << 20
	// What each thing takes, with its share of the index.
	conversationBytes = 200
	turnBytes         = 560
	entryBytes        = 70
	messageBytes      = 8
	settingBytes      = 24
)

// Table holds the recent conversations of all upstreams. It is safe for concurrent use.
type Table struct {
	seed                       seed
	fleetKey                   []byte // nil unless it writes fingerprints
	maxConversations, maxBytes int
	settings                   []string // the names of those that any cache depends on, sorted
	// A full table forgets a turn for each that it adds. Reusing them spares the collector most of a request's work.
	spareTurns, sparePrompts sync.Pool

	mu    sync.Mutex
	index index
	// Conversations of one turn are kept apart, so that a flood of single requests cannot push out the longer ones.
	// Each list has the most recent at its front.
	single, longer list.List
	bytes          int
	openings       openings
	caches         caches
}

// conversation is a tree of turns.
type conversation struct {
	id    string
	turns []*turn // the oldest first
	place *list.Element
	list  *list.List // the one that place is in
	// harmless is the parts that have changed before without costing the cache, as the engine leaves them out.
	harmless setup
}

// turn is a finished request.
type turn struct {
	conversation *conversation
	number       int
	prompt       Prompt // an older turn's has no messages
	length       int    // how many messages it had
	exact, words hash   // of all of them
	model        hash
	entries      []entry
	looseEntries []entry // they find it after a change of its history; an older turn has none

	upstream   engine
	api        string
	began, end time.Time
	call       hash // the id of the first tool call in its answer
	counts
	failed    bool
	continued bool
}

// engine has one cache, as far as a record tells.
type engine struct{ upstream, backend string }

func engineOf(r *accounting.Record) engine { return engine{r.Upstream, r.Backend} }

// NewTable returns a table that keeps at most so many conversations.
func NewTable(maxConversations int) *Table {
	t := &Table{seed: seed{random: maphash.MakeSeed()}, maxConversations: maxConversations, index: index{}, caches: caches{}}
	t.settings = engines.CacheSettings()
	t.spareTurns.New = func() any { return new(turn) }
	t.sparePrompts.New = func() any { return new(Prompt) }
	t.maxBytes = max(leastBytes, min(maxConversations, 1<<17)*bytesPerConversation)
	return t
}

// Read hashes a request's body. It returns nil if that has no history. It takes no lock.
func (t *Table) Read(body []byte) *Prompt {
	p, _ := t.sparePrompts.Get().(*Prompt)
	if !p.read(t.seed, t.settings, body) {
		return nil
	}
	return p
}

// Successor returns the prompt of a turn that a server starts by itself, after a response that had this setup.
func (t *Table) Successor(setup Prompt, responseID string) *Prompt {
	setup.previousResponse = t.seed.text(responseID)
	return &setup
}

// Request is a finished request.
type Request struct {
	Prompt  *Prompt // Follow uses it up
	Session Session
	// Began is when the client's first byte came, and End when the response's last did.
	Began, End time.Time
	// Cache is the kind of the upstream's cache. It is needed only if the prompt MayContinue.
	Cache *engines.Cache
	// Answer is what the response showed beyond its record.
	Answer sseparse.Answer
}

// Follow finds the turn that a request continues, and writes the conversation's fields into its finished record.
func (t *Table) Follow(req *Request, r *accounting.Record) {
	next := t.newTurn(req, r)
	var search search
	search.start(next, req)
	r.Fingerprints = t.fingerprints(&search)
	var response hash
	namesParents := r.API == string(sseparse.Responses) || r.API == string(sseparse.Messages) || r.API == string(sseparse.Interactions)
	if namesParents && r.ResponseID != "" {
		response = t.seed.text(r.ResponseID)
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	cache := t.caches.of(r)
	novel, knowsSetup := t.openings.add(next)
	if knowsSetup {
		r.SetupShare = next.prompt.setupShare()
	}
	parent, home := search.find(t.index)
	if parent == nil {
		r.Changed = novel
		cache.addOpening(next)
	} else {
		t.continueFrom(parent, next, r)
		cache.judge(req.Cache, parent, next, r)
	}
	if search.followsUnseenTurn(t.index) {
		markContinued(r)
	}
	cache.noteRequest(next, r)
	if home == nil {
		home = t.newConversation()
	}
	t.add(home, next, &search, response)
	r.Conversation = home.id
	r.Turn = next.number
	t.evict()
}

func (t *Table) newTurn(req *Request, r *accounting.Record) *turn {
	next, _ := t.spareTurns.Get().(*turn)
	next.number = 1
	next.prompt = *req.Prompt
	next.length = len(req.Prompt.messages)
	next.model = t.seed.text(r.RequestModel)
	next.upstream = engineOf(r)
	next.api = r.API
	next.began = req.Began
	next.end = req.End
	next.call = hashCallID(t.seed, req.Answer.CallID)
	next.failed = r.Outcome != accounting.OK && r.TTFTMs == nil
	next.counts = countsOf(req, r)
	*req.Prompt = Prompt{}
	t.sparePrompts.Put(req.Prompt)
	return next
}

func (t *Table) continueFrom(parent, next *turn, r *accounting.Record) {
	next.number = parent.number + 1
	if !next.failed && !parent.continued {
		parent.continued = true
		t.index.moveToBack(parent.entries)
		t.index.moveToBack(parent.looseEntries)
	}
	// A client that does not wait for the usage or the last byte seems to have started early.
	if idle := next.began.Sub(parent.end); idle > -endSlack {
		r.IdleMs = new(float64(max(idle, 0).Microseconds()) / 1000)
	}
	// A system prompt that came as a message is part of the history that the server keeps.
	if p := &next.prompt; p.isPartial() && p.instructions == parent.prompt.instructions {
		p.system = parent.prompt.system
		p.systemBody = parent.prompt.systemBody
	}
	if p := &next.prompt; p.inheritsSetup {
		if p.system == 0 {
			p.system = parent.prompt.system
			p.systemBody = parent.prompt.systemBody
		}
		p.tools = cmp.Or(p.tools, parent.prompt.tools)
	}
}

func (t *Table) newConversation() *conversation {
	var id [8]byte
	binary.BigEndian.PutUint64(id[:], rand.Uint64())
	t.bytes += conversationBytes
	return &conversation{id: hex.EncodeToString(id[:])}
}

// add makes a turn the latest of its conversation, and that the most recent one.
func (t *Table) add(c *conversation, next *turn, search *search, response hash) {
	next.conversation = c
	var room [maxKeys]hash
	next.entries = t.index.add(next, search.keys(room[:0], response), next.entries)
	next.looseEntries = t.index.add(next, search.looseKeys(room[:0], &next.prompt.input, search.stem), next.looseEntries)
	t.bytes += next.size()
	c.turns = append(c.turns, next)

	if i := len(c.turns) - 1 - detailedTurns; i >= 0 {
		t.summarise(c.turns[i])
	}
	if len(c.turns) > keptTurns {
		t.forget(c.turns[0])
		c.turns[0] = nil
		c.turns = c.turns[1:]
	}

	if c.list == &t.longer {
		t.longer.MoveToFront(c.place)
		return
	}
	if c.list != nil {
		c.list.Remove(c.place)
	}
	c.list = &t.single
	if len(c.turns) > 1 {
		c.list = &t.longer
	}
	c.place = c.list.PushFront(c)
}

func (t *turn) size() int {
	promptBytes := messageBytes*cap(t.prompt.messages) + settingBytes*cap(t.prompt.asks.settings)
	return turnBytes + entryBytes*(len(t.entries)+len(t.looseEntries)) + promptBytes
}

// summarise lets go of a turn's messages. A request that repeats all of them still finds it.
func (t *Table) summarise(old *turn) {
	t.bytes -= old.size()
	t.index.remove(old.looseEntries)
	old.looseEntries = nil
	old.prompt.messages = nil
	t.bytes += old.size()
}

func (t *Table) forget(old *turn) {
	t.bytes -= old.size()
	t.index.remove(old.entries)
	t.index.remove(old.looseEntries)
	clear(old.entries) // or they would keep other turns from being collected
	clear(old.looseEntries)
	*old = turn{entries: old.entries[:0], looseEntries: old.looseEntries[:0]}
	t.spareTurns.Put(old)
}

// evict forgets the conversations that have waited longest. Those of one turn keep at least a quarter of the places.
func (t *Table) evict() {
	for {
		count := t.single.Len() + t.longer.Len()
		isFull := count > t.maxConversations || t.bytes > t.maxBytes
		if !isFull || count == 1 {
			return
		}
		from := &t.longer
		if t.single.Len() > max(count/4, 1) || t.longer.Len() == 0 {
			from = &t.single
		}
		c, _ := from.Remove(from.Back()).(*conversation)
		for _, old := range c.turns {
			t.forget(old)
		}
		t.bytes -= conversationBytes
	}
}
