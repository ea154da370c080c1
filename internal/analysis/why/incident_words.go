package why

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/engines"
	"github.com/tokwire/tokwire/internal/explain"
)

func (in *incident) describe(c clock) Incident {
	e := in.engine
	culprits := costliestFirst(in.blamed)
	if in.kind == kind(Queue) && !in.isBehindPrompts() {
		culprits = nil
	}
	described := Incident{
		Start:    c.time(in.start),
		End:      c.time(in.end),
		Upstream: e.upstream,
		Cause:    in.kind.cause(),
		Requests: len(in.victims),
		LostMs:   math.Round(in.lostMs()),
		Culprits: e.withIDs([]string{}, culprits),
		Victims:  in.worstIDs(),
		Ongoing:  in.isOngoing(),
	}
	var advice engines.Problem
	described.Text, advice = in.words(culprits)
	described.Remedy = e.remedy(advice)
	if advice == engines.ChangingPrompt {
		described.Remedy = cmp.Or(explain.MissRemedy(accounting.MissChanged, in.changedPart(culprits)), described.Remedy)
	}
	if e.hasNamesake && e.fileName != "" {
		described.Text += fmt.Sprintf(" This is the upstream in %s.", explain.Printable(e.fileName))
	}
	return described
}

// changedPart is what changed in the prompt of the first culprit, or else in most of the victims'.
func (in *incident) changedPart(culprits []culprit) string {
	if len(culprits) > 0 {
		return in.engine.requests[culprits[0].request].change().changed
	}
	part, _ := in.commonestChange()
	return part
}

func (in *incident) commonestChange() (part string, n int) {
	changes := map[string]int{}
	for _, v := range in.victims {
		changes[in.engine.requests[v.index].change().changed]++
	}
	return commonest(changes)
}

func (in *incident) worstIDs() (ids []string) {
	worst := slices.SortedStableFunc(slices.Values(in.victims), func(a, b victim) int { return byLoss(b, a) })
	for _, v := range worst[:min(len(worst), mostVictims)] {
		ids = withID(ids, in.engine.requests[v.index])
	}
	return ids
}

// isOngoing reports whether a lasting state still held for the engine's last requests.
func (in *incident) isOngoing() bool {
	lasting := in.kind.cause() == LostCache || in.kind == slowDecode || in.kind == slowPrefill
	later := len(in.engine.requests) - 1 - int(in.victims[len(in.victims)-1].index)
	return lasting && len(in.victims) >= leastVictims && later < leastVictims
}

func (in *incident) isBehindPrompts() bool {
	blamedMs := 0.0
	for _, ms := range in.blamed {
		blamedMs += ms
	}
	return blamedMs > in.lostMs()/2
}

func (in *incident) words(culprits []culprit) (string, engines.Problem) {
	switch in.kind {
	case kind(Queue):
		return in.queueWords(culprits)
	case kind(OthersPrefill):
		return in.prefillWords(culprits)
	case missChanged, missMoved, missUnrequested, missExpired, missCut, missEvicted:
		return in.cacheWords()
	case kind(Preempted):
		return fmt.Sprintf("%s fell silent for %s while the others went on, and resumed after another had ended.",
			counted(len(in.victims), "stream"), in.each()), engines.FewBlocks
	case kind(Pause):
		return fmt.Sprintf("All streams were silent for %s, which held up %s. No prompt accounts for it, and tokwire was reading on time.",
			roughly(in.ms()), counted(len(in.victims), "request")), engines.Paused
	case kind(Sharing):
		return fmt.Sprintf("Up to %d requests decoded at once, where %.0f is usual, and the slower pace cost %s %s.",
			in.engine.decoding.most(in.span, in.engine.toleranceMs), in.engine.pace.typicalBatch,
			counted(len(in.victims), "request"), in.each()), engines.LargeBatch
	case readLate:
		return fmt.Sprintf("tokwire itself read %s up to %s late. The engine is not at fault.",
			counted(len(in.victims), "stream"), roughly(in.worstMs())), engines.StarvedProxy
	case slowDecode:
		return in.peerWords("A token", "at the same size of batch and of context"), engines.SlowEngine
	case slowPrefill:
		return in.peerWords("A prompt", "for the same tokens"), engines.SlowEngine
	}
	text := fmt.Sprintf("%s lost %s, and nothing that tokwire saw accounts for it.", counted(len(in.victims), "request"), in.each())
	if givenUp := in.givenUp(); givenUp > 0 {
		text += fmt.Sprintf(" %d gave up with no first token.", givenUp)
	}
	return text, engines.UnseenCause
}

