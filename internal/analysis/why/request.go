package why

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"strings"
	"unique"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis/model"
	"github.com/tokwire/tokwire/internal/engines"
	"github.com/tokwire/tokwire/internal/explain"
	"github.com/tokwire/tokwire/internal/note"
)

// The most ids that are listed.
const (
	mostCulprits = 10
	mostVictims  = 5
)

// request is what is kept of a record, and what was made of it.
type request struct {
	model.Request
	id, responseID string
	context        unique.Handle[context]
	place          int
	durationMs     float64
	proxyMs        float32
	lateMs         float32 // by which tokwire read it late
	queueMs        float32 // by the engine's own timings, or 0
	missed         int32   // tokens that could have been cached
	inFlight       int32   // on its upstream at its start
	streamed       bool
	mayHaveFallen  bool // it missed the cache if the next few requests do too

	engine *engine
	endsBy float64 // the latest end of this request and of those that were sent before it
	account
}

// context is what many requests have in common.
type context struct {
	who                  string // labels and tags, as name=value, with a zero byte between them
	followed, hasHistory bool   // its conversation was, and the turn before is known
	changed, miss        string
}

// account is where a request's time went.
type account struct {
	parts     Parts
	losses    []loss
	culprits  []culprit // the costliest first
	caused    [partCount]float32
	running   model.Span // from its first step to its last
	engineMs  float32
	workMs    float32 // of its prompt
	batch     float32
	loneMs    float32 // the pace of its tokens had it been alone, or 0 if that does not show
	hiddenHit int32   // the tokens that were likely cached, where the engine does not say
	slots     int32   // of its engine at the time, if they show
	limits    limits
	// mayBeQueue is set if it waited for long with no limit in sight. Later requests may still show one.
	mayBeQueue bool
}

// limits is the time of a queue, by what the engine was short of.
type limits [model.Limits]float32

// chief is the limit that clearly cost most.
func (l limits) chief() model.Limit {
	var allMs float32
	for _, ms := range l {
		allMs += ms
	}
	for limit := model.Slots; limit < model.Limits; limit++ {
		if l[limit] > float32(model.Tuned().ChiefShare)*allMs {
			return limit
		}
	}
	return model.Unknown
}

// loss is some time that a request lost at a known moment.
type loss struct {
	model.Span
	by    *request // the prompt that stalled it, if that was a long one
	ms    float32
	cause Part
}

type culprit struct {
	*request
	ms    float32
	cause Part
}

func newRequest(record *accounting.Record, seen model.Request, place int) *request {
	r := &request{
		Request: seen, id: record.ID, responseID: record.ServerID, place: place, streamed: record.Stream,
		durationMs: valueOr(record.DurationMs, seen.End-seen.Sent),
		inFlight:   int32(min(record.InFlight, math.MaxInt32)),
		proxyMs:    float32(valueOr(record.ProxyMs, 0)),
		lateMs:     float32(lateMs(record)),
		missed:     min(int32(min(explain.MissedTokens(record), int(seen.Prompt))), seen.Prompt-seen.Cached),
		context: unique.Make(context{
			who: whoOf(record), followed: record.Conversation != "", hasHistory: record.ReusableTokens != nil,
			changed: record.Changed, miss: record.CacheMiss,
		}),
	}
	audited := record.Verdict == accounting.Agrees && record.Claimed != nil
	if audited && !engines.Of(record.Engine).Schedule.ClaimsLoading {
		r.queueMs = float32(max(valueOr(record.Claimed.QueueMs, 0), 0))
	}
	return r
}

// whoOf leaves out the tag that tokwire gives to each of its own runs.
func whoOf(record *accounting.Record) string {
	pairs := make([]string, 0, 4)
	for _, values := range [...]map[string]string{record.Labels, record.Tags} {
		from := len(pairs)
		for name, value := range values {
			if name != "run" {
				pairs = append(pairs, name+"="+value)
			}
		}
		slices.Sort(pairs[from:])
	}
	return strings.Join(pairs, "\x00")
}

