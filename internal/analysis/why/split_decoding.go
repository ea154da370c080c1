package why

// splitDecoding takes the time from the first token to the last. Each step returns what it took out of the rest.
func (e *engine) splitDecoding(a *account) {
	restMs := float64(a.decodeMs)
	for _, s := range a.stalls {
		restMs -= e.splitStall(a, s, restMs)
	}
	if a.laterTokens == 0 {
		a.parts[Decode] = restMs
		return
	}
	restMs -= e.splitUnlistedPrompts(a, restMs)
	restMs -= e.splitUnplacedGap(a, restMs)
	restMs -= e.splitSlowPace(a, restMs)

	a.steadyMs = restMs
	a.parts[Decode] = restMs
	hadCompany := a.batch > 1 || e.decoding.overlapping(a.decoded().inner(e.toleranceMs)) > 1
	sharesSteps := e.scheduled || !e.profile.Schedule.MayBeSeveral || e.pace.growsWithBatch
	if hadCompany && sharesSteps && e.pace.aloneTokenMs > 0 {
		a.parts[Decode] = min(restMs, float64(a.laterTokens)*e.pace.aloneTokenMs)
		a.parts[Sharing] = restMs - a.parts[Decode]
	}
}

func (r *request) decoded() span { return span{r.firstToken(), r.lastToken()} }

// atBatchPaceMs is how long a request's tokens take in a batch of its size.
func (e *engine) atBatchPaceMs(r *request) float64 {
	return float64(r.laterTokens) * e.pace.tokenMs(float64(r.batch))
}

// splitUnlistedPrompts takes the prompts that are in none of the stream's slow stretches: small ones make none, and
// a record lists only so many. Their time shows in the stream's length.
func (e *engine) splitUnlistedPrompts(a *account, restMs float64) float64 {
	if !e.interferes || e.routed {
		return 0
	}
	promptsMs := e.promptsMsIn(a.decoded()) - a.parts[OthersPrefill]
	for _, s := range a.stalls {
		if s.kind != shared {
			promptsMs -= e.promptsMsIn(a.spanOf(s))
		}
	}
	overMs := restMs - e.atBatchPaceMs(a.request)
	if a.isWitness && a.sight == detailed {
		overMs = max(overMs, restMs-float64(a.laterTokens)*float64(a.usualGapMs))
	}
	if a.sight == detailed {
		overMs = max(overMs, float64(a.stallMs)-a.listedMs())
	}
	ms := max(min(overMs, promptsMs, restMs), 0)
	a.parts[OthersPrefill] += ms
	if !a.isWitness {
		e.blame(a, OthersPrefill, a.decoded(), ms)
	}
	return ms
}

func (e *engine) promptsMsIn(s span) float64 { return e.placedIn(s) + e.quietIn(s) }

// splitUnplacedGap takes the long gap of an older record, if no newcomer showed when it was.
func (e *engine) splitUnplacedGap(a *account, restMs float64) float64 {
	overMs := float64(a.stallMs) - slowPace*e.pace.tokenMs(float64(a.batch))
	if a.sight != streamed || len(a.stalls) > 0 || overMs < leastPauseMs {
		return 0
	}
	ms := clamp(overMs-a.parts[OthersPrefill], 0, restMs)
	a.lose(Unexplained, a.decoded(), ms)
	return ms
}

// splitSlowPace takes a pace that is far slower than the size of the batch accounts for.
func (e *engine) splitSlowPace(a *account, restMs float64) float64 {
	expectedMs := e.atBatchPaceMs(a.request)
	if !e.pace.known || restMs <= slowPace*expectedMs+clearWaitMs {
		return 0
	}
	a.lose(Unexplained, a.decoded(), restMs-expectedMs)
	return restMs - expectedMs
}

func (r *request) listedMs() (ms float64) {
	for _, s := range r.stalls {
		ms += s.lostMs()
	}
	return ms
}

// splitStall returns the time that it took out of the decoding, which is no more than mostMs.
func (e *engine) splitStall(a *account, s stretch, mostMs float64) float64 {
	stalled := a.spanOf(s)
	lostMs := min(s.lostMs(), mostMs)
	switch {
	case s.kind == preempted:
		lostMs = min(stalled.ms(), mostMs)
		pausedMs := min(e.pauses.msIn(stalled), lostMs)
		a.lose(Pause, stalled, pausedMs)
		a.lose(Preempted, stalled, lostMs-pausedMs)
		return lostMs
	case s.kind == lone:
		a.lose(Unexplained, stalled, lostMs)
		return lostMs
	case !a.isWitness:
		// Its usual gap was itself a slow one.
		lostMs = clamp(stalled.ms()-float64(s.gaps)*e.stepAt(stalled.middle()), 0, mostMs)
	}
	restMs := e.splitSilence(a, stalled, lostMs)
	if restMs > 0 && e.spareMs(a.request, s) == 0 && float64(a.lateMs) < stalled.ms()/2 {
		return lostMs - restMs // the batch had grown
	}
	if stalled.ms() <= 1.2*e.chunkMs*float64(s.gaps) && restMs < lostMs/2 {
		return lostMs - restMs // the rest is likely the first chunk of a prompt that ends after it
	}
	a.lose(Unexplained, stalled, restMs)
	return lostMs
}

// splitSilence gives what it can of some lost time to pauses and prompts, and returns the rest.
func (e *engine) splitSilence(a *account, s span, lostMs float64) (restMs float64) {
	pausedMs := min(e.pauses.msIn(s), lostMs)
	a.lose(Pause, s, pausedMs)
	restMs = lostMs - pausedMs
	if !e.interferes {
		return restMs
	}
	promptsMs := min(e.promptsMsIn(s), restMs)
	if restMs-promptsMs < min(e.toleranceMs, promptsMs) {
		promptsMs = restMs // streams differ by this much in what they see of one step
	}
	a.lose(OthersPrefill, s, promptsMs)
	e.blame(a, OthersPrefill, s, promptsMs)
	return restMs - promptsMs
}

// splitFinalGap takes the time after the last token. An engine may need one more step to finish.
func (e *engine) splitFinalGap(a *account) {
	silence := span{a.lastToken(), a.end()}
	finishingMs := 2*e.pace.stepMs(float64(a.batch)) + clearStallMs
	if silence.ms() <= finishingMs {
		a.parts[Decode] += silence.ms()
		return
	}
	a.lose(Unexplained, silence, e.splitSilence(a, silence, silence.ms()))
}
