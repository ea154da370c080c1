package present

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tokwire/tokwire/internal/analysis/model"
	"github.com/tokwire/tokwire/internal/analysis/why"
	"github.com/tokwire/tokwire/internal/explain"
)

// Account says where the time of one request went, with its words.
type Account struct {
	why.Request
	Text string `json:"text"`
}

// NewAccount has a sentence for each part that is worth one, the largest first.
func NewAccount(r why.Request) Account {
	var notable []why.Part
	leastMs := min(model.Tuned().LossMs, max(2*model.Tuned().CulpritMs, r.PartsMs.Total()/10))
	for part, ms := range r.PartsMs {
		if part := why.Part(part); part != why.Prefill && part != why.Decode && ms >= leastMs {
			notable = append(notable, part)
		}
	}
	slices.SortStableFunc(notable, func(a, b why.Part) int { return cmp.Compare(r.PartsMs[b], r.PartsMs[a]) })
	var text []string
	for _, part := range notable {
		text = append(text, partSentence(r, part))
	}
	if r.LateMs > 0 {
		text = append(text, fmt.Sprintf("tokwire itself read it up to %s late, which is not the engine's fault.", roughly(r.LateMs)))
	}
	if text == nil {
		text = append(text, calmWords(r))
	}
	if r.HeldUp > 0 {
		text = append(text, fmt.Sprintf("It cost other requests %s, above all %s.", roughly(r.CausedMs.Total()), explain.Printable(few(r.Victims, 3))))
	}
	return Account{r, sentences(text...)}
}

func calmWords(r why.Request) string {
	if r.PartsMs[why.Prefill] == 0 {
		return "Its record does not show where its time went."
	}
	promptMs := r.PartsMs[why.Queue] + r.PartsMs[why.Prefill] + r.PartsMs[why.LostCache]
	calm := "Nothing held it up."
	if len(r.Culprits) > 0 {
		calm = "Nothing held it up for long."
	}
	return fmt.Sprintf("%s Its prompt took %s, and its answer %s.", calm, roughly(promptMs), roughly(r.PartsMs.Total()-promptMs))
}

func partSentence(r why.Request, part why.Part) string {
	took := roughly(r.PartsMs[part])
	culprits := slices.DeleteFunc(slices.Clone(r.HeldBy), func(s why.Share) bool { return s.Cause != part })
	switch part {
	case why.Queue:
		return waitSentence(r, culprits)
	case why.Loading:
		return fmt.Sprintf("It waited %s while the model was loaded.", took)
	case why.OthersPrefill:
		if len(culprits) == 0 {
			return fmt.Sprintf("It stalled for %s in all, a little for each of the prompts that the engine read meanwhile.", took)
		}
		return fmt.Sprintf("It stalled for %s while the engine read %s.", took, promptsWords(len(culprits), culprits[0]))
	case why.LostCache:
		return fmt.Sprintf("Reading %s again that could have been cached took %s.", plural(r.Missed, "token"), took)
	case why.Sharing:
		return fmt.Sprintf("Decoding in a batch of about %.0f took %s longer than it would have alone.", max(r.Batch, 2), took)
	case why.Preempted:
		return fmt.Sprintf("It was preempted: it stood still for %s while the others went on.", took)
	case why.Pause:
		return fmt.Sprintf("It lost %s while the engine or the network was paused.", took)
	case why.Pending:
		return fmt.Sprintf("A request that is still open may account for %s.", took)
	}
	if r.Sight != model.Timed && r.Sight != model.Unbegun && r.PartsMs[part] == r.PartsMs.Total() {
		return fmt.Sprintf("Its record shows no first token, so its %s cannot be split.", took)
	}
	return fmt.Sprintf("Nothing that tokwire saw accounts for %s.", took)
}

func waitSentence(r why.Request, ahead []why.Share) string {
	waited := "It waited " + roughly(r.PartsMs[why.Queue])
	wanted := map[model.Limit]string{model.Slots: "a slot", model.Memory: "memory", model.Unknown: "room"}[r.Limit]
	switch {
	case len(ahead) == 0:
		return waited + " in the queue."
	case wanted == "":
		return fmt.Sprintf("%s, mostly while the engine read %s.", waited, promptsWords(len(ahead), ahead[0]))
	}
	return fmt.Sprintf("%s for %s, which %s took up most.", waited, wanted, introduce(ahead[0]))
}

func promptsWords(prompts int, costliest why.Share) string {
	if prompts == 1 {
		return "the prompt of " + introduce(costliest)
	}
	return "other prompts, above all that of " + introduce(costliest)
}

func nameOf(s why.Share) string { return explain.Printable(cmp.Or(s.ID, "a request with no id")) }

// introduce names a culprit with what an operator would look for, as in "req-81 (user=batch, 2,630 uncached tokens)".
func introduce(s why.Share) string {
	details := slices.Clone(s.Who)
	switch {
	case s.Missed:
		details = append(details, plural(s.Uncached, "uncached token")+" after a cache miss")
	case s.Guessed:
		details = append(details, "about "+plural(s.Uncached, "uncached token"))
	case s.Uncached > 0:
		details = append(details, plural(s.Uncached, "uncached token"))
	case s.GivenUp:
		details = append(details, "given up before its first token")
	}
	if s.Reread {
		details = append(details, "read again after its preemption")
	}
	if len(details) == 0 {
		return nameOf(s)
	}
	return fmt.Sprintf("%s (%s)", nameOf(s), explain.Printable(strings.Join(details, ", ")))
}

// roughly writes a time with no more digits than the analysis can vouch for.
func roughly(ms float64) string {
	switch {
	case ms < 9.95:
		return fmt.Sprintf("%.1f ms", ms)
	case ms < 999.5:
		return fmt.Sprintf("%.0f ms", ms)
	case ms < 99_950:
		return fmt.Sprintf("%.1f s", ms/1000)
	}
	return decimals(ms/1000, 0) + " s"
}

func roundPercent(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) }
