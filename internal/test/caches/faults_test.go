package caches_test

import (
	"fmt"
	"slices"
	"time"
)

// fault is a way in which a conversation loses its cache.
type fault struct {
	name string
	fits func(*rules) bool // nil for all
	// plant is called before a turn, and returns the right cause, with the part that it has changed.
	plant  func(*run, *client) string
	always bool // it is planted in every turn, and not once
}

func faults() []fault {
	needsMarkers := func(r *rules) bool { return r.needsMarkers }
	return []fault{
		{name: "clock", always: true, plant: func(_ *run, c *client) string {
			c.real.clock++
			return "changed system"
		}},
		{name: "reordered tools", plant: func(_ *run, c *client) string {
			c.real.toolOrder++
			return "changed tools"
		}},
		{name: "edited message", plant: editMessage},
		{name: "setting", fits: func(r *rules) bool { return r.setting != "" }, plant: func(_ *run, c *client) string {
			c.real.setting = 1 + c.rng.IntN(1e6)
			return "changed settings"
		}},
		{name: "move", fits: (*rules).hasPeers, plant: func(_ *run, c *client) string {
			c.real.upstream = 1 - c.real.upstream
			return "moved"
		}},
		{name: "eviction", plant: evict},
		{name: "no marker", always: true, fits: needsMarkers, plant: func(_ *run, c *client) string {
			c.real.marksSystem, c.real.marksEnd = false, false
			return "not_requested"
		}},
		{name: "marker on the system prompt only", always: true, fits: needsMarkers, plant: func(_ *run, c *client) string {
			c.real.marksSystem, c.real.marksEnd = true, false
			return "not_requested"
		}},
		{name: "long pause", fits: func(r *rules) bool { return r.lifetime > 0 && !r.unloads }, plant: func(g *run, c *client) string {
			lifetime := max(g.rules.lifetime, c.real.lifetime)
			c.at = c.at.Add(lifetime + time.Duration(c.rng.Int64N(int64(3*lifetime))))
			return "expired"
		}},
	}
}

// editMessage spares the last message of the turn before, since a change there is a branch.
func editMessage(g *run, c *client) string {
	old := len(c.real.messages) - 3
	if old <= 0 {
		return ""
	}
	i := c.rng.IntN(old)
	c.real.messages = slices.Clone(c.real.messages)
	c.real.messages[i].id += " edited"
	c.real.messages[i].text += " edited"
	if g.api == "chat" || g.api == "ollama" {
		i++ // the system prompt is in the list
	}
	return fmt.Sprintf("changed messages[%d]", i)
}

func evict(g *run, c *client) string {
	keep := 0
	if g.rules.paged && c.rng.IntN(2) == 0 {
		shared := c.real.app.system.tokens + c.real.app.toolTokens + 12
		keep = shared + c.rng.IntN(c.promptTokens-shared)
	}
	for _, s := range g.servers {
		s.evict(c.real.conversation, keep)
	}
	return "not_reused"
}
