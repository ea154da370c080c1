package demo

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/history"
	"github.com/tokwire/tokwire/internal/sim"
)

// A timed figure is the median of this many requests, so that a hiccup of the machine does not show.
const repeats = 5

// The engines' settings are those of the public reports.
func scenes() []scene {
	return []scene{
		{sim.Config{
			Engine: "fastdeploy", Model: "tool-caller",
			TTFT: 20 * time.Millisecond, Pace: 20 * time.Millisecond, Hidden: 8, Tokens: 64,
		}, hiddenTokens},
		{sim.Config{
			Engine: "sglang", Model: "agent", PrefixCache: true,
			TTFT: 30 * time.Millisecond, Prefill: 200 * time.Microsecond, Pace: 10 * time.Millisecond, Tokens: 96,
		}, promptLength},
		{sim.Config{
			Engine: "strata", Model: "local", Fault: sim.LastStep,
			TTFT: 150 * time.Millisecond, Pace: 18400 * time.Microsecond, Tokens: 135,
		}, falseTimings},
	}
}

// hiddenTokens times an answer as FastDeploy's benchmark did: all its tokens, from the first visible text.
func hiddenTokens(ctx context.Context, e *engine) (result, error) {
	const tokens = 22
	replies, records, err := e.repeat(ctx, tokens)
	if err != nil {
		return result{}, err
	}
	return result{
		title: "Hidden first tokens: decode tok/s", format: "%.1f",
		naive: median(replies, func(r reply) float64 {
			return float64(r.outputTokens-1) / r.lastText.Sub(r.firstText).Seconds()
		}),
		tokwire: median(records, decodeRate),
		truth:   1 / e.config.Pace.Seconds(),
		story: []string{fmt.Sprintf("A parser held back %d of %d tokens, and timing began at the first text.",
			e.config.Hidden, replies[0].outputTokens)},
	}, nil
}

