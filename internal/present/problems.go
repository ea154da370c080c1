package present

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis/model"
	"github.com/tokwire/tokwire/internal/analysis/why"
	"github.com/tokwire/tokwire/internal/engines"
	"github.com/tokwire/tokwire/internal/explain"
	"github.com/tokwire/tokwire/internal/history"
)

// Causes says where the time of a period went, with its words.
type Causes struct {
	*why.Result
	Problems  []Problem  `json:"problems"`         // the incidents of each cause, limit and engine; the costliest first
	Incidents []Incident `json:"incidents"`        // the costliest first
	Limits    []string   `json:"limits,omitempty"` // sentences on what these records could not show
}

// Problem is the incidents of one cause, limit and engine, with its words.
type Problem struct {
	why.Problem
	Text   string `json:"text"` // the evidence of the costliest incident, and who is to blame
	Remedy string `json:"remedy,omitempty"`
	Trial  *Trial `json:"trial,omitempty"` // in why and on the page, if the model can play the remedy
}

// Incident is a time in which requests lost time to one cause, with its words.
type Incident struct {
	why.Incident
	Text   string `json:"text"` // a sentence or two with the evidence, without the time, the upstream or the cause
	Remedy string `json:"remedy,omitempty"`
}

// NewCauses finds the words. It returns nil for nil.
func NewCauses(r *why.Result) *Causes {
	if r == nil {
		return nil
	}
	c := &Causes{Result: r, Problems: []Problem{}, Incidents: []Incident{}, Limits: unseenWords(r)}
	for _, p := range r.Problems {
		c.Problems = append(c.Problems, newProblem(p))
	}
	for _, in := range r.Incidents {
		c.Incidents = append(c.Incidents, newIncident(in))
	}
	return c
}

func newIncident(in why.Incident) Incident {
	return Incident{in, sentences(evidence(in), blameWords(in.Evidence.Blamed, in)), remedy(in.Evidence)}
}

func newProblem(p why.Problem) Problem {
	text := evidence(p.Worst)
	if p.Incidents > 1 {
		text = fmt.Sprintf("It happened %s, to %s in all. The costliest was at %s: %s",
			plural(p.Incidents, "time"), plural(p.Requests, "request"), StampFor(history.Period{Since: p.Start, Until: p.End}).of(p.Worst.Start), text)
	}
	return Problem{p, sentences(text, blameWords(p.Blamed, p.Worst)), remedy(p.Worst.Evidence), nil}
}

// blameWords leaves out what the evidence has said of its only culprit.
func blameWords(blamed []why.Blame, in why.Incident) string {
	if in.Cause == why.OthersPrefill && in.Evidence.Culprits == 1 {
		return ""
	}
	var shares []string
	for _, b := range blamed {
		shares = append(shares, fmt.Sprintf("%s (%s)", explain.Printable(b.Name+"="+b.Value), roundPercent(b.Share)))
	}
	if shares == nil {
		return ""
	}
	return "Most to blame: " + strings.Join(shares, ", ") + "."
}

// remedy fits the advice on a lost cache to what changed, or to who runs that cache.
func remedy(ev why.Evidence) string {
	e := ev.Engine
	if ev.Miss == "" {
		return e.Profile.Remedy(ev.Advice)
	}
	if ev.Miss == accounting.MissNotReused && e.Several {
		return "This upstream seems to be several engines, so the prefix may be on another. " + explain.MissRemedy(accounting.MissMoved, "")
	}
	host, _, _ := strings.Cut(strings.ToLower(e.Upstream), ":")
	own := engines.CacheOf(e.Profile, host, e.API, e.Model).Remedy(e.Profile, ev.Advice)
	if ev.Miss == accounting.MissChanged {
		return cmp.Or(explain.MissRemedy(ev.Miss, ev.Changed), own)
	}
	return cmp.Or(own, explain.MissRemedy(ev.Miss, ""))
}

func evidence(in why.Incident) string {
	text := causeWords(in)
	if file := in.Evidence.Engine.File; file != "" {
		text += fmt.Sprintf(" This is the upstream in %s.", explain.Printable(file))
	}
	return text
}

func causeWords(in why.Incident) string {
	ev, requests := in.Evidence, plural(in.Requests, "request")
	switch in.Cause {
	case why.Queue:
		return queueWords(in)
	case why.Loading:
		return fmt.Sprintf("%s waited %s while the model was loaded, by the engine's own timings.", requests, each(in))
	case why.OthersPrefill:
		return stallWords(in)
	case why.LostCache:
		return lostCacheWords(in)
	case why.Preempted:
		return fmt.Sprintf("%s stood still for %s while the others went on.", requests, each(in))
	case why.Pause:
		return fmt.Sprintf("All streams were silent for %s, which held up %s. No prompt accounts for it, and tokwire was reading on time.",
			roughly(float64(in.End.Sub(in.Start).Milliseconds())), requests)
	case why.Sharing:
		pace := "A token took " + roughly(ev.PaceMs)
		if ev.UsualMs > 0 {
			pace += ", against " + roughly(ev.UsualMs) + " alone"
		}
		return fmt.Sprintf("Up to %d requests ran at once. %s, which cost %s %s.", ev.Running, pace, requests, each(in))
	case why.Decode:
		return peerWords(in, "A token", "at the same size of batch and of context")
	case why.Prefill:
		return peerWords(in, "A prompt", "for the same tokens")
	}
	if ev.Advice == engines.StarvedProxy {
		return fmt.Sprintf("tokwire itself read %s up to %s late. The engine is not at fault.", plural(in.Requests, "stream"), roughly(ev.WorstMs))
	}
	text := fmt.Sprintf("%s lost %s, and nothing that tokwire saw accounts for it.", requests, each(in))
	if ev.GivenUp > 0 {
		text += fmt.Sprintf(" %d gave up with no first token.", ev.GivenUp)
	}
	return text
}

