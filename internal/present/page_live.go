package present

import (
	"cmp"

	"github.com/dustin/go-humanize"

	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/history"
)

// OpenStrip is the strip of a request in flight, whose record is as if it ended now.
func (r Request) OpenStrip() Strip {
	const silentMs = 2000 // the proxy tells of tokens only a few times a second
	bar := r.Bar()
	bar.Title = joined(r.ID, labels(r.Labels, r.Tags), r.ttftWords(), duration(r.DurationMs), "open")
	bar.Phases = []analysis.Phase{{Kind: analysis.PhaseWaiting, ToMs: *cmp.Or(r.TTFTMs, r.DurationMs)}}
	state := "waiting"
	if r.TTFTMs != nil {
		state = "decoding"
		bar.Phases = append(bar.Phases, analysis.Phase{Kind: analysis.PhaseTokens, FromMs: *r.TTFTMs, ToMs: *r.DurationMs})
		if lastMs := *r.TTFTMs + *r.DecodeMs; *r.DurationMs-lastMs > silentMs {
			bar.Phases = append(bar.Phases, analysis.Phase{Kind: analysis.PhaseSilent, FromMs: lastMs, ToMs: *r.DurationMs})
		}
	}
	if r.OutputTokens != nil {
		state = plural(*r.OutputTokens, "token")
	}
	return Strip{bar, cmp.Or(joined(history.Replica(r.Record), r.Model, labels(r.Labels, r.Tags), r.ID), absent), joined(r.size(), state, duration(r.DurationMs))}
}

// size stands in for the prompt's tokens, which engines count only at the end.
func (r Request) size() string {
	if r.RequestBytes == 0 {
		return ""
	}
	return humanize.Bytes(uint64(r.RequestBytes))
}

// OpenSheet is the sheet of such a request.
func (r Request) OpenSheet() *Sheet {
	s := r.heading()
	s.Text = "In flight. These times are rough: the exact timeline and the notes come when it ends."
	s.Bar = new(r.OpenStrip().Bar)
	s.fact("Request's size", r.size())
	s.fact("Open for", duration(r.DurationMs))
	s.fact("First token after", duration(r.TTFTMs))
	s.fact("Tokens so far", tokens(asFloat(r.OutputTokens)))
	return s
}

// Empty is the live page before its first request.
type Empty struct {
	Command string `json:"command"`
	Hint    string `json:"hint"`
}

// NewEmpty takes the proxy's URL, if it has one, and how many requests it has relayed unmeasured.
func NewEmpty(url string, unmeasured int) *Empty {
	e := &Empty{Hint: "Put the name of your model for MODEL."}
	e.Command = "curl -N " + cmp.Or(url, "http://127.0.0.1:8410") + `/v1/chat/completions \
  -H 'Content-Type: application/json' \
  -d '{"model": "MODEL", "stream": true, "max_tokens": 100,
       "messages": [{"role": "user", "content": "Hello"}]}'`
	if url == "" {
		e.Hint += " The address is that of --listen. With --intercept, set HTTPS_PROXY for the client instead."
	}
	if unmeasured > 0 {
		e.Hint += " Relayed unmeasured so far: " + plural(unmeasured, "request") + ", such as those for /v1/models."
	}
	return e
}
