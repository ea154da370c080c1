//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// crowd is a number of clients that are at work together.
type crowd struct {
	group   *errgroup.Group
	ctx     context.Context // ends with the first failure
	leaving atomic.Bool
}

// startCrowd connects n clients, spread over ramp, and runs work for each.
func (s *subject) startCrowd(ctx context.Context, n int, ramp time.Duration, work func(cr *crowd, i int, c *client) error) *crowd {
	cr := &crowd{}
	cr.group, cr.ctx = errgroup.WithContext(ctx)
	for i := range n {
		cr.group.Go(func() error {
			time.Sleep(share(ramp, i, n))
			c, err := s.dial(cr.ctx)
			if err != nil {
				return err
			}
			defer c.close()
			return work(cr, i, c)
		})
	}
	return cr
}

// leave tells the clients to start no more requests, and waits for them.
func (cr *crowd) leave() error {
	cr.leaving.Store(true)
	return cr.group.Wait()
}

// share is i n-ths of a duration.
func share(whole time.Duration, i, n int) time.Duration {
	return whole * time.Duration(i) / time.Duration(n)
}

func paceOf(rate int) time.Duration { return time.Second / time.Duration(rate) }

// heldStreams is what the clients of streams have seen.
type heldStreams struct {
	tokens atomic.Int64
	kept   [][]token // of each stream, if the load asks for that
}

// streams is a load of streams that are open together.
type streams struct {
	count      int
	rate       int // tok/s of each
	promptSize int
	inStep     bool // all get their token at the same moment, as from an engine that decodes them in one batch
	keepTokens bool
}

// phase is where in each interval of the pace the tokens of stream i fall. Those of the second proxy on a core fall
// halfway between those of the first, so that neither finds the core awake more often.
func (l streams) phase(i, place int) time.Duration {
	if l.inStep {
		return share(paceOf(l.rate), place, 2)
	}
	// Streams that are due in the same millisecond share one wake-up of the engine, which keeps the load cheap.
	return share(paceOf(l.rate), i, l.count).Truncate(time.Millisecond) + share(time.Millisecond, place, 2)
}

// hold opens the streams, keeps them running until meanwhile returns, and lets them finish.
func (s *subject) hold(ctx context.Context, load streams, meanwhile func(context.Context, *heldStreams) error) (*heldStreams, error) {
	n := load.count
	h := &heldStreams{kept: make([][]token, n)}
	if err := needFiles(n); err != nil {
		return h, err
	}
	body := chatBody(load.promptSize, true)
	var opened atomic.Int64
	allOpen := make(chan struct{})
	cr := s.startCrowd(ctx, n, time.Duration(n)*300*time.Microsecond, func(_ *crowd, i int, c *client) error {
		isOpen := false
		sc := script{pace: paceOf(load.rate), phase: load.phase(i, s.place)}
		return c.stream(s.request(strconv.Itoa(i), sc, body), func(t token) {
			h.tokens.Add(1)
			if load.keepTokens {
				h.kept[i] = append(h.kept[i], t)
			}
			if !isOpen && opened.Add(1) == int64(n) {
				close(allOpen)
			}
			isOpen = true
		})
	})
	select {
	case <-allOpen:
	case <-cr.ctx.Done():
	}
	err := meanwhile(cr.ctx, h)
	s.engine.finishing.Store(true)
	return h, errors.Join(err, cr.leave())
}

// exchange is one streamed request, as the engine and the client saw it.
type exchange struct {
	id               string
	asked, delivered instant
	tokens           []token
}

func (s *subject) exchange(c *client, id string, sc script) (exchange, error) {
	x := exchange{id: id, tokens: make([]token, 0, sc.tokens)}
	err := c.stream(s.request(id, sc, chatBody(0, true)), func(t token) { x.tokens = append(x.tokens, t) })
	if len(x.tokens) != sc.tokens {
		err = cmp.Or(err, errors.New("tokens were lost"))
	}
	x.asked = c.asked
	x.delivered = c.delivered
	return x, err
}

// converse has n clients ask for short answers back to back, for the window.
// Each one's first request is left out, since it pays for connecting.
func (s *subject) converse(ctx context.Context, n, rate int) (all []exchange, err error) {
	var mu sync.Mutex
	pace := paceOf(rate)
	cr := s.startCrowd(ctx, n, 10*pace, func(cr *crowd, i int, c *client) error {
		for turn := 0; turn < 2 || !cr.leaving.Load(); turn++ {
			// The lengths differ, so that the clients do not fall into step.
			sc := script{tokens: 10 + (i+turn)%16, pace: pace, phase: share(pace, i, n)}
			x, err := s.exchange(c, strconv.Itoa(turn*n+i), sc)
			if err != nil {
				return err
			}
			if turn > 0 {
				mu.Lock()
				all = append(all, x)
				mu.Unlock()
			}
		}
		return nil
	})
	err = errors.Join(s.wait(cr.ctx), cr.leave())
	return all, err
}