// promptLength replays the first turns of recorded conversations as SGLang's benchmark did: each request's prompt
// length is its dataset row's, which is that of the whole conversation. One conversation loses its cache to a clock.
func promptLength(ctx context.Context, e *engine) (result, error) {
	const (
		conversations, turns, recordedTurns = 16, 10, 40
		questionTokens, answerTokens        = 48, 16
		systemTokens                        = 300
		rowTokens                           = systemTokens + recordedTurns*(questionTokens+answerTokens)
	)
	instructions := filler(conversations, systemTokens)
	var reported [conversations]int
	// SGLang says nothing of a miss, so tokwire can tell one only once the engine has reported a hit.
	firstHit := make(chan struct{})
	sawHit := sync.OnceFunc(func() { close(firstHit) })
	group, groupCtx := errgroup.WithContext(ctx)
	for i := range conversations {
		group.Go(func() error {
			defer sawHit() // A conversation that fails must not be waited for.
			talk := conversation{messages: []message{{"system", instructions}}}
			for turn := range turns {
				if i == 0 {
					talk.messages[0].Content = fmt.Sprintf("It is 09:%02d. %s", turn, instructions)
				}
				if i == 0 && turn == 1 {
					<-firstHit
				}
				r, err := talk.ask(groupCtx, e.at(e.proxy.URL), filler(i, questionTokens), answerTokens)
				if err != nil {
					return err
				}
				reported[i] += r.cachedTokens
				if r.cachedTokens > 0 {
					sawHit()
				}
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return result{}, err
	}
	records, err := e.records(ctx, conversations*turns)
	if err != nil {
		return result{}, err
	}
	var naiveCached, cached, prompt int
	for _, n := range reported {
		naiveCached += n
	}
	for _, r := range records {
		prompt += *r.PromptTokens
		if r.CachedTokens != nil {
			cached += *r.CachedTokens
		}
	}
	truth := e.sim.Truth()
	percent := func(part, whole int) float64 { return 100 * float64(part) / float64(whole) }
	return result{
		title: "Wrong prompt length: cache hit rate", format: "%.1f%%",
		naive:   percent(naiveCached, len(records)*rowTokens),
		tokwire: percent(cached, prompt),
		truth:   percent(truth.CachedTokens, truth.PromptTokens),
		story: []string{
			fmt.Sprintf("%d chats of %d turns took prompt lengths from the dataset, not the server.", conversations, turns),
			"One had a clock in its system prompt.",
			describeMisses(records),
		},
	}, nil
}

// describeMisses gives the greatest cause of cache misses that a report of the records has.
func describeMisses(records []*accounting.Record) string {
	builder := analysis.NewBuilder(analysis.Options{})
	for _, r := range records {
		builder.Add(history.Entry{Record: r})
	}
	found := builder.Report(nil).Conversations
	if found == nil || len(found.Misses) == 0 {
		return "tokwire found no cache miss."
	}
	miss := found.Misses[0]
	return fmt.Sprintf("tokwire found %d cache misses, of %d tokens: %q %s.", miss.Requests, miss.Tokens, miss.Part, miss.Cause)
}

// falseTimings trusts an engine that, like Strata 0.1.41, reports its last step as the whole decode time.
func falseTimings(ctx context.Context, e *engine) (result, error) {
	replies, records, err := e.repeat(ctx, 0)
	if err != nil {
		return result{}, err
	}
	flagged := 0
	for _, r := range records {
		if r.Verdict == accounting.Disagrees {
			flagged++
		}
	}
	claimedMs := median(replies, func(r reply) float64 { return r.claimedMs })
	return result{
		title: "False engine timings: decode tok/s", format: "%.1f",
		naive:   float64(replies[0].outputTokens) / claimedMs * 1000,
		tokwire: median(records, decodeRate),
		truth:   1 / e.config.Pace.Seconds(),
		story: []string{
			fmt.Sprintf("The engine claimed %.1f ms for %d tokens that took %.0f ms on the wire.",
				claimedMs, replies[0].outputTokens, median(records, func(r *accounting.Record) float64 { return *r.DecodeMs })),
			fmt.Sprintf("tokwire flagged %d of %d such requests.", flagged, len(records)),
		},
	}, nil
}

// repeat asks one question several times. The requests overlap, but start apart so that no delay hits the same token of each.
func (e *engine) repeat(ctx context.Context, limit int) ([]reply, []*accounting.Record, error) {
	replies := make([]reply, repeats)
	group, groupCtx := errgroup.WithContext(ctx)
	for i := range replies {
		group.Go(func() (err error) {
			pause(groupCtx, time.Duration(i)*250*time.Millisecond)
			replies[i], err = new(conversation).ask(groupCtx, e.at(e.proxy.URL), "What is the weather in Paris?", limit)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, nil, err
	}
	records, err := e.records(ctx, repeats)
	if err != nil {
		return nil, nil, err
	}
	// After a pause of the machine, an answer can arrive all at once, and then it has no rate.
	records = slices.DeleteFunc(records, func(r *accounting.Record) bool { return r.DecodeTPS == nil })
	if 2*len(records) < repeats {
		return nil, nil, errors.New("most answers arrived all at once: the machine is too busy for the demo")
	}
	return replies, records, nil
}

func (e *engine) records(ctx context.Context, n int) ([]*accounting.Record, error) {
	all := make([]*accounting.Record, n)
	for i := range all {
		r, err := e.proxy.Next(ctx)
		if err != nil {
			return nil, err
		}
		if r.Outcome != accounting.OK || r.PromptTokens == nil {
			return nil, fmt.Errorf("a request to the simulated %s ended as %s, with notes %v", e.config.Engine, r.Outcome, r.Notes)
		}
		all[i] = r
	}
	return all, nil
}

func decodeRate(r *accounting.Record) float64 { return *r.DecodeTPS }

func median[T any](items []T, value func(T) float64) float64 {
	values := make([]float64, len(items))
	for i, item := range items {
		values[i] = value(item)
	}
	slices.Sort(values)
	return values[len(values)/2]
}
