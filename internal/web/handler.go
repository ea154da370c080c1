package web

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzhttp"

	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/history"
	"github.com/tokwire/tokwire/internal/present"
)

const mostResponses = 32 // at once

// asker answers the question that a query has as its ask.
type asker func(ctx context.Context, query url.Values) (json.RawMessage, error)

// handler serves the page and its answers from one path, so that it works under any prefix.
func handler(k kind, ask asker) http.Handler {
	return limited(gzhttp.GzipHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		switch {
		case r.URL.Path != "/":
			http.NotFound(w, r)
		case r.Method != http.MethodGet && r.Method != http.MethodHead:
			w.Header().Set("Allow", "GET, HEAD")
			http.Error(w, "this is the address of the page: send requests to the address of --listen", http.StatusMethodNotAllowed)
		case r.URL.Query().Has("ask"):
			body, err := ask(r.Context(), r.URL.Query())
			if err != nil {
				body, _ = json.Marshal(view{Problem: err.Error()}) // a string always has a JSON form
			}
			w.Header().Set("Content-Type", "application/json")
			_, _ = w.Write(body) // these fail only if the browser has left
		default:
			w.Header().Set("Content-Type", "text/html; charset=utf-8")
			_ = writeDocument(w, k, nil)
		}
	})))
}

// limited bounds the memory that browsers can hold, since each response that is not read keeps its compressor.
func limited(next http.Handler) http.Handler {
	open := make(chan struct{}, mostResponses)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case open <- struct{}{}:
			defer func() { <-open }()
			next.ServeHTTP(w, r)
		default:
			http.Error(w, "too many browsers are asking at once", http.StatusServiceUnavailable)
		}
	})
}

func (p *page) ask(ctx context.Context, query url.Values) (json.RawMessage, error) {
	switch query.Get("ask") {
	case "view":
		view, isKept := p.views.Get(query.Encode())
		if isKept {
			return view, nil
		}
		view, err := encoded(p.view(ctx, query))
		if err == nil {
			p.views.Add(query.Encode(), view)
		}
		return view, err
	case "list":
		return encoded(p.list(ctx, query))
	case "plan":
		return encoded(p.plan(ctx, query))
	case "sheet":
		sheet, err := p.sheet(ctx, query)
		return encoded(cmp.Or(sheet, &present.Sheet{Title: "Not found", Missing: "That is not among the requests of this page."}), err)
	}
	return nil, errors.New("ask must be view, list, plan or sheet")
}

func encoded(answer any, err error) (json.RawMessage, error) {
	if err != nil {
		return nil, err
	}
	return json.Marshal(answer)
}

// View reads the input into memory, and returns the page of "tokwire view", with the report on all that it covers.
func View(input *history.Input, options analysis.Options) (http.Handler, *analysis.Report, error) {
	input.Keep()
	p := newPage(input, options)
	if err := p.analyse(); err != nil {
		return nil, nil, err
	}
	var asking sync.Mutex
	return handler(viewKind, func(ctx context.Context, query url.Values) (json.RawMessage, error) {
		asking.Lock()
		defer asking.Unlock()
		return p.ask(ctx, query)
	}), p.answer.Report, nil
}

// OnlyLoopback refuses a request for any other host than that of the public address, which may be nil. A foreign web page
// could otherwise point its own name at this machine, and read the answers.
func OnlyLoopback(next http.Handler, public *url.URL) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host := (&url.URL{Host: r.Host}).Hostname()
		isPublic := public != nil && strings.EqualFold(host, public.Hostname())
		if !isPublic && !strings.EqualFold(host, "localhost") && !net.ParseIP(host).IsLoopback() {
			http.Error(w, "on a loopback address, the page answers only to localhost, 127.0.0.1, [::1], or the host of serve's --web.external-url", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}
