package caches_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/engines"
	"github.com/tokwire/tokwire/internal/measure"
	"github.com/tokwire/tokwire/sseparse"
)

// sight is how much a proxy is shown of whose cache it is.
type sight string

const (
	direct  sight = "direct"       // the provider's host name, or the engine's own name
	gateway sight = "no host name" // only the model's name, and half of the time the API is translated to chat
	alias   sight = "no name"      // not even that
)

// trouble is what is planted in a run.
type trouble int

const (
	none       trouble = iota
	inClients          // two of three conversations have a fault, and Ollama unloads its model and cuts prompts
	roundRobin         // several caches take turns behind one address
)

// run is a new proxy in front of one kind of cache.
type run struct {
	rng        *rand.Rand
	rules      *rules
	trouble    trouble
	api, model string
	namesTools bool // not every gateway says that a provider has run a tool

	upstreams []*measure.Upstream
	servers   []*server
	shadow    *server // it gets the conversations without their faults
	requests  int
	record    *accounting.Record
	unloaded  map[*client]bool
}

// outcome is one turn.
type outcome struct {
	seen        sight
	fault, want string // the fault that was planted in it, and the right cause with its part
	cost        int    // the tokens that it would have hit without any fault, less those that it did
	counts      string // the prompt, cached and output tokens of its last turns
	record      *accounting.Record
}

func (o *outcome) String() string {
	r := o.record
	return fmt.Sprintf("%q cost %d, want %q, got %q; turn %d on %s had %s", o.fault, o.cost, o.want, o.got(), r.Turn, r.API, o.counts)
}

func (o *outcome) got() string {
	if o.record.CacheMiss == accounting.MissChanged {
		return "changed " + o.record.Changed
	}
	return o.record.CacheMiss
}

func newRun(rng *rand.Rand, r *rules, seen sight, planted trouble) *run {
	g := &run{rng: rng, rules: r, trouble: planted, api: r.api, model: r.model, unloaded: map[*client]bool{}}
	host := r.host
	if seen != direct {
		host = "gateway"
		g.namesTools = rng.IntN(2) == 0
		g.api = pick(rng, "chat", r.api)
		g.model = pick(rng, "", "provider/") + r.model
	}
	if seen == alias {
		g.model = "default"
	}
	if strings.HasPrefix(g.model, "provider/") && (g.api == "converse" || g.api == "gemini") {
		g.model = r.model // it stands in the path
	}
	core, err := measure.New(measure.Config{Observers: []measure.Observer{measure.OnEnd(func(r *accounting.Record) { g.record = r })}})
	if err != nil {
		panic(err)
	}
	for i := range 2 {
		upstream := core.NewUpstream(fmt.Sprint(host, i), host+":443", host)
		if seen == direct && r.engine != "" {
			upstream.Learn(engines.Probed{Engine: engines.Named(r.engine)})
		}
		g.upstreams = append(g.upstreams, upstream)
	}
	for range 2 + rng.IntN(3) {
		g.servers = append(g.servers, newServer(r))
	}
	lasting := *r
	lasting.lifetime = 1000 * time.Hour
	g.shadow = newServer(&lasting)
	return g
}

// play runs so many conversations of three applications, interleaved by their clocks.
func (g *run) play(conversations int) (all []outcome) {
	apps := []*application{newApplication(g.rng, g.rules, "a"), newApplication(g.rng, g.rules, "b"), newApplication(g.rng, g.rules, "c")}
	fitting := slices.DeleteFunc(faults(), func(f fault) bool { return f.fits != nil && !f.fits(g.rules) })
	var open []*client
	at := time.Unix(1e9, 0)
	for i := range conversations {
		at = at.Add(time.Duration(g.rng.IntN(120_000)) * time.Millisecond)
		c := newClient(g.rng, g.rules, fmt.Sprint(i), pick(g.rng, apps...), at)
		if g.trouble == inClients && g.rng.IntN(3) > 0 {
			c.fault = &fitting[g.rng.IntN(len(fitting))]
		}
		open = append(open, c)
	}
	next := map[*client]outcome{}
	for _, c := range open {
		next[c] = g.plant(c)
	}
	for len(open) > 0 {
		g.maybePause(open)
		c := slices.MinFunc(open, func(a, b *client) int { return a.at.Compare(b.at) })
		all = append(all, g.takeTurn(c, next[c]))
		if c.turn > c.turns {
			open = slices.DeleteFunc(open, func(other *client) bool { return other == c })
		} else {
			next[c] = g.plant(c)
		}
	}
	return all
}

