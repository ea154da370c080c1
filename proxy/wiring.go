package proxy

import (
	"cmp"
	"errors"
	"time"

	"github.com/tokwire/tokwire/internal/measure"
	"github.com/tokwire/tokwire/internal/relay"
	"github.com/tokwire/tokwire/internal/upstream"
)

// This file hands each part of the proxy its share of the Config.

func (c Config) check() error {
	l := c.Limits
	leastSize := min(l.Body, l.Bodies, l.Event, l.Events, l.Backlog, l.Backlogs, l.Arrivals, l.Conversations, l.Header)
	leastTime := min(l.HeaderTimeout, c.ConnectTimeout, c.HeadersTimeout, c.SilenceTimeout, c.ClientTimeout)
	if leastSize < 0 || leastTime < 0 {
		return errors.New("limits and timeouts cannot be negative")
	}
	return nil
}

// withDefaults leaves out the limits on measuring, whose defaults are in package measure.
func (c Config) withDefaults() Config {
	c.ConnectTimeout = cmp.Or(c.ConnectTimeout, 30*time.Second)
	c.ClientTimeout = cmp.Or(c.ClientTimeout, 2*time.Minute)
	l := &c.Limits
	l.Header = cmp.Or(l.Header, 32<<10)
	l.HeaderTimeout = cmp.Or(l.HeaderTimeout, 30*time.Second)
	l.Body = cmp.Or(l.Body, 64<<20)
	l.Backlog = cmp.Or(l.Backlog, 4<<20)
	// A raised limit for one request would be of no use if the shared one stayed below it.
	l.Bodies = cmp.Or(l.Bodies, max(512<<20, twice(l.Body)))
	l.Backlogs = cmp.Or(l.Backlogs, max(256<<20, l.Backlog))
	return c
}

// twice is the room that a body needs while it grows. It gives size itself where doubling would overflow.
func twice(size int) int { return max(size, 2*size) }

func (p *Proxy) measureConfig() measure.Config {
	c := &p.cfg
	observers := make([]measure.Observer, len(c.Observers))
	for i, o := range c.Observers {
		observers[i] = o
	}
	return measure.Config{
		Engine:           c.Engine,
		Force:            c.Force,
		KeepUsage:        c.KeepUsage,
		NoRetry:          c.NoRetry,
		Labels:           c.Labels,
		Tags:             c.Tags,
		NoConversations:  c.NoConversations,
		Instance:         c.Instance,
		BackendHeader:    c.BackendHeader,
		FleetKey:         c.FleetKey,
		MaxConversations: c.Limits.Conversations,
		MaxBody:          c.Limits.Body,
		MaxEvent:         c.Limits.Event,
		MaxEvents:        c.Limits.Events,
		MaxArrivals:      c.Limits.Arrivals,
		After:            time.After,
		GiveWay:          func() { p.sockets.GiveWay() },
		Observers:        observers,
		Panicked:         func(v any) { relay.LogPanic(&p.trafficLog, v) },
		Missed:           func(sentence string) { c.Log.Warn().Msg(sentence) },
		EventsFull: func() {
			p.trafficLog.Warn().Msg("the memory for large events and responses is full, so some are relayed unread: raise --max-events")
		},
	}
}

func (p *Proxy) dialerConfig() upstream.Config {
	c := &p.cfg
	return upstream.Config{
		RootCAs:        c.UpstreamCAs,
		OuterProxy:     c.OuterProxy,
		NoProxy:        c.NoProxy,
		ConnectTimeout: c.ConnectTimeout,
		Sockets:        p.sockets,
		Log:            c.Log,
	}
}

func (p *Proxy) relayConfig() relay.Config {
	c := &p.cfg
	return relay.Config{
		Core:           p.core,
		Dialer:         p.dialer,
		Sockets:        p.sockets,
		Log:            c.Log,
		TrafficLog:     p.trafficLog,
		MaxBody:        c.Limits.Body,
		MaxBodies:      c.Limits.Bodies,
		MaxBacklog:     c.Limits.Backlog,
		MaxBacklogs:    c.Limits.Backlogs,
		MaxHead:        c.Limits.Header,
		HeadTimeout:    c.Limits.HeaderTimeout,
		ClientTimeout:  c.ClientTimeout,
		HeadersTimeout: c.HeadersTimeout,
		SilenceTimeout: c.SilenceTimeout,
		ForwardedFor:   c.ForwardedFor,
	}
}
