// Package fleet joins conversations whose turns went through several proxies.
//
// A proxy marks a turn as continued if it did not see the turn before. With a fleet key, that turn's parent fingerprints
// are the fingerprints of the turn before, wherever it went. Clocks only choose among requests that are word for word the
// same, so they may differ by seconds, and no idle time is taken from two of them.
//
// A joined turn is a miss if it lost more than a healthy cache of its kind would, whose step is at most the common
// divisor of its model's hits. If the turn before went to another engine, the cause is moved. Otherwise the cause needs
// the prompts, which only a proxy sees, so the turn stays continued and unjudged.
package fleet

import (
	"cmp"
	"slices"
	"time"
	"unique"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/history"
	"github.com/tokwire/tokwire/internal/note"
)

const (
	// clockSlack is how long after its child began a turn may seem to end.
	clockSlack = 30 * time.Second
	// maxCandidates bounds the work on each side of a turn's start, when thousands of requests are alike.
	maxCandidates = 32
)

// turn is what a join keeps of a record.
type turn struct {
	place
	accounting.Fingerprints
	replica      unique.Handle[string]
	began, end   time.Duration // since 1970
	promptTokens int
	continued    bool
	failed       bool

	parent   *turn
	isJoined bool // its parent was found by fingerprint
	hasChild bool
	isPlaced bool // its place follows from its parent's
}

type place struct {
	conversation string
	number       int
}

type join struct {
	turns   []*turn
	amended int
	caches  caches
}

// NewJoin returns a join that has seen no record.
func NewJoin() history.Join { return &join{caches: caches{}} }

func (j *join) Add(r *accounting.Record) {
	j.caches.add(r)
	j.turns = append(j.turns, &turn{
		place: place{r.Conversation, r.Turn}, Fingerprints: *r.Fingerprints, replica: unique.Make(history.Replica(r)),
		began: time.Duration(r.Time.UnixNano()), end: time.Duration(history.End(r).UnixNano()),
		promptTokens: *cmp.Or(r.PromptTokens, new(0)),
		continued:    r.HasNote(note.Continued), failed: r.Outcome != accounting.OK && r.TTFTMs == nil,
	})
}

func (j *join) Amend(r *accounting.Record) {
	if j.amended == 0 {
		j.findParents()
	}
	t := j.turns[j.amended]
	j.amended++
	t.takePlace()
	r.Conversation = t.conversation
	r.Turn = t.number
	if !t.isJoined {
		return
	}
	reusable := t.parent.promptTokens
	if j.caches.missed(r, reusable) {
		if t.replica == t.parent.replica {
			return
		}
		r.CacheMiss = accounting.MissMoved
	}
	if reusable > 0 {
		r.ReusableTokens = &reusable
	}
	r.Changed = "" // it was said of a first turn
	r.Notes = slices.DeleteFunc(r.Notes, func(code string) bool { return code == note.Continued })
}

func (j *join) findParents() {
	inOrder := slices.Clone(j.turns)
	slices.SortStableFunc(inOrder, func(a, b *turn) int { return cmp.Compare(a.end, b.end) })
	byFingerprint := make(map[string][]*turn, 2*len(inOrder))
	byPlace := make(map[place][]*turn, len(inOrder))
	for _, t := range inOrder {
		byFingerprint[t.Exact] = append(byFingerprint[t.Exact], t)
		byFingerprint[t.Words] = append(byFingerprint[t.Words], t)
		byPlace[t.place] = append(byPlace[t.place], t)
	}
	delete(byFingerprint, "")
	before := func(t *turn) []*turn { return byPlace[place{t.conversation, t.number - 1}] }
	// What a proxy saw for itself is surer, so those turns choose first.
	for _, t := range inOrder {
		if !t.continued {
			t.adopt(before(t))
		}
	}
	for _, t := range inOrder {
		if t.continued {
			t.isJoined = t.adopt(byFingerprint[t.ParentExact]) || t.adopt(byFingerprint[t.ParentWords])
			if !t.isJoined {
				t.adopt(before(t))
			}
		}
	}
}

// adopt makes the likeliest of the candidates, which are in the order of their ends, the turn's parent.
func (t *turn) adopt(candidates []*turn) bool {
	at, _ := slices.BinarySearchFunc(candidates, t.began, func(c *turn, began time.Duration) int { return cmp.Compare(c.end, began) })
	var best []time.Duration
	for _, c := range candidates[max(at-maxCandidates, 0):min(at+maxCandidates, len(candidates))] {
		if c == t || c.end > t.began+clockSlack {
			continue
		}
		faults := []time.Duration{
			oneIf(c.Words != t.ParentWords), oneIf(c.failed), oneIf(c.hasChild), oneIf(c.end > t.began), (t.began - c.end).Abs(),
		}
		if best == nil || slices.Compare(faults, best) < 0 {
			best = faults
			t.parent = c
		}
	}
	if t.parent != nil && !t.failed {
		t.parent.hasChild = true
	}
	return t.parent != nil
}

func oneIf(condition bool) time.Duration {
	if condition {
		return 1
	}
	return 0
}

// takePlace gives the turn the conversation of its earliest ancestor, and its number from there.
func (t *turn) takePlace() {
	var line []*turn
	for next := t; next != nil && !next.isPlaced; next = next.parent {
		next.isPlaced = true
		line = append(line, next)
	}
	for _, next := range slices.Backward(line) {
		if next.parent != nil {
			next.place = place{next.parent.conversation, next.parent.number + 1}
		}
	}
}