// each gives the victims' loss, as in "3.1 s each".
func (in *incident) each() string {
	meanMs := in.lostMs() / float64(len(in.victims))
	switch {
	case len(in.victims) == 1:
		return roughly(meanMs)
	case in.worstMs() < 1.25*meanMs:
		return roughly(meanMs) + " each"
	}
	return fmt.Sprintf("%s each (%s at worst)", roughly(meanMs), roughly(in.worstMs()))
}

func (in *incident) queueWords(culprits []culprit) (string, engines.Problem) {
	e := in.engine
	waited := fmt.Sprintf("%s waited %s", counted(len(in.victims), "request"), in.each())
	if givenUp := in.givenUp(); givenUp > 0 {
		waited += fmt.Sprintf(", and %d gave up", givenUp)
	}
	if len(culprits) > 0 {
		return fmt.Sprintf("%s, mostly while the engine read %s.", waited, e.promptsInWords(culprits)), in.problemBehind(culprits[0].prompt)
	}
	decoding := e.decoding.most(in.span, e.toleranceMs)
	open := e.open.most(in.span, e.toleranceMs)
	switch {
	case !e.scheduled:
		return waited + ", by the engine's own timings.", engines.Overloaded
	case decoding == 0:
		return fmt.Sprintf("%s. Up to %d were open.", waited, open), engines.Overloaded
	case e.slots > 0 && decoding == e.slots:
		return fmt.Sprintf("%s. At most %d %s at once, and up to %d were open.", waited, decoding, decodeVerb(decoding), open), engines.NoRoom
	}
	return fmt.Sprintf("%s. Room came only as others ended. Up to %d decoded at once, and up to %d were open.", waited, decoding, open), engines.NoRoom
}

// problemBehind says what a queue behind a prompt calls for. Letting others past it helps only those with much shorter
// prompts. Prompts of a like size would share the engine, and all end late.
func (in *incident) problemBehind(p *prompt) engines.Problem {
	const muchShorter = 4
	e := in.engine
	if problem := e.problemOf(p); problem != engines.LongPrompts {
		return problem
	}
	shortMs := 0.0
	for _, v := range in.victims {
		r := e.requests[v.index]
		if r.promptTokens > 0 && muchShorter*r.uncachedTokens() <= e.requests[p.request].uncachedTokens() {
			shortMs += float64(v.ms)
		}
	}
	if shortMs > in.lostMs()/2 {
		return engines.BehindPrompt
	}
	return engines.Overloaded
}

// givenUp counts the victims that never got a token.
func (in *incident) givenUp() (n int) {
	for _, v := range in.victims {
		if in.engine.requests[v.index].sight == abandoned {
			n++
		}
	}
	return n
}

func decodeVerb(subjects int) string {
	if subjects == 1 {
		return "decodes"
	}
	return "decode"
}

func (e *engine) promptsInWords(culprits []culprit) string {
	if len(culprits) == 1 {
		return "the prompt of " + e.introduce(culprits[0].prompt)
	}
	return fmt.Sprintf("%s, above all that of %s", counted(len(culprits), "prompt"), e.introduce(culprits[0].prompt))
}

func (in *incident) prefillWords(culprits []culprit) (string, engines.Problem) {
	e := in.engine
	advice := e.problemOf(culprits[0].prompt)
	streams := counted(len(in.victims), "stream")
	if len(culprits) == 1 {
		return fmt.Sprintf("%s stalled %s for %s.", e.introduce(culprits[0].prompt), streams, roughly(in.worstMs())), advice
	}
	return fmt.Sprintf("%s stalled %s for %s. The costliest was %s, which took %s.%s", counted(len(culprits), "long prompt"), streams,
		in.each(), e.introduce(culprits[0].prompt), roughly(culprits[0].costMs()), e.commonTags(culprits)), advice
}

