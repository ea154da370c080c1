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

// tally accumulates what a Summary is derived from. Tallies add up, and a digest stores their exported members.
type tally struct {
	activity
	Requests, Streams, PeakInFlight int

	Covered     history.Period
	withoutTime int
	runs        runs
	timeline    timeline // only with Options.KeepRuns

	Outcomes, Statuses, Notes  names
	Upstreams, Engines, Models names

	Prompt, Cached, Output, Reasoning *int // tokens, in all
	Figures                           figureSamples
	Waits                             [waitKinds]waits

	CacheCoverage, ITLCoverage, ExactTTFT, ExactDecode Coverage

	Caches caches
	Audits map[string]*audit // by finish reason
}

// The silences in which a request can end.
const (
	abandoned = iota
	abandonedUnstreamed
	abandonedBeforeContent
	finalStall
	waitKinds
)

// addTotal adds to a sum that is unknown until something is added.
func addTotal(total **int, n *int) {
	if n == nil {
		return
	}
	if *total == nil {
		*total = new(int)
	}
	**total += *n
}

func (t *tally) add(r *accounting.Record, slo SLO) {
	t.addCounts(r)
	t.addEnd(r, slo)
	t.addTokens(r)
	t.Figures.add(r)
	if Timed(r) {
		t.addTimings(r)
	}
	if r.Verdict != "" {
		entry(&t.Audits, cmp.Or(r.FinishReason, history.None)).add(r)
	}
}

func (t *tally) addCounts(r *accounting.Record) {
	t.Requests++
	if r.Stream {
		t.Streams++
	}
	if history.HasTime(r) {
		t.OpenMs += history.OpenMs(r)
		t.Covered.Extend(r)
	} else {
		t.withoutTime++
	}
	t.PeakInFlight = max(t.PeakInFlight, r.InFlight)
	t.Outcomes.add(r.Outcome)
	t.Upstreams.add(r.Upstream)
	t.Engines.add(r.Engine)
	t.Models.add(r.Model)
	for _, code := range r.Notes {
		t.Notes.add(code)
	}
	if r.Outcome == accounting.HTTPError && r.Status != 0 {
		t.Statuses.add(strconv.Itoa(r.Status))
	}
}

func (t *tally) addTokens(r *accounting.Record) {
	addTotal(&t.Prompt, r.PromptTokens)
	addTotal(&t.Cached, r.CachedTokens)
	addTotal(&t.Output, r.OutputTokens)
	addTotal(&t.Reasoning, r.ReasoningTokens)
	t.PromptTokens += float64(OrZero(r.PromptTokens))
	t.OutputTokens += float64(OrZero(r.OutputTokens))
	t.Caches.add(r)
	if r.PromptTokens != nil {
		t.CacheCoverage.count(r.CachedTokens != nil)
	}
}

func (t *tally) addTimings(r *accounting.Record) {
	if r.TTFTMs != nil {
		t.ExactTTFT.count(!r.HasNote(note.TTFTUpperBound))
	}
	if tpotMs := TPOTMs(r); tpotMs != nil && r.ITLCount > 0 {
		// DecodeMs would not do: with several choices it is less than the sum of their gaps.
		t.GapsMs += float64(r.ITLCount) * *tpotMs
		t.Gaps += float64(r.ITLCount)
		t.ExactDecode.count(r.Attribution == accounting.Exact)
		t.ITLCoverage.count(len(r.Arrivals) > 0)
	}
	t.Waits[abandoned].add(r, explain.AbandonedWaitMs(r))
	t.Waits[abandonedUnstreamed].add(r, explain.UnstreamedWaitMs(r))
	t.Waits[abandonedBeforeContent].add(r, explain.LeastFirstContentMs(r))
	t.Waits[finalStall].add(r, explain.FinalStallMs(r))
}

