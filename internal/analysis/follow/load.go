package follow

import (
	"cmp"
	"math"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis/model"
	"github.com/tokwire/tokwire/internal/analysis/why"
	"github.com/tokwire/tokwire/internal/history"
)

const (
	// loadPeriod is the time whose traffic a load is of. Under heavy traffic the window holds less.
	loadPeriod = 2 * time.Minute
	// leastCounted requests show what a usual one takes.
	leastCounted = 30
	// mostDoubt is how far apart the load may be with the largest batch that was seen, and with an endless one. The middle is given.
	mostDoubt = 0.25
	// mostUntold is the share of an upstream's requests that may have gone to engines with no usable model.
	mostUntold = 0.1
)

type engineKey struct{ replica, model string }

// capacity is what is known of how much an engine can carry. Its limits are kept after the requests that met them have gone.
type capacity struct {
	upstream    string
	model       *model.Model
	batch       int  // the largest that it has run
	isLimit     bool // it has no more slots than that
	cacheTokens int
}

func (f *Follower) keepModels(analysis *why.Analysis) {
	latest := map[engineKey]capacity{}
	for e, m := range analysis.Models() {
		key := engineKey{e.Name(), e.Model}
		c := f.capacities[key]
		if m.MostBatch > c.batch { // It may have been restarted with more room.
			c = capacity{batch: m.MostBatch}
		}
		if m.Slots > 0 {
			c.batch, c.isLimit = m.Slots, true
		}
		c.upstream, c.model, c.cacheTokens = e.Upstream, m, cmp.Or(m.CacheTokens, c.cacheTokens)
		latest[key] = c
	}
	f.capacities = latest
}

// demand is the work of some requests.
type demand struct {
	requests, read, made float64
	context              float64 // summed over the tokens that are made
	promptMs             float64
}

func (d *demand) add(r *accounting.Record, m *model.Model) {
	prompt, cached, made := *r.PromptTokens, m.CachedTokens(r), float64(*r.OutputTokens)
	d.requests++
	d.read += float64(prompt - cached)
	d.made += made
	d.context += made * (float64(prompt) + made/2)
	d.promptMs += m.PromptMs(cached, prompt)
}

// requestMs is the engine's time for the mean request, in steps as full as it allows. With no limit known, the time
// is for the largest batch that was seen, and leastMs for an endless one.
func (c *capacity) requestMs(d *demand) (ms, leastMs float64) {
	m, batch, context := c.model, float64(c.batch), d.context/d.made
	isLimit := c.isLimit
	if fit := float64(c.cacheTokens) / max(context-float64(m.PrefixTokens), 1); fit > 0 && (fit < batch || !isLimit) {
		batch, isLimit = max(fit, 1), true
	}
	var leastSteps float64
	if m.StepTokens > 0 {
		leastSteps = (d.read + d.made) / float64(m.StepTokens)
	}
	steps := max(d.made/batch, leastSteps)
	ms = steps*m.StepMs(int(math.Round(d.made/steps)), d.context/steps) + d.promptMs
	leastMs = ms
	if !isLimit {
		leastMs -= (steps - leastSteps) * m.FixedMs
	}
	return ms / d.requests, leastMs / d.requests
}

func (c *capacity) isUsable() bool {
	m := c.model
	return m != nil && m.Shared && !m.Bypassed && m.TokensPerStep <= 1.1 && m.PromptTokenMs > 0 && c.batch > 0
}

// arrivals is the traffic of one engine.
type arrivals struct {
	count       float64 // in the period, open ones included
	lately, all demand  // of those that have ended: in the period, and in the window
}

// Loads gives, by upstream, the latest traffic over the most that its engines could carry. It leaves out those of which
// the model cannot tell. It is called between steps, and takes what they take.
func (f *Follower) Loads(open []*accounting.Record, now time.Time) map[string]float64 {
	if len(f.window) == 0 || now.Sub(f.overflowedAt) < loadPeriod {
		return nil
	}
	// Every request that began after the window's first end is in the window, or open.
	period := min(now.Sub(history.End(f.window[0].record)), loadPeriod)
	byEngine, requests := f.arrivalsSince(now.Add(-period), open)
	type sum struct {
		requests, ms, leastMs float64
		replicas              map[string]bool
	}
	sums := map[string]*sum{}
	for key, a := range byEngine {
		c, usual := f.capacities[key], &a.lately
		if usual.requests < leastCounted {
			usual = &a.all
		}
		if usual.requests < leastCounted || usual.made == 0 {
			continue
		}
		s := cmp.Or(sums[c.upstream], &sum{replicas: map[string]bool{}})
		ms, leastMs := c.requestMs(usual)
		s.requests, s.ms, s.leastMs = s.requests+a.count, s.ms+a.count*ms, s.leastMs+a.count*leastMs
		s.replicas[key.replica] = true
		sums[c.upstream] = s
	}
	loads := map[string]float64{}
	for upstream, s := range sums {
		allMs := float64(period.Milliseconds()) * float64(len(s.replicas))
		if allMs > 0 && s.ms-s.leastMs <= mostDoubt*allMs && s.requests >= (1-mostUntold)*requests[upstream] {
			loads[upstream] = (s.ms + s.leastMs) / 2 / allMs
		}
	}
	return loads
}

// arrivalsSince has the engines that have a usable model, and counts the requests of every upstream.
func (f *Follower) arrivalsSince(since time.Time, open []*accounting.Record) (map[engineKey]*arrivals, map[string]float64) {
	byEngine, requests := map[engineKey]*arrivals{}, map[string]float64{}
	// A request that waits has only the alias by which it asked for its model, and behind a router no engine yet.
	byAlias := map[engineKey]*arrivals{}
	count := func(r *accounting.Record) {
		if r.Time.Before(since) {
			return
		}
		requests[r.Upstream]++
		if a := cmp.Or(byEngine[engineKey{history.Replica(r), r.Model}], byAlias[engineKey{r.Upstream, r.RequestModel}]); a != nil {
			a.count++
		}
	}
	ended := map[identity]bool{}
	for _, e := range f.window {
		r := e.record
		ended[identityOf(r)] = true
		if r.Outcome == accounting.HTTPError || r.Outcome == accounting.Unreachable {
			continue
		}
		key := engineKey{history.Replica(r), r.Model}
		if c := f.capacities[key]; c.isUsable() && r.PromptTokens != nil && r.OutputTokens != nil {
			a := cmp.Or(byEngine[key], &arrivals{})
			byEngine[key], byAlias[engineKey{r.Upstream, r.RequestModel}] = a, a
			a.all.add(r, c.model)
			if history.End(r).After(since) {
				a.lately.add(r, c.model)
			}
		}
		count(r)
	}
	for _, r := range open {
		if !ended[identityOf(r)] {
			count(r)
		}
	}
	return byEngine, requests
}
