package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/tokwire/tokwire/internal/explain"
)

const (
	// leastCulpritMs is the least that a prompt must have cost a request to be named.
	leastCulpritMs = 25
	mostCulprits   = 10
	mostVictims    = 5
)

// roughly writes a time with no more digits than the analysis can vouch for.
func roughly(ms float64) string {
	switch {
	case ms < 9.95:
		return fmt.Sprintf("%.1f ms", ms)
	case ms < 999.5:
		return fmt.Sprintf("%.0f ms", ms)
	case ms < 99_950:
		return fmt.Sprintf("%.1f s", ms/1000)
	}
	return humanize.Comma(int64(ms/1000+0.5)) + " s"
}

// counted writes "1 stream" or "2,630 streams".
func counted(n int, noun string) string {
	return humanize.Comma(int64(n)) + " " + english.PluralWord(n, noun, "")
}

func percent(part, whole float64) string { return fmt.Sprintf("%.0f%%", 100*part/whole) }

// culprit is a prompt, and the time that it cost others.
type culprit struct {
	*prompt
	ms float64
}

// costliestFirst reads a map in a fixed order.
func costliestFirst(blamed map[*prompt]float64) []culprit {
	culprits := make([]culprit, 0, len(blamed))
	for p, ms := range blamed {
		culprits = append(culprits, culprit{p, ms})
	}
	slices.SortFunc(culprits, byCost)
	return culprits
}

func byCost(a, b culprit) int { return cmp.Or(cmp.Compare(b.ms, a.ms), cmp.Compare(a.done, b.done)) }

// withIDs adds the culprits' ids to a list, once each.
func (e *engine) withIDs(ids []string, culprits []culprit) []string {
	for _, c := range culprits {
		ids = withID(ids, e.requests[c.request])
	}
	return ids
}

func withID(ids []string, r *request) []string {
	if id := r.name(); id != "" && len(ids) < mostCulprits && !slices.Contains(ids, id) {
		return append(ids, id)
	}
	return ids
}

func nameOf(r *request) string { return explain.Printable(cmp.Or(r.name(), "a request with no id")) }

// introduce names a prompt with what an operator would look for, as in "req-81 (user=batch, 2,630 uncached tokens)".
func (e *engine) introduce(p *prompt) string {
	r := e.requests[p.request]
	var details []string
	if tags := r.tags(); tags != "" {
		details = append(details, tags)
	}
	switch {
	case p.kind == recomputed:
		details = append(details, "computed again after its preemption")
	case p.kind == interrupted:
		details = append(details, counted(r.uncachedTokens(), "uncached token"), "preempted while it was read")
	case r.mostlyMissed():
		details = append(details, counted(r.uncachedTokens(), "uncached token")+" after a cache miss")
	case r.promptTokens != unknown:
		details = append(details, counted(r.uncachedTokens(), "uncached token"))
	case r.sight == abandoned:
		details = append(details, "given up before its first token")
	}
	if len(details) == 0 {
		return nameOf(r)
	}
	return fmt.Sprintf("%s (%s)", nameOf(r), explain.Printable(strings.Join(details, ", ")))
}