// each gives the victims' loss, as in "3.1 s each".
func each(in why.Incident) string {
	meanMs := in.LostMs / float64(in.Requests)
	switch {
	case in.Requests == 1:
		return roughly(meanMs)
	case in.Evidence.WorstMs < 1.25*meanMs:
		return roughly(meanMs) + " each"
	}
	return fmt.Sprintf("%s each (%s at worst)", roughly(meanMs), roughly(in.Evidence.WorstMs))
}

func queueWords(in why.Incident) string {
	ev := in.Evidence
	waited := fmt.Sprintf("%s waited %s", plural(in.Requests, "request"), each(in))
	if ev.GivenUp > 0 {
		waited += fmt.Sprintf(", and %d gave up", ev.GivenUp)
	}
	switch {
	case in.Limit == model.StepTokens && ev.Culprits > 0:
		return fmt.Sprintf("%s, mostly while the engine read %s.", waited, promptsWords(ev.Culprits, ev.Costliest))
	case in.Limit == model.Slots:
		return fmt.Sprintf("%s. The engine runs at most %d at once, and up to %d were open.", waited, ev.Running, ev.Open)
	case in.Limit == model.Memory:
		return fmt.Sprintf("%s. Room came only as others freed memory. Up to %d ran at once, and up to %d were open.", waited, ev.Running, ev.Open)
	case ev.Running == 0:
		return fmt.Sprintf("%s. Up to %d were open.", waited, ev.Open)
	}
	return fmt.Sprintf("%s. Up to %d ran at once, and up to %d were open.", waited, ev.Running, ev.Open)
}

func stallWords(in why.Incident) string {
	ev, streams := in.Evidence, plural(in.Requests, "stream")
	switch ev.Culprits {
	case 0:
		return fmt.Sprintf("The engine spent so much of its time on prompts that %s lost %s.", streams, each(in))
	case 1:
		return fmt.Sprintf("%s stalled %s for %s.", introduce(ev.Costliest), streams, roughly(min(ev.WorstMs, ev.Costliest.WorkMs)))
	}
	return fmt.Sprintf("%s stalled %s for %s. The longest delay came from %s, which took %s.",
		plural(ev.Culprits, "long prompt"), streams, each(in), introduce(ev.Costliest), roughly(ev.Costliest.WorkMs))
}

func lostCacheWords(in why.Incident) string {
	ev, requests := in.Evidence, plural(in.Requests, "request")
	fell := fmt.Sprintf("%s had %s cached, where %s could have been", requests, roundPercent(ev.HitRate), roundPercent(ev.PossibleHitRate))
	if ev.Miss == accounting.MissCut && ev.HitRate == 0 {
		fell = requests + " had to be read anew" // a cut is seen without a count
	}
	fell += ", costing " + each(in) + "."
	turns := fmt.Sprintf("%d of them", ev.ChangedIn)
	switch {
	case ev.Miss != accounting.MissChanged:
		return fell + " That is because " + explain.MissReason(ev.Miss, "") + "."
	case ev.Changed == "":
		return fell + " These records do not say what changed."
	case in.Requests == 1:
		turns = "that turn"
	case ev.ChangedIn == in.Requests:
		turns = "every turn"
	}
	return fmt.Sprintf("%s %q changed in %s.", fell, explain.Printable(ev.Changed), turns)
}

func peerWords(in why.Incident, work, condition string) string {
	ev, peers := in.Evidence, "peer"
	if ev.Peers > 1 {
		peers = plural(ev.Peers, "peer")
	}
	return fmt.Sprintf("%s took %s here and at most %s on its %s, %s. That is %.1f times as long, over %s.",
		work, roughly(ev.PaceMs), roughly(ev.UsualMs), peers, condition, ev.PaceMs/ev.UsualMs, plural(in.Requests, "request"))
}

// unseenWords leaves out what concerns under a tenth of the requests.
func unseenWords(r *why.Result) (all []string) {
	unseen := r.Unseen
	say := func(format string, args ...any) { all = append(all, fmt.Sprintf(format, args...)) }
	if 10*unseen.Unsplit > r.Requests {
		say("%s had no first token to time, and no streams beside them to count the steps by, so that time is unexplained.", plural(unseen.Unsplit, "request"))
	}
	if 10*unseen.Stepless > r.Requests {
		say("%s had no steps listed, so the parts are estimates, and pauses and preemptions do not show.", plural(unseen.Stepless, "stream"))
	}
	if unexplainedMs := r.PartsMs[why.Unexplained]; len(all) == 0 && unexplainedMs > r.PartsMs.Total()/5 {
		say("The records show no cause for %s of the time. The most, %s, is in %s.",
			roundPercent(unexplainedMs/r.PartsMs.Total()), roughly(unseen.LeastExplained.Ms), nameOf(unseen.LeastExplained))
	}
	for _, upstream := range unseen.Several {
		say("The streams of %s do not stall together, so it seems to be several engines. Put tokwire in front of each, or give it --backend-header.", explain.Printable(upstream))
	}
	for _, upstream := range unseen.Bypassed {
		say("%s often stalled or kept requests waiting, with nothing to account for it. It may be short of CPU, or have traffic that does not pass through tokwire.",
			explain.Printable(upstream))
	}
	if unseen.LeftOut > 0 {
		say("To bound memory, the search for causes stopped at %s and left out %s. --since and --until choose which.",
			plural(unseen.Room, "record"), whole(unseen.LeftOut))
	}
	return all
}
