package why

import (
	"cmp"
	"slices"

	"github.com/tokwire/tokwire/internal/engines"
	"github.com/tokwire/tokwire/sseparse"
)

// sourceKey tells records apart that may come from different engines: one upstream can be a router to several models,
// and every sidecar in a fleet may call its own engine localhost:8000.
type sourceKey struct {
	file            int
	upstream, model string
}

// source holds the requests of one key.
type source struct {
	sourceKey
	fileName string
	profile  *engines.Profile
	api      sseparse.API // of its first request
	requests []*request

	sent, ended span // from the first such time of a request to the last
	firstTokens instants
}

const (
	// mostCompared bounds the engines that a source is held against, since an upstream can have any number of models.
	mostCompared = 16
	// mostTrials is enough to show that two sources share an engine.
	mostTrials = 2000
)

// groupByEngine joins the sources that one engine served. Each group's largest source comes first.
func groupByEngine(sources []*source) [][]*source {
	sources = slices.Clone(sources)
	slices.SortStableFunc(sources, func(a, b *source) int { return cmp.Compare(len(b.requests), len(a.requests)) })

	var groups [][]*source
	byUpstream := map[string][]int{}
	for _, s := range sources {
		s.index()
		candidates := byUpstream[s.upstream]
		candidates = candidates[:min(len(candidates), mostCompared)]
		found := slices.IndexFunc(candidates, func(group int) bool { return s.belongsTo(groups[group]) })
		if found >= 0 {
			groups[candidates[found]] = append(groups[candidates[found]], s)
			continue
		}
		byUpstream[s.upstream] = append(byUpstream[s.upstream], len(groups))
		groups = append(groups, []*source{s})
	}
	for _, s := range sources {
		s.firstTokens = nil
	}
	return groups
}

func (s *source) index() {
	s.ended = span{s.requests[0].end(), s.requests[0].end()}
	s.sent = span{s.requests[0].sent, s.requests[0].sent}
	for _, r := range s.requests {
		s.sent = span{min(s.sent.start, r.sent), max(s.sent.end, r.sent)}
		s.ended = span{min(s.ended.start, r.end()), max(s.ended.end, r.end())}
		if r.sight >= streamed {
			s.firstTokens = append(s.firstTokens, r.firstToken())
		}
	}
	slices.Sort(s.firstTokens)
}

// belongsTo takes a group of the same upstream. A file that follows the group's in time is the same engine, rotated.
// Beside them, it takes evidence: stalls in one that end at the other's first tokens.
func (s *source) belongsTo(group []*source) bool {
	var c coincidences
	beside := false
	for _, other := range group {
		// Records are written as requests end. So rotated files share no ends, and only a few sendings.
		sideBySide := sharesMoreThan(0.1, s.ended, other.ended) || sharesMoreThan(0.5, s.sent, other.sent)
		beside = beside || (other.model == s.model && sideBySide)
		if (span{s.sent.start, s.ended.end}).overlaps(span{other.sent.start, other.ended.end}) {
			tryStallEnds(&c, s.requests, other.firstTokens)
			tryStallEnds(&c, other.requests, s.firstTokens)
		}
	}
	return (!beside && s.model == group[0].model) || c.beyondChance(0.03)
}

// sharesMoreThan reports whether two spans have more than this share of the shorter in common.
func sharesMoreThan(share float64, a, b span) bool {
	return min(a.end, b.end)-max(a.start, b.start) > share*min(a.ms(), b.ms())
}

// tryStallEnds holds the ends of the requests' clear stalls against first tokens. The streams of an engine all stall
// together, so ends that lie close count as one trial.
func tryStallEnds(c *coincidences, requests []*request, firstTokens instants) {
	var stalls []span
	for _, r := range requests {
		if len(stalls) >= 10*mostTrials {
			break
		}
		for _, s := range r.stalls {
			if s.lostMs() >= clearStallMs {
				stalls = append(stalls, r.spanOf(s))
			}
		}
	}
	slices.SortFunc(stalls, func(a, b span) int { return cmp.Compare(a.end, b.end) })
	for i, s := range stalls {
		if i == 0 || s.end-stalls[i-1].end > endToleranceMs(s) {
			toleranceMs := endToleranceMs(s)
			if firstTokens.hasNear(s.end, leastToleranceMs) {
				toleranceMs = leastToleranceMs // a close hit says more
			}
			c.try(firstTokens, s.end, toleranceMs)
		}
	}
}

// endToleranceMs is how far a first token may be from the end of the stall that its prompt made. A busy machine blurs
// that by more than the usual tolerance, which a long stall can bear.
func endToleranceMs(stall span) float64 {
	return clamp(stall.ms()/50, leastToleranceMs, 8*leastToleranceMs)
}
