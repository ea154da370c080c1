package proxy

import (
	"slices"
	"sync"
	"time"
)

// idleFor is below the 5 s after which uvicorn and llama-server close a connection.
const idleFor = 4 * time.Second

// pool keeps one upstream's idle connections, the newest last. It has no cap: a load test must not queue in here.
type pool struct {
	proxy *Proxy
	mu    sync.Mutex
	idle  []*engineConn
	sweep *time.Timer // nil while there is nothing to expire
}

// get returns nil if no connection is fit for use.
func (pl *pool) get(now time.Time) *engineConn {
	for {
		pl.mu.Lock()
		n := len(pl.idle)
		if n == 0 {
			pl.mu.Unlock()
			return nil
		}
		e := pl.idle[n-1]
		pl.idle[n-1], pl.idle = nil, pl.idle[:n-1]
		pl.mu.Unlock()
		if now.Sub(e.idleSince) < idleFor && e.socket.Quiet() {
			return e
		}
		e.close()
	}
}

func (pl *pool) put(e *engineConn, now time.Time) {
	e.idleSince = now
	pl.mu.Lock()
	defer pl.mu.Unlock()
	pl.idle = append(pl.idle, e)
	if pl.sweep == nil {
		pl.sweep = time.AfterFunc(idleFor, func() { pl.expire(time.Now()) })
		pl.proxy.notePool(pl, true)
	}
}

// expire closes the connections that have been idle too long by now.
func (pl *pool) expire(now time.Time) {
	pl.mu.Lock()
	defer pl.mu.Unlock()
	n := 0
	for ; n < len(pl.idle) && now.Sub(pl.idle[n].idleSince) >= idleFor; n++ {
		pl.idle[n].close()
	}
	switch pl.idle = slices.Delete(pl.idle, 0, n); {
	case pl.sweep == nil:
	case len(pl.idle) > 0:
		pl.sweep.Reset(max(idleFor-now.Sub(pl.idle[0].idleSince), 100*time.Millisecond))
	default:
		pl.sweep.Stop()
		pl.sweep = nil
		pl.proxy.notePool(pl, false)
	}
}

func (p *Proxy) notePool(pl *pool, inUse bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if inUse {
		p.pools[pl] = struct{}{}
	} else {
		delete(p.pools, pl)
	}
}

func (p *Proxy) closeIdleEngines() {
	p.mu.Lock()
	pools := p.pools
	p.pools = map[*pool]struct{}{}
	p.mu.Unlock()
	for pl := range pools {
		pl.expire(time.Now().Add(idleFor))
	}
}
