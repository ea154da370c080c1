package plan

import (
	"container/heap"
	"math"
	"slices"
)

// job is a request on its way through a replica.
type job struct {
	index, last    int // its request, and its last piece
	prompt, output int
	replica        *replica
	state          state

	sent, reached, began, first, end float64
	stopped                          float64 // when it was last taken out of the batch
	gapMs                            float64 // the longest between two of its tokens, if the scenario times that
	cached                           int
	gaveUp                           bool

	made     int // tokens of its answer, apart from those since it last joined the batch
	read     int // tokens of its context
	pinned   int // of those, and of the rest that it has room for
	joined   int // the step at which it last joined the batch
	admitted int // its place in the order of admission
	place    int // in the batch
}

type state uint8

const (
	unsent state = iota
	waiting
	reading
	decoding
	ended
)

func (j *job) context() int  { return j.prompt + j.made }
func (j *job) lastStep() int { return j.joined + j.output - j.made }

// batch is a heap of the jobs that decode, by their last step.
type batch []*job

func (b batch) Len() int           { return len(b) }
func (b batch) Less(i, j int) bool { return b[i].lastStep() < b[j].lastStep() }

func (b batch) Swap(i, j int) {
	b[i], b[j] = b[j], b[i]
	b[i].place, b[j].place = i, j
}

func (b *batch) Push(j any) {
	j.(*job).place = len(*b)
	*b = append(*b, j.(*job))
}

func (b *batch) Pop() any {
	*b = (*b)[:len(*b)-1]
	return nil
}

// replica schedules as vLLM does. A step gives a token to each job of the batch, and spends the rest of its tokens on
// prompts, in their order, as far as slots and memory allow. When memory runs out, the newest job waits again.
type replica struct {
	*scenario
	cache     cache
	queue     []*job
	preempted []*job // they go before the queue, the last first
	readers   []*job // admitted, and not yet in the batch
	batch     batch

	step, admissions int
	context, grown   int // the batch's tokens, and those of them that the cache does not know of yet

	// Steps that only decode are taken together: so many, each of stepMs, from start.
	steps         int
	start, stepMs float64
	plannedAt     float64 // the start of the step before
	seen          *strain
}

// strain is how hard the replicas worked.
type strain struct {
	mostRunning, mostHeld, mostStepTokens int
	work                                  work
	batches, squares                      float64 // the sums, over the decoded tokens, of the batch that each was in, and of its square
}

// due is when the steps that are under way end.
func (r *replica) due() float64 {
	if r.steps == 0 {
		return math.Inf(1)
	}
	return r.start + float64(r.steps)*r.stepMs
}

// interrupt has the replica look at its jobs again when the step of this moment ends.
func (r *replica) interrupt(now float64) {
	if r.steps == 0 {
		r.start, r.stepMs, r.steps, r.plannedAt = now, 0, 1, now
	} else if r.stepMs > 0 {
		r.steps = min(r.steps, int((now-r.start)/r.stepMs)+1)
	}
}

// room leaves out the part of its last block that each running job does not fill.
func (r *replica) room() int {
	return unlessZero(r.CacheTokens) - r.cache.pinned - r.grown - r.running()*(r.cache.blockTokens/2)
}

func (r *replica) running() int { return len(r.batch) + len(r.readers) }

func unlessZero(limit int) int {
	if limit == 0 {
		return math.MaxInt
	}
	return limit
}

// beginSteps plans the next step, and as many more as will be like it.
func (r *replica) beginSteps(now float64) {
	mayAdmit := true
	for r.room() < len(r.batch) && r.running() > 1 {
		r.preempt(now)
		mayAdmit = false
	}
	budget := unlessZero(r.StepTokens) - len(r.batch)
	var promptMs float64
	read := 0
	for i := 0; read < budget && (i < len(r.readers) || (mayAdmit && r.admit(now, budget-read))); i++ {
		j := r.readers[i]
		tokens := r.chunk(j.context()-j.read, budget-read)
		for r.AdmitsEarly && j.state == reading && j.read+tokens-j.pinned > r.room()-len(r.batch) && r.running() > 1 {
			r.preempt(now)
			mayAdmit = false
		}
		if j.state != reading {
			break
		}
		if j.read+tokens > j.pinned {
			j.pinned = j.read + tokens
			r.cache.extend(j.last, j.pinned)
		}
		promptMs += r.PromptMs(j.read, j.read+tokens)
		r.seen.work[perPromptToken] += float64(tokens)
		r.seen.work[perAttended] += float64(tokens) * float64(2*j.read+tokens) / 2
		j.read += tokens
		read += tokens
	}
	if read > 0 {
		promptMs += r.ReadingMs
		r.seen.work[perReading]++
	}
	r.start, r.steps = now, min(r.running(), 1)
	isAboutToAdmit := len(r.queue) > 0 && r.queue[0].reached > r.plannedAt && r.PlansAhead
	if read == 0 && len(r.batch) > 0 && !isAboutToAdmit {
		r.steps = max(min(r.batch[0].lastStep()-r.step, r.room()/len(r.batch), mostAlike), 1)
	}
	r.stepMs = r.StepMs(len(r.batch), float64(r.context+len(r.batch)*r.steps/2)) + promptMs
	if r.timesGaps {
		for _, j := range r.batch {
			j.gapMs = max(j.gapMs, r.stepMs)
		}
	}
	r.seen.mostRunning = max(r.seen.mostRunning, r.running())
	r.seen.mostHeld = max(r.seen.mostHeld, r.cache.pinned+r.grown)
	r.seen.mostStepTokens = max(r.seen.mostStepTokens, read+len(r.batch))
}

