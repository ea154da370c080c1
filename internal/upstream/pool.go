package upstream

import (
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	// idleFor is below the 5 s after which uvicorn and llama-server close a connection.
	idleFor = 4 * time.Second
	// distrustFor is how long no connection is reused after an engine has sent bytes that belong to no request.
	// Its next such bytes could come when the connection is another client's, and then nothing would give them away.
	distrustFor = 10 * time.Minute
)

// pool keeps one upstream's idle connections, the newest last. It has no cap: a load test must not queue in here.
type pool struct {
	dialer *Dialer
	name   string

	mu            sync.Mutex
	idle          []*Conn
	sweep         *time.Timer // nil while there is nothing to expire
	distrustUntil time.Time
}

// get returns a connection that is clean and has been idle for less than maxIdle, or nil.
func (p *pool) get(now time.Time, maxIdle time.Duration) *Conn {
	for {
		c := p.takeNewest()
		if c == nil {
			return nil
		}
		state := c.inspect()
		if state == clean && now.Sub(c.idleSince) < maxIdle {
			return c
		}
		c.Abort()
		if state == stray {
			p.distrust(now)
		}
	}
}

func (p *pool) takeNewest() *Conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	n := len(p.idle)
	if n == 0 {
		return nil
	}
	c := p.idle[n-1]
	p.idle = slices.Delete(p.idle, n-1, n)
	return c
}

// put keeps a connection, or closes it while the engine is distrusted.
func (p *pool) put(c *Conn, now time.Time) {
	c.idleSince = now
	p.mu.Lock()
	defer p.mu.Unlock()
	if now.Before(p.distrustUntil) {
		c.Abort()
		return
	}
	p.idle = append(p.idle, c)
	if p.sweep == nil {
		p.sweep = time.AfterFunc(idleFor, func() { p.expire(time.Now(), idleFor) })
		p.dialer.notePool(p, true)
	}
}

// distrust ends all reuse for a while.
func (p *pool) distrust(now time.Time) {
	p.mu.Lock()
	wasTrusted := !now.Before(p.distrustUntil)
	p.distrustUntil = now.Add(distrustFor)
	for _, c := range p.idle {
		c.Abort()
	}
	p.idle = nil
	p.mu.Unlock()
	if wasTrusted {
		p.dialer.cfg.Log.Warn().Str("upstream", p.name).Stringer("for", distrustFor).
			Msg("the engine sent bytes after the end of a response, so each request now gets a connection of its own")
	}
}

func (p *pool) trustAgain() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.distrustUntil = time.Time{}
}

// expire closes the connections that have been idle for maxIdle by now, and returns how many there were.
func (p *pool) expire(now time.Time, maxIdle time.Duration) int {
	expired := p.takeExpired(now, maxIdle)
	// After a burst, a thousand can expire together, and closing them would hold up the streams for 30 ms.
	yielder := p.dialer.cfg.Sockets.NewYielder()
	for _, c := range expired {
		if c.inspect() == stray {
			p.distrust(now)
		}
		c.Abort()
		yielder.Step()
	}
	return len(expired)
}

// takeExpired also sets the sweep for the connections that remain, or ends it.
func (p *pool) takeExpired(now time.Time, maxIdle time.Duration) []*Conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	n := 0
	for n < len(p.idle) && now.Sub(p.idle[n].idleSince) >= maxIdle {
		n++
	}
	expired := slices.Clone(p.idle[:n])
	p.idle = slices.Delete(p.idle, 0, n)
	switch {
	case p.sweep == nil:
	case len(p.idle) > 0:
		const leastPause = 100 * time.Millisecond
		p.sweep.Reset(max(idleFor-now.Sub(p.idle[0].idleSince), leastPause))
	default:
		p.sweep.Stop()
		p.sweep = nil
		p.dialer.notePool(p, false)
	}
	return expired
}

// notePool keeps the set of pools that CloseIdle visits.
func (d *Dialer) notePool(p *pool, inUse bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if inUse {
		d.pools[p] = struct{}{}
	} else {
		delete(d.pools, p)
	}
}

// CloseIdle closes the idle connections of every upstream, and returns how many there were.
func (d *Dialer) CloseIdle() int {
	d.mu.Lock()
	pools := slices.Collect(maps.Keys(d.pools))
	d.mu.Unlock()
	closed := 0
	for _, p := range pools {
		closed += p.expire(time.Now(), 0)
	}
	return closed
}
