package run

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tokwire/tokwire/internal/analysis/reconcile"
	"github.com/tokwire/tokwire/internal/wire/endpoint"
	"github.com/tokwire/tokwire/proxy"
)

// engineCounters reads the engine's own metrics around a run. A nil one reads nothing.
type engineCounters struct {
	client *http.Client
	urls   []string // where the metrics may be, the likeliest first
	url    string   // the one that gave before, or err
	before *reconcile.Snapshot
	err    error
}

// newEngineCounters takes the value of --engine-metrics, the upstream if there is one, and cfg for the way to reach it.
func newEngineCounters(spec string, engine *endpoint.Endpoint, cfg *proxy.Config) (*engineCounters, error) {
	nowhereToRead := spec == "" && engine == nil
	if spec == "off" || nowhereToRead {
		return nil, nil
	}
	if spec == "" {
		return &engineCounters{client: engine.Client(cfg.UpstreamCAs, cfg.OuterProxy), urls: []string{engine.URL("/metrics")}}, nil
	}
	server, urls, err := parseMetricsSpec(spec)
	if err != nil {
		return nil, fmt.Errorf("--engine-metrics: %w", err)
	}
	return &engineCounters{client: server.Client(cfg.UpstreamCAs, cfg.OuterProxy), urls: urls}, nil
}

// parseMetricsSpec returns the server that --engine-metrics names, and the URLs to try there. The first has the path and
// query as given. The path may instead be a base, as in --upstream, so the last is /metrics under it.
func parseMetricsSpec(spec string) (endpoint.Endpoint, []string, error) {
	address, query, _ := strings.Cut(strings.TrimSpace(spec), "?")
	server, err := endpoint.Parse(strings.TrimSuffix(strings.TrimSuffix(address, "/"), "/metrics"))
	if err != nil {
		return server, nil, err
	}
	if query != "" {
		query = "?" + strings.ReplaceAll(query, " ", "%20")
	}
	underBase := server.URL("/metrics") + query

	_, path, _ := strings.Cut(strings.Replace(address, "://", "", 1), "/")
	if path == "" || server.Network == "unix" {
		return server, []string{underBase}, nil
	}
	origin := endpoint.Endpoint{Host: server.Host, TLS: server.TLS}
	asGiven := origin.URL("/"+path) + query
	return server, slices.Compact([]string{asGiven, underBase}), nil
}

// start keeps the first URL that has an engine's metrics. If none has, what the first one gave is reported.
func (c *engineCounters) start() {
	if c == nil {
		return
	}
	for i, address := range c.urls {
		snapshot, err := reconcile.Scrape(context.Background(), c.client, address)
		found := err == nil && snapshot.HasEngineMetrics()
		if found || i == 0 {
			c.url = address
			c.before = snapshot
			c.err = err
		}
		if found {
			return
		}
	}
}

func (c *engineCounters) compare(ours *reconcile.Tally) *reconcile.Result {
	if c == nil {
		return nil
	}
	if c.before == nil {
		return reconcile.Unread("before", c.err)
	}
	after, err := reconcile.Settle(context.Background(), c.client, c.url)
	if err != nil {
		return reconcile.Unread("after", err)
	}
	return reconcile.Compare(ours, c.before, after)
}
