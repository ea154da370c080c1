package measure

import (
	"cmp"
	"strings"
	"sync/atomic"

	"github.com/tokwire/tokwire/internal/engines"
)

// Upstream is what the requests to one engine share: its names, what has been learnt of it, and the count in flight.
type Upstream struct {
	core          *Core
	name, address string
	isLocal       bool
	host          string           // in lower case
	fixed         *engines.Profile // from the settings or the host's name; responses do not overrule it
	memory        *engines.Memory
	inFlight      atomic.Int64
}

// NewUpstream returns an upstream with its name in records, its host:port or socket path, and its host's name.
func (c *Core) NewUpstream(name, address, host string) *Upstream {
	fixed := cmp.Or(c.engine, engines.ByHost(host))
	return &Upstream{
		core: c, name: name, address: address, isLocal: onThisMachine.MatchString(address), host: strings.ToLower(host),
		fixed: fixed, memory: engines.NewMemory(fixed, c.level),
	}
}

// NeedsProbe reports whether asking the engine what it is could tell anything.
func (u *Upstream) NeedsProbe() bool { return u.fixed == nil }

// Learn starts again from what a probe found.
func (u *Upstream) Learn(p engines.Probed) { u.memory.Reset(p) }

// Unmeasured tells the observers of a request that is relayed without being read.
func (u *Upstream) Unmeasured(reason string) { u.core.Unmeasured(u.name, reason) }

func (u *Upstream) retried(reason string) {
	u.core.notify(func(o Observer) { o.Retried(u.name, reason) })
}
