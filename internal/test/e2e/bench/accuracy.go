//go:build linux

package main

import (
	"context"
	"fmt"
	"math"
)

// The names of the figures of accuracy.
const (
	ttftError       = "error of TTFT, p99, µs"
	arrivalError    = "error of arrival times, p99, µs"
	arrivalErrorP50 = "error of arrival times, p50, µs"
)

// timingError compares each token's recorded time with the truth: the time from when the engine received the request
// to when it sent the token.
func timingError(streams, rate int) measure {
	return func(ctx context.Context, s *subject) (figures, error) {
		exchanges, err := s.converse(ctx, streams, rate)
		if err != nil {
			return nil, err
		}
		records, err := s.recordsOf(exchanges)
		if err != nil {
			return nil, err
		}
		var ttfts, arrivals []float64
		for i, x := range exchanges {
			errorMicros := func(ms float64, t token) float64 { return math.Abs(1000*ms - micros(t.sent.sub(x.delivered))) }
			ttfts = append(ttfts, errorMicros(*records[i].TTFTMs, x.tokens[0]))
			var times []float64
			for _, a := range records[i].Arrivals {
				for range a.Tokens {
					times = append(times, a.Ms)
				}
			}
			if len(times) != len(x.tokens) {
				return nil, fmt.Errorf("request %s has %d tokens, but %d arrived", x.id, len(x.tokens), len(times))
			}
			for k, t := range x.tokens {
				arrivals = append(arrivals, errorMicros(times[k], t))
			}
		}
		return figures{
			{ttftError, quantile(ttfts, 0.99)}, {arrivalErrorP50, quantile(arrivals, 0.5)}, {arrivalError, quantile(arrivals, 0.99)},
		}, nil
	}
}