// problemOf says why a prompt took so long.
func (e *engine) problemOf(p *prompt) engines.Problem {
	r := e.requests[p.request]
	switch {
	case p.kind == recomputed || p.kind == interrupted:
		return engines.FewBlocks
	case r.mostlyMissed():
		return r.missReason().problem
	}
	return engines.LongPrompts
}

// commonTags says if one sender is behind most of the culprits.
func (e *engine) commonTags(culprits []culprit) string {
	counts := map[string]int{}
	for _, c := range culprits {
		counts[e.requests[c.request].tags()]++
	}
	tags, n := commonest(counts)
	if tags == "" || 2*n <= len(culprits) {
		return ""
	}
	return fmt.Sprintf(" %d of them had %s.", n, explain.Printable(tags))
}

func commonest(counts map[string]int) (value string, n int) {
	for _, v := range slices.Sorted(maps.Keys(counts)) {
		if counts[v] > n {
			value, n = v, counts[v]
		}
	}
	return value, n
}

func (in *incident) cacheWords() (string, engines.Problem) {
	e := in.engine
	var cached, possible, prompt float64
	for _, v := range in.victims {
		r := e.requests[v.index]
		cached += float64(r.cachedTokens)
		possible += float64(r.cachedTokens + r.missedTokens)
		prompt += float64(r.promptTokens)
	}
	requests := counted(len(in.victims), "request")
	fell := fmt.Sprintf("%s had %s cached, where %s could have been", requests, percent(cached, prompt), percent(possible, prompt))
	if before, ok := e.hitsBefore(int(in.victims[0].index)); ok && before > 2*cached/prompt {
		fell = fmt.Sprintf("Hits fell from %s to %s in %s", percent(before, 1), percent(cached, prompt), requests)
	}
	if in.kind == missCut && cached == 0 {
		fell = fmt.Sprintf("%s had to be read anew", requests) // a cut is seen without a count
	}
	fell += ", costing " + in.each() + "."

	part, n := in.commonestChange()
	reason := e.requests[in.victims[0].index].missReason()
	switch {
	case in.kind == missEvicted:
		return fell + " The prompt began as in the turn before, so it was evicted or never kept.", reason.problem
	case in.kind != missChanged:
		return fell + " That is because " + explain.MissReason(reason.cause, "") + ".", reason.problem
	case part == "":
		return fell + " These records do not say what changed.", engines.ChangingPrompt
	}
	return fmt.Sprintf("%s %q changed in %s.", fell, explain.Printable(part), in.share(n)), engines.ChangingPrompt
}

func (in *incident) share(n int) string {
	switch {
	case len(in.victims) == 1:
		return "that turn"
	case n == len(in.victims):
		return "every turn"
	}
	return fmt.Sprintf("%d of them", n)
}

// hitsBefore is the hit rate of the latest requests before an index that were expected to hit.
func (e *engine) hitsBefore(index int) (rate float64, ok bool) {
	var cached, prompt float64
	taken := 0
	for _, r := range slices.Backward(e.requests[max(index-mostScanned, 0):index]) {
		expected := r.change().hasHistory || 2*r.cachedTokens >= r.promptTokens
		if expected && r.promptTokens > 0 && taken < recentHits {
			cached += float64(r.cachedTokens)
			prompt += float64(r.promptTokens)
			taken++
		}
	}
	return cached / prompt, taken >= leastVictims
}

func (in *incident) peerWords(work, condition string) string {
	p := in.peers
	return fmt.Sprintf("%s took %s here and at most %s on its %s, %s. That is %.1f times as long, over %s.", work, roughly(p.ownMs), roughly(p.peersMs),
		peersInWords(p.peers), condition, p.ownMs/p.peersMs, counted(len(in.victims), "request"))
}

func peersInWords(peers int) string {
	if peers == 1 {
		return "peer"
	}
	return counted(peers, "peer")
}