// merge leaves out the runs, and the audit's medians and example.
func (t *tally) merge(other *tally) {
	t.activity.merge(&other.activity)
	t.Requests += other.Requests
	t.Streams += other.Streams
	t.PeakInFlight = max(t.PeakInFlight, other.PeakInFlight)
	t.Covered.Include(other.Covered)
	t.withoutTime += other.withoutTime
	t.Outcomes.merge(other.Outcomes)
	t.Statuses.merge(other.Statuses)
	t.Notes.merge(other.Notes)
	t.Upstreams.merge(other.Upstreams)
	t.Engines.merge(other.Engines)
	t.Models.merge(other.Models)
	addTotal(&t.Prompt, other.Prompt)
	addTotal(&t.Cached, other.Cached)
	addTotal(&t.Output, other.Output)
	addTotal(&t.Reasoning, other.Reasoning)
	t.CacheCoverage.merge(other.CacheCoverage)
	t.ITLCoverage.merge(other.ITLCoverage)
	t.ExactTTFT.merge(other.ExactTTFT)
	t.ExactDecode.merge(other.ExactDecode)
	for f := range t.Figures {
		t.Figures[f].merge(&other.Figures[f])
	}
	for kind := range t.Waits {
		t.Waits[kind].Outcomes.merge(other.Waits[kind].Outcomes)
		t.Waits[kind].Ms.merge(&other.Waits[kind].Ms)
	}
	for name, one := range other.Caches {
		entry(&t.Caches, name).merge(*one)
	}
	for reason, one := range other.Audits {
		entry(&t.Audits, reason).Verdicts.merge(one.Verdicts)
		entry(&t.Audits, reason).Findings.merge(one.Findings)
	}
}

// elapsedMs leaves out the time between runs. It is zero if any record has no time, because rates over the others' time
// would be too high.
func (t *tally) elapsedMs() float64 {
	if t.withoutTime > 0 {
		return 0
	}
	return msWithout(t.Covered, t.runs.pauses())
}

// summary is given the whole report's builder, since a group may hold only the misses of a model that reports hits.
func (t *tally) summary(whole *Builder) Summary {
	s := Summary{
		Requests:  t.Requests,
		Outcomes:  map[string]int{},
		Statuses:  t.Statuses,
		Upstreams: CommonestFirst(t.Upstreams),
		Engines:   CommonestFirst(t.Engines),
		Models:    CommonestFirst(t.Models),
		Notes:     t.Notes,

		Covered:             t.Covered,
		RequestsWithoutTime: t.withoutTime,
		PeakInFlight:        t.PeakInFlight,

		PromptTokens:    t.Prompt,
		CachedTokens:    t.Cached,
		OutputTokens:    t.Output,
		ReasoningTokens: t.Reasoning,
		CacheHitRate:    t.Caches.hitRate(whole.all.Caches),
		CacheCoverage:   t.CacheCoverage.result(),

		Distributions: t.Figures.result(),

		Abandoned:           t.Waits[abandoned].result(),
		AbandonedUnstreamed: t.Waits[abandonedUnstreamed].result(),
		FinalStalls:         t.Waits[finalStall].result(),

		MeanITLMs:   Ratio(t.GapsMs, t.Gaps),
		ITLCoverage: t.ITLCoverage.result(),
		ExactTTFT:   t.ExactTTFT.result(),
		ExactDecode: t.ExactDecode.result(),

		tally: t,
		whole: whole,
	}
	if t.withoutTime == 0 {
		s.Start = t.Covered.Since.UTC()
	}
	s.TTFTAtLeastMs = lowerBounds(s.TTFTMs, &t.Waits[abandoned].Ms)
	s.FirstContentAtLeastMs = lowerBounds(s.FirstContentMs, &t.Waits[abandonedBeforeContent].Ms)
	maps.Copy(s.Outcomes, t.Outcomes)
	if len(t.runs) > 1 {
		s.Runs = len(t.runs)
	}
	if len(whole.options.SLO) > 0 && t.Requests > 0 {
		s.Goodput = whole.goodput(t.judged)
		s.Goodput.Share = *Ratio(s.Goodput.Requests, t.Requests)
	}
	s.setRates(&t.activity, t.elapsedMs(), t)
	for _, reason := range slices.Sorted(maps.Keys(t.Audits)) {
		s.Audit = append(s.Audit, t.Audits[reason].result(reason))
	}
	return s
}

// setRates sets the figures that are over time. Those of tokens need counts in the given tally.
func (s *Summary) setRates(a *activity, elapsedMs float64, counted *tally) {
	seconds := elapsedMs / 1000
	s.ElapsedMs = nil
	if elapsedMs > 0 {
		s.ElapsedMs = new(tidy(elapsedMs))
	}
	s.RequestsPerSecond = Ratio(float64(a.Answers), seconds)
	s.MeanConcurrency = Ratio(a.OpenMs, elapsedMs)
	if counted.Output != nil {
		s.OutputTokensPerSecond = Ratio(a.OutputTokens, seconds)
	}
	if counted.Prompt != nil {
		s.TotalTokensPerSecond = Ratio(a.PromptTokens+a.OutputTokens, seconds)
	}
	if s.Goodput != nil {
		s.Goodput.PerSecond = Ratio(float64(s.whole.goodput(a.judged).Requests), seconds)
	}
}
