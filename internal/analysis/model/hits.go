package model

import (
	"slices"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/explain"
)

// This file serves engines that do not say how many tokens they had cached, as vLLM does not by default. A record still
// says what a cache could have held. The steps' times then show whether the engine has one.

// likelyHit returns what a healthy cache would have held of a prompt, and the part of that which others share.
func likelyHit(record *accounting.Record) (tokens, shared int32) {
	prompt := count(valueOf(record.PromptTokens))
	if record.CacheMiss != "" || prompt == 0 {
		return 0, 0
	}
	shared = int32(min(max(record.SetupShare, 0), 1) * float64(prompt-1))
	if reusable, known := explain.ReusableTokens(record); known && record.Changed == "" {
		return max(min(count(reusable), prompt-1), shared), shared
	}
	return shared, shared
}

// CachedTokens is the part of a record's prompt that the engine did not have to read.
func (m *Model) CachedTokens(record *accounting.Record) int {
	if m.HidesHits {
		tokens, _ := likelyHit(record)
		return int(tokens)
	}
	return min(valueOf(record.CachedTokens), valueOf(record.PromptTokens))
}

// mayHideHits reports whether no request has a count of cached tokens, although some could have hit a cache.
func mayHideHits(requests []*Request) bool {
	reports := slices.ContainsFunc(requests, func(r *Request) bool { return r.reportsHit })
	return !reports && slices.ContainsFunc(requests, func(r *Request) bool { return r.likelyHit > 0 })
}

// assumeHits returns copies of the requests as an engine with a cache would have counted them, and as one without would.
func assumeHits(requests []*Request) (with, without []*Request) {
	for _, r := range requests {
		missed := *r
		missed.mayBeCached = false
		hit := missed
		hit.Cached = r.likelyHit
		with, without = append(with, &hit), append(without, &missed)
	}
	return with, without
}
