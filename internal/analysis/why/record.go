package why

import (
	"maps"
	"math"
	"slices"
	"strings"
	"unique"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/engines"
	"github.com/tokwire/tokwire/internal/explain"
	"github.com/tokwire/tokwire/internal/note"
)

// newRequest takes a record that has a duration. start is its time on the analysis's clock.
func newRequest(record *accounting.Record, start float64) request {
	r := request{
		ids:             joinIDs(record),
		context:         unique.Make(context{tags: tagsInWords(record.Tags), change: cacheChangeOf(record)}),
		proxyMs:         float32(valueOr(record.ProxyMs, 0)),
		durationMs:      *record.DurationMs,
		claimedQueueMs:  unknown,
		claimedPromptMs: unknown,
	}
	r.sent = start + float64(r.proxyMs)
	r.takeCounts(record)

	timesAreTheEngines := !record.HasNote(note.SlowClient) && !record.HasNote(note.Buffered)
	switch {
	case record.TTFTMs != nil && timesAreTheEngines:
		r.takeStream(record)
	case explain.AbandonedWaitMs(record) != nil:
		r.sight = abandoned
	case timesAreTheEngines:
		r.takeClaimedCourse(record)
	}
	return r
}

func (r *request) takeCounts(record *accounting.Record) {
	r.promptTokens = count(valueOr(record.PromptTokens, unknown))
	r.cachedTokens = min(count(valueOr(record.CachedTokens, 0)), max(r.promptTokens, 0))
	r.missedTokens = count(explain.MissedTokens(record))
	r.laterTokens = count(record.ITLCount / max(record.Choices, 1))
}

func (r *request) takeStream(record *accounting.Record) {
	r.sight = streamed
	ttftMs := min(*record.TTFTMs, r.durationMs)
	r.ttftMs = float32(ttftMs)
	r.decodeMs = float32(min(valueOr(record.DecodeMs, 0), r.durationMs-ttftMs))
	r.stallMs = float32(valueOr(record.MaxGapMs, 0))
	headersWhenQueued := engines.Of(record.Engine).Schedule.HeadersWhenQueued
	if headersMs := valueOr(record.HeadersMs, 0); headersWhenQueued && headersMs > 0 && headersMs < ttftMs-leastToleranceMs {
		r.frontMs = float32(headersMs)
	}
	r.takeStalls(record)
	r.takeLateness(record)

	audited := record.Verdict == accounting.Agrees && record.UnaccountedMs != nil && record.Claimed != nil
	if audited {
		r.claimedQueueMs = r.partOfTTFT(record.Claimed.QueueMs)
		r.claimedPromptMs = r.partOfTTFT(record.Claimed.PromptMs)
	}
}

func (r *request) partOfTTFT(ms *float64) float32 {
	if ms == nil || *ms < 0 {
		return unknown
	}
	return min(float32(*ms), r.ttftMs)
}

func (r *request) takeStalls(record *accounting.Record) {
	summary := *record
	if summary.UsualGapMs == nil || summary.StallMs == nil {
		summary.FindStalls()
	}
	if summary.UsualGapMs == nil || summary.StallMs == nil {
		return
	}
	r.sight = detailed
	r.usualGapMs = float32(*summary.UsualGapMs)
	r.stallMs = min(float32(*summary.StallMs), r.decodeMs)
	r.stalls = make([]stretch, 0, len(summary.Stalls))

	// A file may have been edited, and all that follows relies on stretches that lie in order within the stream.
	earliestMs := r.ttftMs
	for _, s := range summary.Stalls {
		startMs := max(float32(s.StartMs), earliestMs)
		endMs := min(float32(s.EndMs), r.ttftMs+r.decodeMs)
		if endMs <= startMs {
			continue
		}
		r.stalls = appendStretch(r.stalls, startMs, endMs, float32(s.LostMs), s.Gaps)
		earliestMs = endMs
	}
}

// takeLateness looks beyond the relay's lag. When tokwire reads very late the kernel has merged the packets, and gives
// them the last one's time. That leaves a long gap that brought all its tokens, and so is no stall.
func (r *request) takeLateness(record *accounting.Record) {
	r.lateMs = float32(valueOr(record.RelayLagMs, 0))
	if !record.HasNote(note.LateRead) || r.sight != detailed {
		return
	}
	var costliestMs float32
	for _, s := range r.stalls {
		costliestMs = max(costliestMs, float32(s.lostMs()))
	}
	if maxGapMs := float32(valueOr(record.MaxGapMs, 0)); costliestMs < maxGapMs/2 {
		r.lateMs = max(r.lateMs, maxGapMs-r.usualGapMs)
	}
}

// takeClaimedCourse places the first token of an answer that was not streamed, if the engine's timings fit its duration.
func (r *request) takeClaimedCourse(record *accounting.Record) {
	c := record.Claimed
	if c == nil || c.PromptMs == nil || c.DecodeMs == nil || record.Verdict == accounting.Disagrees {
		return
	}
	fits := *c.PromptMs >= 0 && *c.DecodeMs >= 0 && *c.PromptMs+*c.DecodeMs <= r.durationMs
	if !fits {
		return
	}
	r.sight = claimed
	r.ttftMs = float32(r.durationMs - *c.DecodeMs)
	r.decodeMs = float32(*c.DecodeMs)
	r.claimedQueueMs = r.partOfTTFT(c.QueueMs)
	r.claimedPromptMs = r.partOfTTFT(c.PromptMs)
	r.laterTokens = count(max(valueOr(record.OutputTokens, 0)-1, 0))
}

func tagsInWords(tags map[string]string) string {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(tags)) {
		// Every record of "tokwire run" has this tag, and it tells no request from another.
		if name != "run" {
			words = append(words, name+"="+tags[name])
		}
	}
	return strings.Join(words, ", ")
}

func count(n int) int32 { return int32(min(n, math.MaxInt32)) }

func valueOr[T int | float64](v *T, otherwise T) T {
	if v == nil {
		return otherwise
	}
	return *v
}

func joinIDs(record *accounting.Record) string {
	if record.ServerID == "" {
		return record.ID
	}
	return record.ID + "\x00" + record.ServerID
}
