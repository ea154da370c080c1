package conversation

import (
	"cmp"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/engines"
)

// Ollama reports a time of loading even for a model that is loaded. A real load takes over twice as long as the
// shortest such time, and leastLoadMs more. Until a shorter one is seen, that is taken to be longestIdleLoadMs.
const leastLoadMs, longestIdleLoadMs = 100, 450

// usualKeepAlive is how long the engines that unload a model keep it by default.
const usualKeepAlive = 5 * time.Minute

// loads is what shows when an engine has unloaded its model.
type loads struct {
	lastEnd    time.Time // of the latest request
	lastLoad   time.Time // when the latest request began that found the model unloaded
	shortestMs float64   // of the times of loading, or 0
}

// tookALoad reports whether a request waited for its model to load, and whether the record can tell.
func (l *loads) tookALoad(r *accounting.Record) (took, known bool) {
	// Beside other requests, that time may be a wait for them.
	if r.Claimed == nil || r.Claimed.QueueMs == nil || r.InFlight > 1 {
		return false, false
	}
	return *r.Claimed.QueueMs > 2*cmp.Or(l.shortestMs, longestIdleLoadMs)+leastLoadMs, true
}

// noteRequest takes every request, once it has been judged.
func (c *cache) noteRequest(t *turn, r *accounting.Record) {
	l := &c.loads
	took, known := l.tookALoad(r)
	if t.cached == 0 && (took || (!known && l.wasQuietBefore(t))) {
		l.lastLoad = t.began
	}
	if known {
		l.shortestMs = min(*r.Claimed.QueueMs, cmp.Or(l.shortestMs, longestIdleLoadMs))
	}
	if t.end.After(l.lastEnd) {
		l.lastEnd = t.end
	}
}

func (l *loads) wasQuietBefore(t *turn) bool { return t.began.Sub(l.lastEnd) > usualKeepAlive }

// wasUnloaded reports whether the model was unloaded since the parent, and its cache with it.
func (v *verdict) wasUnloaded(r *accounting.Record) bool {
	// Behind a gateway, only a long quiet tells of it.
	mayUnload := v.healthy.Unloads || (v.healthy.Owner == engines.UnknownOwner && v.healthy.Lifetime == 0)
	// A change of settings makes the engine load the model again.
	if !mayUnload || v.change.setup&(theModel|theSettings) != 0 || v.parent.upstream != v.next.upstream {
		return false
	}
	l := &v.cache.loads
	if v.missed && !v.change.surelyOfSetup() && l.lastLoad.After(v.parent.end) && v.next.cached <= v.next.opening.tokens {
		return true
	}
	if v.next.cached > 0 || v.reusable <= v.healthy.slack() {
		return false
	}
	if took, known := l.tookALoad(r); known && v.healthy.Unloads {
		return took
	}
	// With no request in between, nothing can have evicted the parent.
	undisturbed := v.healthy.Unloads && !l.lastEnd.After(v.parent.end) && r.InFlight <= 1
	return v.missed && v.onlyAdds() && (undisturbed || l.wasQuietBefore(v.next))
}

// outlivedLifetime reports whether the turn came later than a provider keeps a prefix. That counts from its last use,
// which is the start of the parent.
func (v *verdict) outlivedLifetime() bool {
	asked := v.parent.prompt.asks.lifetime
	lifetime := cmp.Or(asked, v.healthy.Lifetime)
	idle := v.next.began.Sub(v.parent.began)
	keptOwnMessages := v.next.cached > v.next.opening.tokens
	if v.healthy.Lifetime == 0 || idle <= lifetime || keptOwnMessages {
		return false
	}
	return !v.cache.hasHit(func(h hit) bool { return h.idle >= idle })
}
