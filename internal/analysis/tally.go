package analysis

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/explain"
	"github.com/tokwire/tokwire/internal/history"
	"github.com/tokwire/tokwire/internal/note"
)

// tally accumulates what a Summary is derived from.
type tally struct {
	requests     int
	answers      int
	peakInFlight int
	streams      int

	covered     history.Period
	openMs      float64 // the sum of the times for which requests were open
	withoutTime int
	runs        runs
	timeline    timeline // only with Options.KeepRuns

	outcomes, statuses, notes  names
	upstreams, engines, models names

	prompt, cached, output, reasoning total // tokens, in all
	figures                           figureSamples

	abandoned, abandonedUnstreamed, finalStalls waits
	contentWaits                                samples // of the streams that were given up before their first content

	gapsMs float64 // the sum of all inter-token latencies
	gaps   float64 // and their number

	cacheCoverage, itlCoverage, exactTTFT, exactDecode Coverage

	judged judged
	caches caches
	audits map[string]*audit // by finish reason
}

// total is a sum that is unknown until something is added.
type total struct {
	sum   int
	known bool
}

func (t *total) add(n *int) {
	if n != nil {
		t.sum += *n
		t.known = true
	}
}

func (t *total) result() *int {
	if !t.known {
		return nil
	}
	return new(t.sum)
}

func (t *tally) add(r *accounting.Record, slo SLO) {
	t.addCounts(r)
	t.figures.add(r)
	t.caches.add(r)
	if r.PromptTokens != nil {
		t.cacheCoverage.count(r.CachedTokens != nil)
	}
	if Timed(r) {
		t.addTimings(r)
		t.addWaits(r)
	}
	if r.Verdict != "" {
		if t.audits == nil {
			t.audits = map[string]*audit{}
		}
		entry(t.audits, cmp.Or(r.FinishReason, history.None)).add(r)
	}
	t.judged[slo.Judge(r)]++
}

func (t *tally) addCounts(r *accounting.Record) {
	t.requests++
	if r.Stream {
		t.streams++
	}
	if history.HasTime(r) {
		t.openMs += history.OpenMs(r)
		t.covered.Extend(r)
	} else {
		t.withoutTime++
	}
	t.peakInFlight = max(t.peakInFlight, r.InFlight)
	t.outcomes.add(r.Outcome)
	t.upstreams.add(r.Upstream)
	t.engines.add(r.Engine)
	t.models.add(r.Model)
	for _, code := range r.Notes {
		t.notes.add(code)
	}
	t.prompt.add(r.PromptTokens)
	t.cached.add(r.CachedTokens)
	t.output.add(r.OutputTokens)
	t.reasoning.add(r.ReasoningTokens)
	switch {
	case answered(r):
		t.answers++
	case r.Outcome == accounting.HTTPError && r.Status != 0:
		t.statuses.add(strconv.Itoa(r.Status))
	}
}

func (t *tally) addTimings(r *accounting.Record) {
	if r.TTFTMs != nil {
		t.exactTTFT.count(!r.HasNote(note.TTFTUpperBound))
	}
	if tpotMs := TPOTMs(r); tpotMs != nil && r.ITLCount > 0 {
		// DecodeMs would not do: with several choices it is less than the sum of their gaps.
		t.gapsMs += float64(r.ITLCount) * *tpotMs
		t.gaps += float64(r.ITLCount)
		t.exactDecode.count(r.Attribution == accounting.Exact)
		t.itlCoverage.count(len(r.Arrivals) > 0)
	}
}

// addWaits takes the silences in which a request ended.
func (t *tally) addWaits(r *accounting.Record) {
	t.abandoned.add(r, explain.AbandonedWaitMs(r))
	t.abandonedUnstreamed.add(r, explain.UnstreamedWaitMs(r))
	addKnown(&t.contentWaits, explain.LeastFirstContentMs(r))
	t.finalStalls.add(r, explain.FinalStallMs(r))
}

// elapsedMs leaves out the time between runs. It is zero if any record has no time, because rates over the others' time
// would be too high.
func (t *tally) elapsedMs() float64 {
	if t.withoutTime > 0 {
		return 0
	}
	return msWithout(t.covered, t.runs.pauses())
}

// summary is given the whole report's builder, since a group may hold only the misses of a model that reports hits.
func (t *tally) summary(whole *Builder) Summary {
	elapsedMs := t.elapsedMs()
	perSecond := func(n int) *float64 { return Ratio(float64(n), elapsedMs/1000) }
	s := Summary{
		Requests:  t.requests,
		Outcomes:  map[string]int{},
		Statuses:  maps.Clone(t.statuses),
		Upstreams: CommonestFirst(t.upstreams),
		Engines:   CommonestFirst(t.engines),
		Models:    CommonestFirst(t.models),
		Notes:     maps.Clone(t.notes),

		Covered:             t.covered,
		RequestsWithoutTime: t.withoutTime,
		RequestsPerSecond:   perSecond(t.answers),
		MeanConcurrency:     Ratio(t.openMs, elapsedMs),
		PeakInFlight:        t.peakInFlight,

		PromptTokens:    t.prompt.result(),
		CachedTokens:    t.cached.result(),
		OutputTokens:    t.output.result(),
		ReasoningTokens: t.reasoning.result(),
		CacheHitRate:    t.caches.hitRate(whole.all.caches),
		CacheCoverage:   t.cacheCoverage.result(),

		Distributions: t.figures.result(),

		Abandoned:           t.abandoned.result(),
		AbandonedUnstreamed: t.abandonedUnstreamed.result(),
		FinalStalls:         t.finalStalls.result(),

		MeanITLMs:   Ratio(t.gapsMs, t.gaps),
		ITLCoverage: t.itlCoverage.result(),
		ExactTTFT:   t.exactTTFT.result(),
		ExactDecode: t.exactDecode.result(),

		tally: t,
		whole: whole,
	}
	if t.withoutTime == 0 {
		s.Start = t.covered.Since.UTC()
	}
	s.TTFTAtLeastMs = lowerBounds(s.TTFTMs, t.abandoned.ms.distribution(fractional))
	s.FirstContentAtLeastMs = lowerBounds(s.FirstContentMs, t.contentWaits.distribution(fractional))
	maps.Copy(s.Outcomes, t.outcomes)
	if len(t.runs) > 1 {
		s.Runs = len(t.runs)
	}
	if elapsedMs > 0 {
		s.ElapsedMs = new(tidy(elapsedMs))
	}
	if t.output.known {
		s.OutputTokensPerSecond = perSecond(t.output.sum)
	}
	if t.prompt.known {
		s.TotalTokensPerSecond = perSecond(t.prompt.sum + t.output.sum)
	}
	if slo := whole.options.SLO; len(slo) > 0 && t.requests > 0 {
		s.Goodput = t.judged.goodput(slo, whole.all.streams > 0)
		s.Goodput.Share = *Ratio(s.Goodput.Requests, t.requests)
		s.Goodput.PerSecond = perSecond(s.Goodput.Requests)
	}
	for _, reason := range slices.Sorted(maps.Keys(t.audits)) {
		s.Audit = append(s.Audit, t.audits[reason].result(reason))
	}
	return s
}