// lateMs looks beyond the relay's lag. When tokwire reads very late the kernel has merged the packets, and gives
// them the last one's time. That leaves a long gap that brought all its tokens, and so is no stall.
func lateMs(record *accounting.Record) float64 {
	ms, gapMs := valueOr(record.RelayLagMs, 0), valueOr(record.MaxGapMs, 0)
	stalled := slices.ContainsFunc(record.Stalls, func(s accounting.Stall) bool { return s.LostMs >= gapMs/2 })
	if record.HasNote(note.LateRead) && record.UsualGapMs != nil && !stalled {
		return max(ms, gapMs-*record.UsualGapMs)
	}
	return ms
}

func valueOr[T any](p *T, otherwise T) T {
	if p == nil {
		return otherwise
	}
	return *p
}

// started is the record's time.
func (r *request) started() float64 { return roundMs(r.Sent - float64(r.proxyMs)) }

func (r *request) life() model.Span { return model.Span{Start: r.Sent, End: r.End} }

func (r *request) inBatch() model.Span { return r.running }

// name is the id that a user can give to --id.
func (r *request) name() string { return cmp.Or(r.id, r.responseID) }

func (c context) pairs() iter.Seq[string] {
	return strings.FieldsFuncSeq(c.who, func(r rune) bool { return r == 0 })
}

// has takes a label or a tag, as name=value.
func (r *request) has(pair string) bool {
	for own := range r.context.Value().pairs() {
		if own == pair {
			return true
		}
	}
	return false
}

func (r *request) uncached() int { return int(r.Prompt - r.Cached - r.hiddenHit) }

// mostlyMissed reports whether a prompt was long only because it missed the cache.
func (r *request) mostlyMissed() bool { return 2*r.missed > r.Prompt-r.Cached }

func (r *request) cost() Cost {
	c := Cost{PartsMs: r.parts, EngineMs: roundMs(float64(r.engineMs))}
	for part, ms := range r.caused {
		c.CausedMs[part] = roundMs(float64(ms))
	}
	return c
}

func (c culprit) share() Share {
	return Share{
		ID: c.name(), Who: slices.Collect(c.context.Value().pairs()), Ms: float64(c.ms), Cause: c.cause, Uncached: c.uncached(), WorkMs: float64(c.workMs),
		Guessed: c.hiddenHit > 0, Missed: c.mostlyMissed(), GivenUp: c.Sight == model.Unbegun && !c.Open, Reread: c.parts[Preempted] > 0,
	}
}

func costliestFirst(a, b culprit) int {
	if a.ms != b.ms {
		return cmp.Compare(b.ms, a.ms)
	}
	return cmp.Or(cmp.Compare(a.Sent, b.Sent), cmp.Compare(a.id, b.id))
}

// idsOf lists up to so many, once each. It is never nil.
func idsOf(all []culprit, most int) []string {
	ids := []string{}
	for _, c := range all {
		if id := c.name(); id != "" && len(ids) < most && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return ids
}

func (e *engine) isSettled(r *request) bool {
	end := r.End
	if r.mayBeQueue {
		end += e.tuning.LearnMs
	}
	return end <= e.settled && !r.mayHaveFallen
}

func (e *engine) explain(r *request) Request {
	explained := Request{
		ID: r.name(), Start: e.clock.time(r.started()), Upstream: e.Upstream, Replica: e.Replica, Cost: r.cost(), Culprits: idsOf(r.culprits, mostCulprits),
		Settled: e.isSettled(r), Sight: r.Sight, Batch: float64(r.batch), Missed: int(r.missed),
	}
	if r.parts[Queue] >= e.tuning.LossMs {
		explained.Limit = r.limits.chief()
	}
	if float64(r.lateMs) >= e.tuning.PauseMs {
		explained.LateMs = float64(r.lateMs)
	}
	for _, c := range r.culprits {
		explained.HeldBy = append(explained.HeldBy, c.share())
	}
	var victims []culprit
	for other := range e.openDuring(r.life()) {
		if i := slices.IndexFunc(other.culprits, func(c culprit) bool { return c.request == r }); i >= 0 {
			victims = append(victims, culprit{request: other, ms: other.culprits[i].ms})
		}
	}
	slices.SortFunc(victims, costliestFirst)
	explained.Victims, explained.HeldUp = idsOf(victims, mostVictims), len(victims)
	return explained
}
