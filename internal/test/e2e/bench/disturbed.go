//go:build linux

package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"
)

// The names of the figures of streams that are disturbed.
const (
	disturbedP50    = "delay per token, p50, ms"
	disturbedP99    = "delay per token, p99, ms"
	disturbedWorst  = "delay per token, worst, ms"
	disturbanceTime = "the disturbance takes, ms"
)

// disturbance gives tokwire one piece of long work.
type disturbance func(context.Context, *subject) error

// disturbed repeats a disturbance beside 50 streams. Only the tokens that were sent during one count.
func disturbed(disturb disturbance) measure {
	type span struct{ from, to instant }
	return func(ctx context.Context, s *subject) (figures, error) {
		var spans []span
		var took []float64
		h, err := s.hold(ctx, streams{count: 50, rate: 50, keepTokens: true}, func(ctx context.Context, _ *heldStreams) error {
			return s.profiled(ctx, func() error {
				for start := time.Now(); time.Since(start) < s.window; time.Sleep(20 * time.Millisecond) {
					from := now()
					if err := disturb(ctx, s); err != nil {
						return err
					}
					spans = append(spans, span{from, now()})
					took = append(took, millis(now().sub(from)))
				}
				return nil
			})
		})
		var delays []float64
		for _, t := range slices.Concat(h.kept...) {
			if slices.ContainsFunc(spans, func(during span) bool { return during.from <= t.sent && t.sent <= during.to }) {
				delays = append(delays, millis(t.received.sub(t.sent)))
			}
		}
		return figures{
			{disturbedP50, quantile(delays, 0.5)}, {disturbedP99, quantile(delays, 0.99)}, {disturbedWorst, quantile(delays, 1)},
			{disturbanceTime, quantile(took, 0.5)}, {tokenCount, float64(len(delays))},
		}, err
	}
}

// askAdmin gets a path of tokwire's admin address.
func (s *subject) askAdmin(ctx context.Context, path string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+s.admin+path, nil)
	if err != nil {
		return nil, err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", path, resp.Status)
	}
	return io.ReadAll(resp.Body)
}

func scrape(ctx context.Context, s *subject) error {
	_, err := s.askAdmin(ctx, "/metrics")
	return err
}

// pollPage asks what an open page asks when there are new records.
func pollPage(ctx context.Context, s *subject) error {
	if _, err := s.askAdmin(ctx, "/?ask=present"); err != nil {
		return err
	}
	_, err := s.askAdmin(ctx, "/?ask=view")
	return err
}

// readDay names a new period each time, so that no answer is at hand.
func readDay(ctx context.Context, s *subject) error {
	to := time.Now().UTC()
	_, err := s.askAdmin(ctx, "/?ask=view&from="+to.Add(-23*time.Hour).Format(time.RFC3339Nano)+"&to="+to.Format(time.RFC3339Nano))
	return err
}

func sendLargePrompt(ctx context.Context, s *subject) error {
	return s.fetchOnce(ctx, s.request("large", script{tokens: 8}, s.largePrompt()), discard)
}

func fetchHugeEvent(ctx context.Context, s *subject) error {
	// This leaves room for the rest of the event, since tokwire would not decode one that is over 16 MiB.
	const size = 16<<20 - 1<<10
	return s.fetchOnce(ctx, s.request("huge", script{tokens: 3, eventSize: size}, chatBody(0, true)), discard)
}

// fetchOnce sends a request on a connection of its own.
func (s *subject) fetchOnce(ctx context.Context, req request, use func(io.Reader) error) error {
	c, err := s.dial(ctx)
	if err != nil {
		return err
	}
	defer c.close()
	return c.fetch(req, use)
}
