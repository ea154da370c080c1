package why

import (
	"cmp"
	"math"
	"slices"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis/model"
	"github.com/tokwire/tokwire/internal/engines"
	"github.com/tokwire/tokwire/sseparse"
)

// mostCompared bounds the engines that one is held against, since there can be any number.
const mostCompared = 16

// stillOpen is the file of the requests that are in none yet.
const stillOpen = -1

// sourceKey tells records apart that may come from different engines: one upstream can be a router to several models,
// and every sidecar in a fleet may call its own engine localhost:8000.
type sourceKey struct {
	file           int
	instance       string
	replica, model string
	asked          string // the model that the request named
}

// source holds the requests of one key.
type source struct {
	sourceKey
	Engine
	requests    []*request
	isRouted    bool       // a router named its backend
	sent, ended model.Span // from the first such time of a request to the last
}

func newSource(key sourceKey, fileName string, record *accounting.Record) *source {
	never := model.Span{Start: math.Inf(1), End: math.Inf(-1)}
	s := &source{
		sourceKey: key, isRouted: record.Backend != "", sent: never, ended: never,
		Engine: Engine{Upstream: record.Upstream, Model: key.model, File: fileName, API: sseparse.API(record.API), Profile: engines.Generic},
	}
	if key.replica != record.Upstream {
		s.Replica = key.replica
	}
	return s
}

// recognise takes the engine's name, which a record has only once it has been found out.
func (s *source) recognise(record *accounting.Record) {
	if s.Profile == engines.Generic {
		s.Profile = engines.Of(record.Engine)
	}
}

func (s *source) add(r *request) {
	s.requests = append(s.requests, r)
	s.sent = model.Span{Start: min(s.sent.Start, r.Sent), End: max(s.sent.End, r.Sent)}
	s.ended = model.Span{Start: min(s.ended.Start, r.End), End: max(s.ended.End, r.End)}
}

// unrouted lists the open requests whose backend is not known yet, by their upstream. They may be on any of its backends.
func unrouted(sources []*source) map[string][]*request {
	open := map[string][]*request{}
	for _, s := range sources {
		if s.file == stillOpen && !s.isRouted {
			open[s.Upstream] = append(open[s.Upstream], s.requests...)
		}
	}
	return open
}

// groupByEngine joins the sources that one engine served. Each group's first source has the engine's own name for its model.
func groupByEngine(sources []*source) [][]*source {
	sources = slices.Clone(sources)
	slices.SortStableFunc(sources, func(a, b *source) int { return cmp.Compare(len(b.requests), len(a.requests)) })
	// A request that got no answer keeps the client's name for the model, where the others have the engine's.
	aliases := map[[2]string]string{}
	for _, s := range slices.Backward(sources) {
		if s.asked != s.model {
			aliases[[2]string{s.replica, s.asked}] = s.model
		}
	}

	var groups [][]*source
	byReplica := map[string][]int{}
	for _, s := range sources {
		if s.asked == s.model {
			s.Model = cmp.Or(aliases[[2]string{s.replica, s.model}], s.model)
		}
		candidates := byReplica[s.replica]
		candidates = candidates[:min(len(candidates), mostCompared)]
		if i := slices.IndexFunc(candidates, func(group int) bool { return s.belongsTo(groups[group]) }); i >= 0 {
			groups[candidates[i]] = append(groups[candidates[i]], s)
			continue
		}
		byReplica[s.replica] = append(byReplica[s.replica], len(groups))
		groups = append(groups, []*source{s})
	}
	return groups
}

// belongsTo takes a group of the same replica. A file that follows the group's in time is the same engine, rotated.
// Beside them, or with another model, it takes evidence: stalls in one that end at the other's first tokens.
func (s *source) belongsTo(group []*source) bool {
	beside := false
	for _, other := range group {
		// Records are written as requests end. So rotated files share no ends, and only a few sendings.
		sideBySide := sharesMoreThan(0.1, s.ended, other.ended) || sharesMoreThan(0.5, s.sent, other.sent)
		twoFiles := other.instance != s.instance || (other.file != s.file && other.file != stillOpen && s.file != stillOpen)
		beside = beside || (twoFiles && other.Model == s.Model && sideBySide)
	}
	if !beside && s.Model == group[0].Model {
		return true
	}
	return slices.ContainsFunc(group[:min(len(group), mostCompared)], func(other *source) bool {
		both := model.Span{Start: max(s.sent.Start, other.sent.Start), End: min(s.ended.End, other.ended.End)}
		own, others := s.during(both), other.during(both)
		return model.StallAtFirstTokens(own, others) || model.StallAtFirstTokens(others, own)
	})
}

// during returns as many of the requests of a span as it takes to compare two sources.
func (s *source) during(span model.Span) (requests []*model.Request) {
	for _, r := range s.requests {
		if r.life().Overlap(span) > 0 && len(requests) < model.Tuned().Window {
			requests = append(requests, &r.Request)
		}
	}
	return requests
}

// sharesMoreThan reports whether two spans have more than this share of the shorter in common.
func sharesMoreThan(share float64, a, b model.Span) bool {
	return min(a.End, b.End)-max(a.Start, b.Start) > share*min(a.Ms(), b.Ms())
}
