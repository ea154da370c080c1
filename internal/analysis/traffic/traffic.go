// Package traffic takes from records what the clients did, apart from what the engine made of it: when they sent, how
// much, what they waited for, and which prompts began alike. Plans, replays and the Mooncake export all start here.
//
// Records hold no text, so shared beginnings are inferred. A turn begins with the turn before, unless it is marked as
// changed. A first turn that had cached tokens shares them with an earlier one of the same model and labels.
package traffic

import (
	"fmt"
	"slices"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis"
)

const (
	// None stands for no request.
	None = -1
	// MostTokens bounds a prompt or an answer. A record with more is damaged.
	MostTokens = 1 << 22
	// blockSlack is how far a cache of whole blocks may fall short of a shared beginning.
	blockSlack = 32
	// lookBack bounds the search for the request that another follows or begins like.
	lookBack = 256
)

// Traffic is some requests for generated text, in the order of their arrival.
type Traffic struct {
	Requests []Request
	// LeftOut counts the records that were refused, made no text, or have no time or counts.
	LeftOut int
	// Guessed counts the requests that were given up before their prompt was counted. They get the sizes of others.
	Guessed int
	// ShowsCache is false if no record has a count of cached tokens.
	ShowsCache bool
	// BlockTokens divides every such count. It is at most the usual 16, since a few counts may share more by chance.
	BlockTokens int
}

// Request is what a client asked for.
type Request struct {
	Record *accounting.Record
	AtMs   float64 // from the first arrival
	// After is the turn before, whose end it waited for, and IdleMs is the time from then until it was sent.
	After  int
	IdleMs float64
	// PatienceMs is the time after which its client left, or 0.
	PatienceMs float64
	// LikelyPatienceMs is the same, but for some clients that stayed it is a guess at when they would have left.
	LikelyPatienceMs float64
	// Output is for one choice. If the client left, it is a guess at the whole answer.
	Prompt, Output int
	// Its prompt begins with the first Kept tokens of the prompt and answer of the earlier request From.
	From, Kept int

	family int
}

// New orders the records, and leaves the slice as it was.
func New(records []*accounting.Record) *Traffic {
	t := &Traffic{Requests: make([]Request, 0, len(records)), BlockTokens: blockSlack / 2}
	for _, record := range records {
		r, ok := newRequest(record)
		if !ok {
			t.LeftOut++
			continue
		}
		t.ShowsCache = t.ShowsCache || record.CachedTokens != nil
		for r.cached()%t.BlockTokens != 0 {
			t.BlockTokens /= 2
		}
		t.Requests = append(t.Requests, r)
	}
	slices.SortStableFunc(t.Requests, func(a, b Request) int { return a.Record.Time.Compare(b.Record.Time) })
	var all []*Request
	for i := range t.Requests {
		r := &t.Requests[i]
		r.AtMs = float64(r.Record.Time.Sub(t.Requests[0].Record.Time)) / float64(time.Millisecond)
		all = append(all, r)
	}
	allStayers := stayed(all)
	if len(allStayers) == 0 {
		return &Traffic{LeftOut: len(records)}
	}
	for _, family := range families(all) {
		stayers := stayed(family)
		switch {
		case len(stayers) == 0:
			t.guessSizes(family, allStayers)
		case len(stayers) < len(family):
			t.guessSizes(family, stayers)
		}
		guessPatience(family)
	}
	t.linkTurns()
	t.linkBeginnings()
	return t
}

// families groups the requests by their model and labels, which stand for their kind of client.
func families(requests []*Request) (all [][]*Request) {
	places := map[string]int{}
	for _, r := range requests {
		name := fmt.Sprint(r.Record.Model, r.Record.Labels)
		if _, found := places[name]; !found {
			places[name] = len(all)
			all = append(all, nil)
		}
		r.family = places[name]
		all[r.family] = append(all[r.family], r)
	}
	return all
}

