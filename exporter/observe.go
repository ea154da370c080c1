package exporter

import (
	"cmp"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/explain"
	"github.com/tokwire/tokwire/internal/note"
)

// maxArrivalTokens is more than any engine sends at once. One wrong count must not outweigh every true sample.
const maxArrivalTokens = 1 << 20

// observation adds one record to one group, whose lock is held.
type observation struct {
	*group
	families *[familyCount]family
	exemplar exemplar
}

func (m *Metrics) observe(req request, r *accounting.Record, end time.Time) {
	// A slow client held back our reads, so the times are not the engine's.
	timed := !r.HasNote(note.SlowClient)
	o := observation{group: &req.set.group, families: &m.families, exemplar: exemplar{traceID: sampledTrace(r), time: end}}

	o.mu.Lock()
	finish := finishLabel(r.FinishReason)
	o.at(requests, extra{r.Outcome, finish, m.code(r.Status)}).value++
	for _, code := range r.Notes {
		o.at(notes, extra{code}).value++
	}
	o.tokens(r, req.counted)
	o.reuse(r)
	o.audit(r, finish, timed)
	if timed {
		o.waits(r, req.first)
		o.gaps(r)
		o.stalls(r)
		o.answer(r)
	}
	o.mu.Unlock()

	if timed {
		o.group = &req.upstream.group
		o.mu.Lock()
		o.seconds(proxyTime, "", r.ProxyMs)
		o.seconds(relayLag, "", r.RelayLagMs)
		o.mu.Unlock()
	}
}

func (o *observation) tokens(r *accounting.Record, counted int) {
	o.total(promptTokens, r.PromptTokens, 0)
	o.total(cachedTokens, r.CachedTokens, 0)
	o.total(generationTokens, r.OutputTokens, counted)
	o.total(reasoningTokens, r.ReasoningTokens, 0)
	if r.Outcome != accounting.OK {
		return
	}
	if r.PromptTokens != nil {
		o.sample(promptSize, "", float64(*r.PromptTokens))
	}
	if r.OutputTokens != nil {
		o.sample(generationSize, "", float64(*r.OutputTokens))
	}
}

func (o *observation) audit(r *accounting.Record, finish string, timed bool) {
	if r.Verdict != "" {
		o.at(checks, extra{finish, r.Verdict}).value++
	}
	for _, finding := range r.Findings {
		o.at(findings, extra{finish, finding}).value++
	}
	if timed && r.Claimed != nil && known(r.Claimed.DecodeMs) && known(r.ExpectedDecodeMs) {
		o.sample(decodeRatio, finish, *r.Claimed.DecodeMs / *r.ExpectedDecodeMs)
	}
}

// waits observes the times before the first output, but for those that were observed while the request was open.
func (o *observation) waits(r *accounting.Record, first firstToken) {
	bound := exactBound
	if r.HasNote(note.TTFTUpperBound) {
		bound = upperBound
	}
	if !first.ttftObserved {
		o.seconds(ttft, bound, r.TTFTMs)
	}
	if !first.contentObserved {
		o.seconds(firstContent, "", r.FirstContentMs)
	}
	o.seconds(abandonedWait, r.Outcome, explain.AbandonedWaitMs(r))
	o.seconds(unaccounted, "", r.UnaccountedMs)
}

// gaps observes the times between tokens, and the time after the last.
func (o *observation) gaps(r *accounting.Record) {
	o.seconds(maxGap, "", r.MaxGapMs)
	o.seconds(finalGap, "", explain.FinalGapMs(r))

	// Each series is looked up once, and only if there is a sample for it.
	var perToken, perArrival *series
	x := o.exemplar
	for ms, n := range r.ITL() {
		if n < 0 || n > maxArrivalTokens || !known(&ms) {
			continue
		}
		if perToken == nil {
			perToken = o.at(itl, extra{attributionLabel(r)})
		}
		x.value = ms / 1000
		perToken.observe(o.families[itl].buckets, x, uint32(n))
	}
	for ms := range explain.ArrivalGaps(r) {
		if !known(&ms) {
			continue
		}
		if perArrival == nil {
			perArrival = o.at(arrivalGap, extra{})
		}
		x.value = ms / 1000
		perArrival.observe(o.families[arrivalGap].buckets, x, 1)
	}
}

// stalls counts a hang after the last token too, or the counter would stay flat when an engine stops for good.
// A stream that lost nothing still makes the series.
func (o *observation) stalls(r *accounting.Record) {
	for _, ms := range [...]*float64{r.StallMs, explain.FinalStallMs(r)} {
		if known(ms) {
			o.at(stallTime, extra{}).value += max(*ms, 0) / 1000
		}
	}
}

// answer observes the figures that only a whole answer has.
func (o *observation) answer(r *accounting.Record) {
	if r.Outcome != accounting.OK || note.MakesNoAnswer(r.Notes) {
		return
	}
	o.seconds(e2e, "", r.DurationMs)
	if known(r.DecodeTPS) {
		o.sample(decodeRate, attributionLabel(r), *r.DecodeTPS)
		o.sample(tpot, attributionLabel(r), 1 / *r.DecodeTPS)
	}
}

func attributionLabel(r *accounting.Record) string {
	return cmp.Or(r.Attribution, accounting.Estimated)
}

// total adds what has not been counted yet. It makes the series even for a count of 0, since a series that is
// absent means that the server does not report the count.
func (o *observation) total(id familyID, n *int, counted int) {
	if n != nil {
		o.at(id, extra{}).value += float64(max(*n-counted, 0))
	}
}

func (o *observation) seconds(id familyID, label string, ms *float64) {
	if ms != nil {
		o.sample(id, label, *ms/1000)
	}
}

func (o *observation) sample(id familyID, label string, v float64) {
	if known(&v) {
		x := o.exemplar
		x.value = v
		o.at(id, extra{label}).observe(o.families[id].buckets, x, 1)
	}
}

func (m *Metrics) code(status int) string {
	switch {
	case status == 0:
		return none
	case status < 100 || status >= len(m.codes):
		return other
	}
	return m.codes[status]
}