func (r *replica) chunk(unread, budget int) int {
	return min(unread, budget, unlessZero(r.ChunkTokens))
}

// mostAlike bounds the steps that are given one time, since their contexts grow.
const mostAlike = 128

// admit takes the next job that waits, if there is room for it. A job that is alone always has room.
func (r *replica) admit(now float64, budget int) bool {
	for len(r.queue) > 0 && r.queue[0].state == ended {
		r.queue = r.queue[1:]
	}
	var j *job
	switch {
	case r.running() >= unlessZero(r.Slots):
		return false
	case len(r.preempted) > 0:
		j = r.preempted[len(r.preempted)-1]
	case len(r.queue) > 0 && (!r.PlansAhead || r.queue[0].reached <= r.plannedAt || r.running() == 0):
		j = r.queue[0]
	default:
		return false
	}
	hit, needed := r.cache.look(j.last, j.context())
	hit = min(hit, j.context()-1)
	j.read, j.pinned = hit-hit%r.cache.blockTokens, j.context()
	if r.AdmitsEarly {
		j.pinned = j.read + r.chunk(j.context()-j.read, budget)
		needed -= j.context() - j.pinned
	}
	if needed > r.room()-len(r.batch) && r.running() > 0 {
		return false
	}
	if len(r.preempted) > 0 {
		r.preempted = r.preempted[:len(r.preempted)-1]
	} else {
		r.queue = r.queue[1:]
		j.began, j.cached = now, j.read
	}
	r.cache.pin(j.last, j.pinned)
	r.cache.evict(r.room())
	r.admissions++
	j.state, j.admitted = reading, r.admissions
	r.readers = append(r.readers, j)
	return true
}

func (r *replica) preempt(now float64) {
	var newest *job
	for _, jobs := range [][]*job{r.batch, r.readers} {
		for _, j := range jobs {
			if newest == nil || j.admitted > newest.admitted {
				newest = j
			}
		}
	}
	if newest.state == decoding {
		newest.stopped = now
	}
	r.remove(newest)
	newest.state = waiting
	r.preempted = append(r.preempted, newest)
}

// remove takes a job out of the replica. One in the queue stays there until its turn.
func (r *replica) remove(j *job) {
	isIt := func(other *job) bool { return other == j }
	switch j.state {
	case waiting:
		r.preempted = slices.DeleteFunc(r.preempted, isIt)
	case reading:
		r.readers = slices.DeleteFunc(r.readers, isIt)
		r.cache.release(j.last, j.read)
	case decoding:
		heap.Remove(&r.batch, j.place)
		j.made += r.step - j.joined
		r.context -= j.context()
		r.grown -= j.context() - j.read
		r.cache.release(j.last, j.context())
	}
	j.state = ended
}

// endSteps gives out the tokens of the steps that were under way, and calls done for each job that has all of its own.
func (r *replica) endSteps(now float64, done func(*job)) {
	if r.stepMs == 0 {
		return // It was idle.
	}
	tokens := r.steps * len(r.batch)
	r.seen.work[perStep] += float64(r.steps)
	r.seen.work[perRequest] += float64(tokens)
	r.seen.batches += float64(tokens * len(r.batch))
	r.seen.squares += float64(tokens * len(r.batch) * len(r.batch))
	r.seen.work[perContext] += float64(r.steps * r.context)
	r.step += r.steps
	r.context += tokens
	r.grown += tokens
	r.plannedAt = now - r.stepMs
	r.cache.evict(r.room())
	for _, j := range r.readers {
		if j.read == j.context() {
			r.join(j, now)
		}
	}
	r.readers = slices.DeleteFunc(r.readers, func(j *job) bool { return j.state == decoding })
	for len(r.batch) > 0 && r.batch[0].lastStep() <= r.step {
		j := r.batch[0]
		r.remove(j)
		done(j)
	}
}

// join gives a job whose context has been read its next token, and a place in the batch.
func (r *replica) join(j *job, now float64) {
	if j.made == 0 {
		j.first = now
	} else {
		j.gapMs = max(j.gapMs, now-j.stopped)
	}
	j.made++
	j.state, j.joined = decoding, r.step
	r.context += j.context()
	r.grown++
	heap.Push(&r.batch, j)
}
