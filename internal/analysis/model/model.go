// Package model learns from records how an engine spends its time, and rebuilds the steps that it took.
//
// An engine works in steps. Each gives one token to every request that is decoding, and may read some prompt tokens as
// well. [Fit] finds what a step costs, and what limits the engine. It lays out the steps like this:
//
//  1. The streams are the engine's clock. At each moment, the one whose record is finest says when the steps ended (clock.go).
//  2. The steps are walked backwards. An answer of N tokens that was not streamed had its first token N − 1 steps before
//     its end. From each first token, the prompt is laid over the time that the steps took beyond their decoding. Where no
//     stream ran, the model makes up the steps (sweep.go).
//  3. Time that is left over goes to a request that could have used it, or else stays idle (leftovers.go). If the engine
//     runs out of memory, its waiting line is followed forwards instead, which finds the preemptions (line.go).
//  4. Each step's running and waiting requests show what the engine was short of (limits.go).
//
// Fit repeats that a few times, and fits the costs to the steps in between (fit.go). The steps also show where the engine
// was restarted with other settings, and so needs another model (restarts.go).
package model

import (
	"cmp"
	"math"
	"slices"
)

// Model is an engine, as far as its records show it. What they do not show is zero, and absent from its JSON.
type Model struct {
	// Shared is set if the requests are seen to share one schedule. Those of a hosted API or a router do not.
	Shared bool `json:"shared"`
	// Several is set if they are seen not to: streams stall while others go on.
	Several bool `json:"several,omitempty"`
	// Bypassed is set if stalls with no prompt, or waits with no limit, suggest that some traffic goes around tokwire.
	Bypassed bool `json:"bypassed,omitempty"`
	// Preempts is set if the engine may take a request out of the batch when its memory runs out.
	Preempts bool `json:"preempts,omitempty"`
	// HidesHits is set if it does not report cached tokens, and prompts take only as long as their new parts would.
	HidesHits bool `json:"-"`

	UsualStepMs float64 `json:"usual_step_ms,omitempty"` // the median of the streams

	FixedMs   float64 `json:"fixed_ms,omitempty"`   // of every step
	RequestMs float64 `json:"request_ms,omitempty"` // for each request that decodes in it
	ContextMs float64 `json:"context_ms,omitempty"` // for each token that those attend to
	// Bends say where a step's time leaves that line, as when a GPU needs a larger kernel. They are in order of the batch.
	Bends []Bend `json:"bends,omitempty"`
	// LeastBatch and MostBatch bound the batches that were timed. Outside them a step's time is a guess.
	LeastBatch int `json:"least_batch,omitempty"`
	MostBatch  int `json:"most_batch,omitempty"`

	PromptTokenMs float64 `json:"prompt_token_ms,omitempty"` // for each prompt token that a step reads
	AttentionMs   float64 `json:"attention_ms,omitempty"`    // for each token that one of those attends to
	PromptError   float64 `json:"prompt_error,omitempty"`    // how far most prompts' times are from that, as a share
	FrontMs       float64 `json:"front_ms,omitempty"`        // of a request's time before its first token that is in no step
	TokensPerStep float64 `json:"tokens_per_step,omitempty"` // for one request: more than 1 under speculation

	Slots       int `json:"slots,omitempty"`        // the most requests that it runs at once
	StepTokens  int `json:"step_tokens,omitempty"`  // the most tokens that it reads in a step
	ChunkTokens int `json:"chunk_tokens,omitempty"` // the most that a step reads of one prompt
	CacheTokens int `json:"cache_tokens,omitempty"` // about the most that its running requests can hold
	// PrefixTokens is the mean of what a prompt shares with many others. That takes room in the cache only once.
	PrefixTokens int `json:"prefix_tokens,omitempty"`
}

// Bend is what a step of some batch takes beyond the line.
type Bend struct {
	Batch int     `json:"batch"`
	Ms    float64 `json:"ms"`
}

// StepMs is the time of a step that reads no prompt. contextTokens is summed over the batch.
func (m *Model) StepMs(batch int, contextTokens float64) float64 {
	lineMs := m.FixedMs + m.RequestMs*float64(batch) + m.ContextMs*contextTokens
	return max(lineMs+m.bendMs(batch), lineMs/2)
}

// bendMs is that of the nearest batch that was timed.
func (m *Model) bendMs(batch int) float64 {
	if len(m.Bends) == 0 {
		return 0
	}
	i, _ := slices.BinarySearchFunc(m.Bends, batch, func(b Bend, batch int) int { return cmp.Compare(b.Batch, batch) })
	if i == len(m.Bends) || (i > 0 && batch-m.Bends[i-1].Batch < m.Bends[i].Batch-batch) {
		i--
	}
	return m.Bends[i].Ms
}

// PromptMs is what reading a prompt from one position up to another adds to the steps.
func (m *Model) PromptMs(from, to int) float64 {
	return m.PromptTokenMs*float64(to-from) + m.AttentionMs*attended(from, to)
}

// promptTokens is how many tokens from a position take so long to read.
func (m *Model) promptTokens(from int, ms float64) float64 {
	firstMs := m.PromptTokenMs + m.AttentionMs*float64(from)
	if firstMs == 0 {
		return 0
	}
	return 2 * ms / (firstMs + math.Sqrt(firstMs*firstMs+2*m.AttentionMs*ms))
}

// attended is the sum of the tokens' positions, since each attends to all those before it.
func attended(from, to int) float64 { return float64(to-from) * float64(from+to) / 2 }

// LoneStepMs is the pace of a request that is alone. If no batch was small enough to show that, known is false, and
// the pace is that of the smallest batch.
func (m *Model) LoneStepMs(contextTokens float64) (ms float64, known bool) {
	if m.LeastBatch > 0 && m.LeastBatch <= Tuned().NearlyAlone {
		return m.StepMs(1, contextTokens), true
	}
	return m.StepMs(m.LeastBatch, float64(m.LeastBatch)*contextTokens), false
}
