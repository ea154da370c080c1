package traffic

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis"
)

// A client that left hides the size of its request, and one that stayed hides when it would have left. Each is guessed
// from the other kind.

// spread is the nth of a series of shares that is even from its start. Medians would leave out the large requests.
func spread(n int) float64 { return math.Mod(float64(n+1)*math.Phi, 1) }

func stayed(requests []*Request) []*Request {
	return slices.DeleteFunc(slices.Clone(requests), func(r *Request) bool { return r.Record.Outcome == accounting.Cancelled })
}

// guessSizes gives the clients that left the sizes of some that stayed.
func (t *Traffic) guessSizes(family, stayers []*Request) {
	var prompts, outputs []int
	var paces []float64
	for _, r := range stayers {
		prompts = append(prompts, r.Prompt)
		outputs = append(outputs, r.Output)
		paces = append(paces, analysis.OrZero(r.Record.DurationMs)/float64(r.Output))
	}
	slices.Sort(prompts)
	slices.Sort(outputs)
	tokenMs := Quantile(paces, 0.5)
	for i, r := range family {
		if r.Prompt == 0 {
			r.Prompt = prompts[int(spread(t.Guessed)*float64(len(prompts)))]
			t.Guessed++
		}
		if r.PatienceMs == 0 {
			continue
		}
		made := r.Output
		if !r.Record.Stream && tokenMs > 0 {
			made = int(min(r.PatienceMs/tokenMs, MostTokens/2))
		}
		r.Output = made*5/4 + 1
		if shorter, _ := slices.BinarySearch(outputs, made+1); shorter < len(outputs) {
			r.Output = outputs[shorter+int(spread(i)*float64(len(outputs)-shorter))]
		}
	}
}

// guessPatience has those who stayed leave, beyond their recorded ends, at the rate at which the others did.
// That rate is the Nelson–Aalen estimate.
func guessPatience(family []*Request) {
	// caution keeps one of the last few to leave from standing for all who would wait so long.
	const caution = 10
	durationMs := func(r *Request) float64 { return analysis.OrZero(r.Record.DurationMs) }
	byDuration := slices.SortedStableFunc(slices.Values(family), func(a, b *Request) int { return cmp.Compare(durationMs(a), durationMs(b)) })
	hazards := make([]float64, len(family)) // summed, up to each of them
	var sum float64
	for i, r := range byDuration {
		if r.PatienceMs > 0 {
			sum += 1 / float64(len(family)-i+caution)
		}
		hazards[i] = sum
	}
	for i, r := range byDuration {
		r.LikelyPatienceMs = r.PatienceMs
		leaver := sort.SearchFloat64s(hazards, hazards[i]-math.Log(spread(i)))
		if r.PatienceMs == 0 && leaver < len(family) {
			r.LikelyPatienceMs = byDuration[leaver].PatienceMs
		}
	}
}
