package caches_test

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

type message struct {
	id, role  string // user, assistant or tool
	text      string
	tokens    int
	reasoning int    // in tokens
	call      string // the id of the call that it makes or answers
}

// application is what the users of one program have in common.
type application struct {
	name       string
	system     message
	toolTokens int
	isAgent    bool // most answers call a tool
	reasons    bool
	turnTokens int // about the most that one message has
}

// request is one turn of a conversation.
type request struct {
	conversation              string
	app                       *application
	messages                  []message
	clock, toolOrder, setting int
	header                    int // if not 0, it is in a first line of the system prompt
	marksSystem, marksEnd     bool
	lifetime                  time.Duration // that it asks for, or 0
	upstream                  int
}

// between draws a size whose order of magnitude is even.
func between(rng *rand.Rand, least, most int) int {
	return int(float64(least) * math.Pow(float64(most)/float64(least), rng.Float64()))
}

// newMessage gives texts different densities, as prose, code and numbers have. They are short, to be quick.
func newMessage(rng *rand.Rand, role string, tokens int) message {
	id := fmt.Sprintf("%016x", rng.Uint64())
	bytes := int(float64(tokens) * (0.7 + 0.6*rng.Float64()))
	return message{id: id, role: role, tokens: tokens, text: id + strings.Repeat(".", max(bytes-2*len(id), 0)) + id}
}

// newApplication leaves room for a history in a short context.
func newApplication(rng *rand.Rand, r *rules, name string) *application {
	size := cmp.Or(r.context/3, 12000)
	return &application{
		name: name, system: newMessage(rng, "system", between(rng, 60, size)), toolTokens: between(rng, 50, size/6),
		isAgent: rng.IntN(2) == 0, reasons: rng.IntN(2) == 0, turnTokens: between(rng, 300, size/2),
	}
}

// client holds a conversation. Beside it goes the same conversation without its fault, which shows what that costs.
type client struct {
	rng            *rand.Rand
	real, healthy  request
	turn, turns    int // the next, and how many there are
	at             time.Time
	fault          *fault
	faultTurn      int
	promptTokens   int // of the turn before
	droppedBefore  int // messages that the engine left out of it
	mayAskForTools bool
	counts         []string
}

func newClient(rng *rand.Rand, r *rules, name string, app *application, at time.Time) *client {
	c := &client{rng: rng, turn: 1, turns: 4 + rng.IntN(14), at: at, mayAskForTools: r.runsTools && rng.IntN(4) == 0}
	c.faultTurn = 2 + rng.IntN(c.turns-1)
	c.real = request{conversation: name, app: app, marksEnd: r.needsMarkers, marksSystem: r.needsMarkers && rng.IntN(3) > 0}
	if r.api == "messages" && rng.IntN(4) == 0 {
		c.real.lifetime = time.Hour
	}
	if r.skipsHeader && rng.IntN(4) == 0 {
		c.real.header = 1
	}
	if r.hasPeers() {
		c.real.upstream = rng.IntN(2)
	}
	c.healthy = c.real
	c.add(c.newInput("user"))
	return c
}

func (c *client) add(m message) {
	c.real.messages = append(slices.Clip(c.real.messages), m)
	c.healthy.messages = append(slices.Clip(c.healthy.messages), m)
}

func (c *client) newInput(role string) message {
	return newMessage(c.rng, role, between(c.rng, 20, c.real.app.turnTokens))
}

func (c *client) newReply() message {
	app := c.real.app
	reply := newMessage(c.rng, "assistant", between(c.rng, 20, 600))
	if app.reasons {
		reply.reasoning = between(c.rng, 20, 800)
	}
	if app.isAgent && c.rng.IntN(5) > 0 {
		reply.call = "call_" + reply.id
	}
	return reply
}

// goOn adds a reply and what follows it, and waits for less than the prefix is kept.
func (c *client) goOn(reply message, lifetime time.Duration) {
	input := c.newInput("user")
	if reply.call != "" {
		input.role = "tool"
		input.call = reply.call
	}
	c.add(reply)
	c.add(input)
	c.turn++
	if c.real.header > 0 {
		c.real.header++
	}
	if lifetime == 0 {
		lifetime = time.Hour
	}
	longest := max(lifetime, c.real.lifetime) - 10*time.Second
	c.at = c.at.Add(time.Duration(between(c.rng, 2, int(longest.Seconds()))) * time.Second)
}
