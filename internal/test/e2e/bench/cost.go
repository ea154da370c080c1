//go:build linux

package main

import (
	"context"
	"errors"
	"sync/atomic"
	"time"
)

// The names of the figures of cost.
const (
	cpuPerToken   = "CPU per token, µs"
	tokenCount    = "tokens"
	requestCount  = "requests"
	addedDelay    = "added delay per token, p50, µs"
	addedDelayP99 = "added delay per token, p99, µs"
	addedTTFT     = "added TTFT, p50, µs"
	addedTTFTP99  = "added TTFT, p99, µs"
	cpuPerRequest = "CPU per request, ms"
	perCPUSecond  = "requests per second of CPU"
)

func micros(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }
func millis(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// tokenCost counts from the first connection to the last record.
func tokenCost(load streams) measure {
	return func(ctx context.Context, s *subject) (figures, error) {
		cpuAtStart := s.cpu()
		h, err := s.hold(ctx, load, func(ctx context.Context, _ *heldStreams) error { return s.wait(ctx) })
		tokens := float64(h.tokens.Load())
		return figures{{cpuPerToken, micros(s.settledCPU()-cpuAtStart) / tokens}, {tokenCount, tokens}}, err
	}
}

// delay is the time spent between the engine and the client. For TTFT that is on the way there and on the way back.
func delay(ctx context.Context, s *subject) (figures, error) {
	exchanges, err := s.converse(ctx, 50, 50)
	var delays, ttfts []float64
	for _, x := range exchanges {
		there := x.delivered.sub(x.asked)
		back := x.tokens[0].received.sub(x.tokens[0].sent)
		ttfts = append(ttfts, micros(there+back))
		for _, t := range x.tokens {
			delays = append(delays, micros(t.received.sub(t.sent)))
		}
	}
	return figures{
		{addedDelay, quantile(delays, 0.5)}, {addedDelayP99, quantile(delays, 0.99)},
		{addedTTFT, quantile(ttfts, 0.5)}, {addedTTFTP99, quantile(ttfts, 0.99)},
		{tokenCount, float64(len(delays))}, {requestCount, float64(len(ttfts))},
	}, err
}

func largePrompts(ctx context.Context, s *subject) (figures, error) {
	requests, cpu, err := s.repeat(ctx, 1, s.largePrompt())
	return figures{{cpuPerRequest, millis(cpu) / requests}, {requestCount, requests}}, err
}

// shortRequests gives the rate per second of CPU. The load makes as many system calls as a proxy does,
// so it cannot fill the proxy's core.
func shortRequests(streamed bool) measure {
	return func(ctx context.Context, s *subject) (figures, error) {
		requests, cpu, err := s.repeat(ctx, 64, chatBody(0, streamed))
		return figures{{perCPUSecond, requests / cpu.Seconds()}, {requestCount, requests}}, err
	}
}

// repeat has each client ask for 8 tokens again and again, for the window.
func (s *subject) repeat(ctx context.Context, clients int, body []byte) (requests float64, cpu time.Duration, err error) {
	var done atomic.Int64
	cpuAtStart := s.cpu()
	cr := s.startCrowd(ctx, clients, 0, func(cr *crowd, _ int, c *client) (err error) {
		req := s.request("repeated", script{tokens: 8}, body)
		for more := true; more && err == nil; more = !cr.leaving.Load() {
			err = c.fetch(req, discard)
			done.Add(1)
		}
		return err
	})
	err = errors.Join(s.wait(cr.ctx), cr.leave())
	return float64(done.Load()), s.settledCPU() - cpuAtStart, err
}