func (g *run) plant(c *client) outcome {
	if c.fault == nil || !c.fault.always && c.turn != c.faultTurn {
		return outcome{}
	}
	return outcome{fault: c.fault.name, want: c.fault.plant(g, c)}
}

// maybePause has all users of an engine that unloads its model take a break together.
func (g *run) maybePause(open []*client) {
	if g.trouble != inClients || !g.rules.unloads || g.rng.IntN(100) > 0 {
		return
	}
	for _, c := range open {
		c.at = c.at.Add(2 * g.rules.lifetime)
		g.unloaded[c] = c.turn > 1
	}
}

func (g *run) takeTurn(c *client, o outcome) outcome {
	g.requests++
	reply := c.newReply()
	server, context := g.servers[c.real.upstream], 0
	switch g.trouble {
	case roundRobin:
		c.real.upstream = 0
		server = g.servers[g.requests%len(g.servers)]
		o = outcome{fault: "round robin", want: "moved"}
	case inClients:
		context = g.rules.context
	case none:
	}
	prompt, dropped := g.rules.fit(c.real, context)
	u := usage{prompt: length(prompt), output: reply.tokens + reply.reasoning}
	var loaded bool
	u.cached, loaded = server.serve(&c.real, prompt, reply, c.at)
	u.load = time.Duration(between(g.rng, 60, 120)) * time.Millisecond
	if loaded {
		u.load += time.Duration(between(g.rng, 500, 20000)) * time.Millisecond
	}
	if c.mayAskForTools && g.rng.IntN(4) == 0 {
		u.toolTokens = between(g.rng, 100, 20000)
	}
	healthyCached, _ := g.shadow.serve(&c.healthy, g.rules.render(&c.healthy), reply, c.at)
	if c.turn > 1 {
		o.cost = min(healthyCached, c.promptTokens, u.prompt) - u.cached
	}
	switch {
	case o.want != "" && (dropped > c.droppedBefore || g.unloaded[c]):
		o.fault = twoFaults
	case dropped > c.droppedBefore:
		o.fault, o.want = "outgrown context", "cut"
	case g.unloaded[c]:
		o.fault, o.want = "unloaded model", "expired"
	}
	o.record = g.send(c, u)
	c.counts = append(c.counts, fmt.Sprintf("%d/%d+%d%s", u.prompt, u.cached, u.output, when(u.toolTokens > 0, " and a tool")))
	o.counts = strings.Join(c.counts[max(len(c.counts)-4, 0):], ", ")
	delete(g.unloaded, c)
	c.promptTokens, c.droppedBefore = u.prompt, dropped
	c.goOn(reply, g.rules.lifetime)
	return o
}

// twoFaults marks a turn that has more than one right cause.
const twoFaults = "two at once"

func (g *run) send(c *client, u usage) *accounting.Record {
	path := pathOf(g.api, g.model)
	var s measure.Session
	s.Open(g.upstreams[c.real.upstream], &measure.Request{
		Began: c.at, API: sseparse.APIOf(path), Path: path, Header: measure.HeaderMap{}, Body: []byte(g.body(&c.real)),
	})
	s.Sent(c.at)
	end := c.at.Add(time.Second)
	s.Received(measure.Stamp{At: end, Kernel: true})
	contentType, body := g.response(u, c.real.marksSystem || c.real.marksEnd)
	s.Head(&measure.Response{Status: 200, Length: int64(len(body)), Header: measure.HeaderMap{"Content-Type": {contentType}}})
	var scratch measure.Scratch
	if err := s.Data(&scratch, []byte(body)); err != nil {
		panic(err)
	}
	s.End(&scratch, true)
	s.Close(end, measure.Ending{})
	return g.record
}
