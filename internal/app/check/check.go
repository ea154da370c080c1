// Package check sends an engine a few requests, directly and through a proxy, and reports what can be measured on it,
// whether clients would notice the proxy, whether a buffer is on the way, and whether the engine's own timings are true.
package check

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/app/loopback"
	"github.com/tokwire/tokwire/internal/note"
	"github.com/tokwire/tokwire/internal/wire/endpoint"
	"github.com/tokwire/tokwire/proxy"
	"github.com/tokwire/tokwire/sseparse"
)

// Config says what to check.
type Config struct {
	Upstream string // [NAME=]URL
	Model    string // empty for the first that the engine lists
	APIKey   string
	Timeout  time.Duration // for each request; 0 for none
	// Proxy configures the proxy under test. Its certificates and outer proxy serve the direct requests too.
	Proxy proxy.Config
}

type checker struct {
	cfg             Config
	direct, through destination
	proxy           *loopback.Proxy
	// strict is set for a model that refuses max_tokens or a temperature, as OpenAI's reasoning models do.
	strict bool
}

// Run returns an error only if the check could not be made.
func Run(ctx context.Context, cfg Config) (*Report, error) {
	upstream, err := endpoint.Parse(cfg.Upstream)
	if err != nil {
		return nil, err
	}
	local, err := loopback.Start(cfg.Proxy, cfg.Upstream)
	if err != nil {
		return nil, err
	}
	defer local.Close()
	c := &checker{
		cfg: cfg, proxy: local,
		direct: destination{upstream.Client(cfg.Proxy.UpstreamCAs, cfg.Proxy.OuterProxy), upstream.URL},
		through: destination{
			&http.Client{Transport: &http.Transport{DisableKeepAlives: true, DisableCompression: true}},
			func(path string) string { return local.URL + path },
		},
	}
	report, err := c.run(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot check %s: %w", upstream.Name, err)
	}
	report.Upstream = upstream.Name
	return report, nil
}

func (c *checker) run(ctx context.Context) (*Report, error) {
	if err := c.chooseModel(ctx); err != nil {
		return nil, err
	}
	if err := c.warmUp(ctx); err != nil {
		return nil, err
	}
	chat, err := c.probe(ctx, chatRoute)
	if err != nil {
		return nil, err
	}
	report := &Report{Engine: chat.records[len(chat.records)-1].Engine, Model: c.cfg.Model}
	timed, err := c.probeTimings(ctx, report.Engine, chat)
	if err != nil {
		return nil, err
	}
	buffered, err := c.findBuffer(ctx, chat.ofLong)
	if err != nil {
		return nil, err
	}
	if buffered {
		timed.records = forgetWireTimes(timed.records)
	}
	report.Timings = timingVerdicts(timed.records)
	report.Figures = c.figures(report.Engine, chat.records, timed.records)
	report.noteContradiction(slices.Concat(chat.records, timed.records))
	if buffered {
		report.noteBuffer()
	}
	if report.Bytes, err = c.compare(ctx); err != nil {
		return nil, err
	}
	// These go last, so that a rate limit which they reach cannot spoil the rest.
	if honestAlone(report.Timings) {
		report.Overlap = c.overlap(ctx, timed)
	}
	report.conclude()
	return report, ctx.Err()
}

// probeTimings returns the requests that carry the engine's timings, which on most engines are those of chat.
func (c *checker) probeTimings(ctx context.Context, engine string, chat *probed) (*probed, error) {
	native, ok := nativeRoute(engine)
	if !ok {
		return chat, nil
	}
	timed, err := c.probe(ctx, native)
	if refused(err) {
		// A gateway may pass on only OpenAI's routes. The engine's timings are then out of reach, which is no failure.
		return chat, nil
	}
	return timed, err
}

// nativeRoute is for the engines that report their timings only on a route of their own.
func nativeRoute(engine string) (route, bool) {
	switch hintsFor(engine).TimedAPI {
	case sseparse.OllamaChat:
		return ollamaRoute, true
	case sseparse.SGLangGenerate:
		return sglangRoute, true
	}
	return "", false
}

// measure sends a request through the proxy, and returns the answer's text and its record.
// If the proxy used it as a trial, it is sent again, since a trial does not show what can be measured.
func (c *checker) measure(ctx context.Context, r route, q question) (string, *accounting.Record, error) {
	text, record, err := c.measureOnce(ctx, r, q)
	if err == nil && record.HasNote(note.UnforcedTrial) {
		return c.measureOnce(ctx, r, q)
	}
	return text, record, err
}

func (c *checker) measureOnce(ctx context.Context, r route, q question) (string, *accounting.Record, error) {
	a, err := c.send(ctx, c.through, string(r), c.body(r, q))
	if err != nil {
		return "", nil, err
	}
	record, err := c.proxy.Next(ctx)
	switch {
	case err != nil:
		return "", nil, err
	case a.status != http.StatusOK:
		return "", nil, c.refusal(string(r), a)
	case record.Outcome != accounting.OK:
		return "", nil, fmt.Errorf("the answer on %s ended as %s", r, record.Outcome)
	}
	return a.text(), record, nil
}
