package exporter

import (
	"cmp"
	"slices"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/explain"
	"github.com/tokwire/tokwire/internal/note"
)

// causeLabel names the label for a miss's cause. It gives way to a user's label, which may be older than ours.
func causeLabel(userLabels []string) string {
	if slices.Contains(userLabels, "cause") {
		return "miss_cause"
	}
	return "cause"
}

// reuse counts what a later turn could have taken from the cache, and what it did not.
func (o *observation) reuse(r *accounting.Record) {
	if r.HasNote(note.Continued) {
		o.continued(r)
	}
	reusable, known := explain.ReusableTokens(r)
	if !known {
		return
	}
	o.total(reusableTokens, &reusable, 0)
	if r.CachedTokens == nil && r.CacheMiss == "" {
		return // this server may never report its cache
	}

	// Every cause starts at 0, since rate() cannot see the value with which a series appears.
	for _, cause := range explain.MissCauses() {
		missed := o.at(missedTokens, extra{cause})
		if cause == r.CacheMiss {
			missed.value += float64(explain.MissedTokens(r))
		}
	}
}

func (o *observation) continued(r *accounting.Record) {
	o.total(continuedTurns, new(1), 0)
	if r.PromptTokens != nil {
		o.total(continuedTokens, new(*r.PromptTokens-*cmp.Or(r.CachedTokens, new(0))), 0)
	}
}
