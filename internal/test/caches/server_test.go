package caches_test

import (
	"fmt"
	"hash/maphash"
	"slices"
	"time"
)

// piece is a stretch of a prompt as the model reads it. Equal ids stand for equal tokens.
type piece struct {
	id     string
	tokens int
	marked bool
}

func length(pieces []piece) (tokens int) {
	for _, p := range pieces {
		tokens += p.tokens
	}
	return tokens
}

// render plays a chat template. It drops the reasoning before the user's last words, and ends with the opening of a
// reply, which it writes differently once the reply is there.
func (r *rules) render(q *request) []piece {
	pieces := []piece{
		{id: "start", tokens: 4},
		{id: fmt.Sprint("setting ", q.setting)},
		{id: fmt.Sprint(q.app.name, " tools ", q.toolOrder), tokens: q.app.toolTokens},
		{id: q.app.name, tokens: q.app.system.tokens},
		{id: fmt.Sprint("clock ", q.clock), tokens: 8, marked: q.marksSystem},
	}
	lastUser := 0
	for i, m := range q.messages {
		if m.role == "user" {
			lastUser = i
		}
	}
	for i, m := range q.messages {
		if i > lastUser && m.reasoning > 0 {
			pieces = append(pieces, piece{id: m.id + " reasoning", tokens: m.reasoning})
		}
		pieces = append(pieces, piece{id: m.id, tokens: m.tokens, marked: q.marksEnd && i == len(q.messages)-1})
	}
	return append(pieces, piece{id: "opening of a reply", tokens: 3})
}

// fit drops the oldest messages until the prompt fits the context, and reports how many that took.
func (r *rules) fit(q request, context int) (prompt []piece, dropped int) {
	for prompt = r.render(&q); context > 0 && length(prompt) > context && len(q.messages) > 1; prompt = r.render(&q) {
		q.messages = q.messages[1:]
		dropped++
	}
	return prompt, dropped
}

// server is one cache.
type server struct {
	*rules
	seed     maphash.Seed
	prefixes map[uint64]prefix
	lastUse  time.Time
}

// prefix is a kept prompt, up to the end of one of its pieces.
type prefix struct {
	owner       string // the conversation, or "" if it may be shared
	end, usable int    // an eviction leaves less than all
	expires     time.Time
}

func newServer(r *rules) *server {
	return &server{rules: r, seed: maphash.MakeSeed(), prefixes: map[uint64]prefix{}}
}

// keys returns one for each prefix of the pieces.
func (s *server) keys(pieces []piece) (keys []uint64) {
	var h maphash.Hash
	h.SetSeed(s.seed)
	for _, p := range pieces {
		h.WriteString(p.id + "\n")
		keys = append(keys, h.Sum64())
	}
	return keys
}

// serve returns a prompt's cached tokens, and whether the model had to be loaded.
func (s *server) serve(q *request, prompt []piece, reply message, now time.Time) (cached int, loaded bool) {
	loaded = s.unloads && now.Sub(s.lastUse) > s.lifetime
	if loaded {
		clear(s.prefixes)
	}
	s.lastUse = now
	if s.needsMarkers && !q.marksSystem && !q.marksEnd {
		return 0, loaded
	}
	shared := 0
	for _, key := range s.keys(prompt) {
		if p, ok := s.prefixes[key]; ok && (p.expires.IsZero() || now.Before(p.expires)) {
			shared = max(shared, p.usable)
		}
	}
	s.keep(q, prompt, reply, now)
	return s.count(min(shared, length(prompt)-1)), loaded
}

func (s *server) keep(q *request, prompt []piece, reply message, now time.Time) {
	const firstMessage = 5
	pieces := slices.Clone(prompt[:len(prompt)-1])
	lastOfPrompt := len(pieces) - 1
	if s.keepsAnswer && reply.reasoning > 0 {
		pieces = append(pieces, piece{id: reply.id + " reasoning", tokens: reply.reasoning})
	}
	if s.keepsAnswer {
		pieces = append(pieces, piece{id: reply.id, tokens: reply.tokens})
	}
	end := 0
	for i, key := range s.keys(pieces) {
		end += pieces[i].tokens
		p := prefix{end: end, usable: end}
		if i >= firstMessage {
			p.owner = q.conversation
		}
		if s.lifetime > 0 && !s.unloads {
			p.expires = now.Add(max(s.lifetime, q.lifetime))
		}
		if s.keepsAnswer && i == len(pieces)-1 {
			p.usable-- // the last token was never read
		}
		old, known := s.prefixes[key]
		isAlive := known && now.Before(old.expires)
		if isAlive && old.expires.After(p.expires) {
			p.expires = old.expires
		}
		isBreakpoint := pieces[i].marked || !s.needsMarkers && (i == firstMessage-1 || i == lastOfPrompt || i == len(pieces)-1)
		if !s.atBreakpoints || isBreakpoint || isAlive {
			s.prefixes[key] = p
		}
	}
}

// evict forgets what only one conversation had, from its end down to so many tokens.
func (s *server) evict(conversation string, keep int) {
	for key, p := range s.prefixes {
		switch {
		case p.owner != conversation || p.end <= keep:
		case keep == 0:
			delete(s.prefixes, key)
		default:
			p.usable = keep
			s.prefixes[key] = p
		}
	}
}