func newRequest(record *accounting.Record) (r Request, ok bool) {
	r = Request{Record: record, After: None, From: None}
	r.Prompt = analysis.OrZero(record.PromptTokens)
	r.Output = analysis.OrZero(record.OutputTokens) / max(record.Choices, 1)
	if record.Time.IsZero() || min(r.Prompt, r.Output) < 0 || max(r.Prompt, r.Output) > MostTokens {
		return r, false
	}
	if record.Outcome == accounting.Cancelled {
		r.PatienceMs = analysis.OrZero(record.DurationMs)
		return r, r.PatienceMs > 0
	}
	return r, r.Prompt > 0 && r.Output > 0
}

// EndMs is when the recorded request ended, on the clock of AtMs.
func (r *Request) EndMs() float64 {
	return r.AtMs + analysis.OrZero(r.Record.ProxyMs) + analysis.OrZero(r.Record.DurationMs)
}

func (r *Request) cached() int {
	return max(min(analysis.OrZero(r.Record.CachedTokens), r.Prompt-1), 0)
}

func (t *Traffic) linkTurns() {
	type turn struct {
		conversation string
		number       int
	}
	latest := map[turn]int{}
	for i := range t.Requests {
		r := &t.Requests[i]
		if r.Record.Conversation == "" {
			continue
		}
		latest[turn{r.Record.Conversation, r.Record.Turn}] = i
		j, found := latest[turn{r.Record.Conversation, r.Record.Turn - 1}]
		if !found {
			continue
		}
		before := &t.Requests[j]
		r.From, r.Kept = j, r.keptOf(before, t.BlockTokens)
		if idleMs := r.Record.IdleMs; idleMs != nil && *idleMs >= 0 {
			r.After, r.IdleMs = j, *idleMs
		}
	}
}

// keptOf is how much of the turn before a prompt repeats. After a miss that was the engine's doing, that is all of it.
func (r *Request) keptOf(before *Request, blockTokens int) int {
	whole := min(before.Prompt+before.Output, r.Prompt-1)
	switch cached := r.cached(); {
	case r.Record.Changed != "" || r.Record.CacheMiss == accounting.MissCut || r.Prompt <= before.Prompt:
		return min(cached, whole)
	case cached+blockSlack >= before.Prompt && cached+2*blockTokens < whole: // the answer did not come back as it was made
		return max(cached, before.Prompt)
	}
	return whole
}

func (t *Traffic) linkBeginnings() {
	type family struct {
		firsts         []int
		latest         int     // count of cached tokens
		isMixed        bool    // one has been seen to begin otherwise
		heldUntilMs    float64 // when the last to end of those that had the beginning does
		source, shared int     // the request with the longest beginning that is known to be shared, and its length
	}
	families := map[int]*family{}
	evicts := slices.ContainsFunc(t.Requests, func(r Request) bool { return r.Record.CacheMiss == accounting.MissNotReused })
	for i := range t.Requests {
		r := &t.Requests[i]
		if r.From != None {
			continue
		}
		if families[r.family] == nil {
			families[r.family] = &family{}
		}
		f, cached := families[r.family], r.cached()
		isUncounted := r.PatienceMs > 0 && r.Record.CachedTokens == nil
		switch wasHeld := f.heldUntilMs >= r.AtMs+analysis.OrZero(r.Record.TTFTMs); {
		case isUncounted, evicts && !wasHeld && !f.isMixed:
			// It is taken to be like the last, since it ended before the engine said, or the beginning may have been evicted.
			cached = max(cached, min(f.latest, r.Prompt-1))
		case wasHeld && 2*cached < f.latest:
			f.isMixed = true
		}
		f.latest = cached
		for k := len(f.firsts) - 1; cached > f.shared && k >= max(len(f.firsts)-lookBack, 0); k-- {
			if j := f.firsts[k]; t.Requests[j].Prompt >= cached {
				f.source, f.shared = j, cached
			}
		}
		if cached > 0 && f.shared > 0 {
			r.From, r.Kept = f.source, min(cached, f.shared)
			f.heldUntilMs = max(f.heldUntilMs, r.EndMs())
		}
		f.firsts = append(f.firsts, i)
	}
}
