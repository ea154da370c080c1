package plan

import (
	"container/list"
	"slices"

	"github.com/tokwire/tokwire/internal/analysis/traffic"
)

// piece is a stretch of text that is never shared in part. The pieces form a tree, and a request is a path in it.
type piece struct {
	before     int // traffic.None at the start of a prompt
	start, end int // positions in the prompt and its answer
}

// cutIntoPieces returns the pieces, and the last of each request.
func cutIntoPieces(requests []traffic.Request) (pieces []piece, last []int) {
	sources := make([]int, len(requests)) // the request that first had the end of what each one repeats
	cuts := make([][]int, len(requests))
	for i, r := range requests {
		source := r.From
		for source != traffic.None && r.Kept <= requests[source].Kept {
			source = sources[source]
		}
		sources[i] = source
		if source != traffic.None {
			cuts[source] = append(cuts[source], r.Kept)
		}
	}
	last = make([]int, len(requests))
	for i, r := range requests {
		next := piece{before: traffic.None}
		if source := sources[i]; source != traffic.None {
			place, _ := slices.BinarySearch(cuts[source], r.Kept)
			next = piece{before: last[source] - (len(cuts[source]) - 1 - place), start: r.Kept}
		}
		cuts[i] = append(cuts[i], r.Prompt+r.Output)
		slices.Sort(cuts[i])
		cuts[i] = slices.Compact(cuts[i])
		for _, next.end = range cuts[i] {
			pieces = append(pieces, next)
			next = piece{before: len(pieces) - 1, start: next.end}
		}
		last[i] = len(pieces) - 1
	}
	return pieces, last
}

// cache is an engine's KV cache. What no running request uses stays in it, until it is the oldest and room is needed.
type cache struct {
	pieces       []piece
	entries      []*entry  // by piece. All the replicas of a play share this, and their entries of one piece are a chain.
	unused       list.List // of entries, the oldest first; empty unless it evicts
	evicts       bool
	blockTokens  int
	pinned, idle int // the tokens that are in use, and the others
}

// entry is the beginning of a piece.
type entry struct {
	piece, tokens, users int
	place                *list.Element
	owner                *cache
	next                 *entry
}

// find is nil if the piece has never been in the cache.
func (c *cache) find(piece int) *entry {
	e := c.entries[piece]
	for e != nil && e.owner != c {
		e = e.next
	}
	return e
}

// look says how many of the first tokens of a path are there, and how many more must be pinned to use them all.
func (c *cache) look(last, tokens int) (hit, needed int) {
	hit = tokens
	for i := last; i != traffic.None; i = c.pieces[i].before {
		p, e := c.pieces[i], c.find(i)
		wanted, has := max(min(p.end, tokens)-p.start, 0), 0
		needed += wanted
		if e != nil {
			has = e.tokens
		}
		if e != nil && e.users > 0 {
			needed -= min(has, wanted)
		}
		if has < wanted {
			hit = p.start + has
		}
	}
	return hit, needed
}

// pin puts the first tokens of a path in the cache, and keeps them there.
func (c *cache) pin(last, tokens int) {
	for i := last; i != traffic.None; i = c.pieces[i].before {
		e := c.find(i)
		if e == nil {
			e = &entry{piece: i, owner: c, next: c.entries[i]}
			c.entries[i] = e
		}
		if e.place != nil {
			c.unused.Remove(e.place)
			e.place = nil
		}
		if e.users == 0 {
			c.idle -= e.tokens
			c.pinned += e.tokens
		}
		e.users++
		c.grow(e, tokens)
	}
}

// extend pins more of a path that is pinned.
func (c *cache) extend(last, tokens int) {
	for i := last; i != traffic.None; i = c.pieces[i].before {
		c.grow(c.find(i), tokens)
	}
}

func (c *cache) grow(e *entry, tokens int) {
	p := c.pieces[e.piece]
	more := max(min(p.end, tokens)-p.start-e.tokens, 0)
	e.tokens += more
	c.pinned += more
}

// release undoes pin, for a path of which so many tokens have been computed by now. Its end will be evicted first.
func (c *cache) release(last, tokens int) {
	for i := last; i != traffic.None; i = c.pieces[i].before {
		e := c.find(i)
		c.grow(e, tokens)
		e.users--
		if e.users == 0 {
			c.pinned -= e.tokens
			c.idle += e.tokens
		}
		if e.users == 0 && c.evicts {
			e.place = c.unused.PushBack(e)
		}
	}
}

// evict leaves no more than so many tokens that are not in use.
func (c *cache) evict(room int) {
	for c.evicts && c.idle > max(room, 0) {
		e := c.unused.Front().Value.(*entry)
		gone := min(e.tokens, c.idle-max(room, 0))
		e.tokens -= gone
		c.idle -= gone
		if e.tokens == 0 {
			c.unused.Remove(e.place)
			e.place = nil
		}
	}
}
