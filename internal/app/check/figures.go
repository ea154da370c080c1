package check

import (
	"cmp"
	"slices"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/engines"
	"github.com/tokwire/tokwire/internal/note"
)

// The values of Figure.Quality.
const (
	exact       = accounting.Exact
	estimated   = accounting.Estimated
	unavailable = "unavailable"
)

// figures says what the records of streamed chat hold. The engine's timings may come from another route's.
func (c *checker) figures(engine string, chat, timed []*accounting.Record) []Figure {
	// A delay can make one request look better or worse than the engine allows, so at least half must show it.
	mostly := func(holds func(*accounting.Record) bool) bool { return 2*len(where(chat, holds)) >= len(chat) }
	cached := slices.ContainsFunc(chat, func(r *accounting.Record) bool { return r.CachedTokens != nil })
	// A count that came only at the end matches the events of plain text, but cannot place a hidden token.
	running := engine != engines.Generic.Name && mostly(func(r *accounting.Record) bool { return r.Forced == "tokens" })

	ttft := Figure{Name: "ttft", Quality: unavailable, Remark: "No output was streamed."}
	switch {
	case mostly(func(r *accounting.Record) bool { return r.TTFTMs != nil && !r.HasNote(note.TTFTUpperBound) }):
		ttft = Figure{Name: ttft.Name, Quality: exact}
		if !running {
			ttft.Remark = "An upper bound when a parser hides tokens."
		}
	case mostly(func(r *accounting.Record) bool { return r.TTFTMs != nil }):
		ttft.Quality = estimated
		ttft.Remark = "An upper bound: the first event has many tokens."
	}

	rate := Figure{Name: "decode_rate", Quality: unavailable, Remark: "Tokens come all at once, or with no count."}
	switch {
	case mostly(func(r *accounting.Record) bool { return r.DecodeTPS != nil && r.Attribution == accounting.Exact }):
		rate = Figure{Name: rate.Name, Quality: exact}
		if !running {
			rate.Remark = "May be estimated for tool calls and speculation."
		}
	case mostly(func(r *accounting.Record) bool { return r.DecodeTPS != nil }):
		rate.Quality = estimated
		rate.Remark = "Events carry no running count."
	}

	noUsage := "The server sends no usage."
	if c.cfg.Proxy.Force == "off" {
		noUsage = "With --force off, only if the client asks."
	}
	return []Figure{
		ttft, rate,
		count("prompt_tokens", mostly(func(r *accounting.Record) bool { return r.PromptTokens != nil }), noUsage),
		count("output_tokens", mostly(func(r *accounting.Record) bool { return r.OutputTokens != nil }), noUsage),
		count("cached_tokens", cached, cacheRemark(engine)),
		audit(engine, timed),
	}
}

func count(name string, reported bool, otherwise string) Figure {
	if reported {
		return Figure{Name: name, Quality: exact}
	}
	return Figure{Name: name, Quality: unavailable, Remark: otherwise}
}

// hintsFor returns what there is to say about an engine. That is nothing if no record named one.
func hintsFor(engine string) engines.Hints {
	return engines.Of(engine).Hints
}

func cacheRemark(engine string) string {
	return cmp.Or(hintsFor(engine).NoCache, "The server reported no cache.")
}

func audit(engine string, timed []*accounting.Record) Figure {
	f := Figure{Name: "engine_timings", Quality: unavailable, Remark: "The server reports none."}
	checked := slices.ContainsFunc(timed, func(r *accounting.Record) bool { return r.ExpectedDecodeMs != nil })
	hints := hintsFor(engine)
	switch {
	case checked:
		f.Quality = exact
		f.Remark = hints.Timings
	case hints.NoTimings != "":
		f.Remark = hints.NoTimings
	case slices.ContainsFunc(timed, claims):
		f.Remark = "They could not be held against the wire."
	}
	return f
}
