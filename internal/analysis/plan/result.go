package plan

import "github.com/tokwire/tokwire/internal/analysis"

// Change is what is to be different. Zero leaves a thing as it was.
type Change struct {
	Load        float64 `json:"load"` // arrivals come this many times as fast
	Replicas    int     `json:"replicas"`
	Slots       int     `json:"slots,omitempty"`
	StepTokens  int     `json:"step_tokens,omitempty"`
	CacheTokens int     `json:"cache_tokens,omitempty"`
	ChunkTokens int     `json:"chunk_tokens,omitempty"` // the most that a step reads of one prompt
}

// Plan is the answer to a question. Its JSON form is a public format: members may be added, never changed.
type Plan struct {
	Requests int `json:"requests"` // that are played
	Scope
	Change   Change       `json:"change"`
	SLO      analysis.SLO `json:"slo,omitempty"`
	Declined *Declined    `json:"declined,omitempty"` // in place of all that is predicted

	Model    *Engine           `json:"model,omitempty"` // what the records do not show is absent
	Fit      *Fit              `json:"fit,omitempty"`
	Recorded *Figures[float64] `json:"recorded,omitempty"`

	// Predicted is under round-robin, unless KeepsRouting says that each request goes to the engine that it went to.
	// ByConversation is with each conversation kept on one of several replicas.
	KeepsRouting   bool               `json:"keeps_routing,omitempty"`
	Predicted      *Figures[Estimate] `json:"predicted,omitempty"`
	ByConversation *Figures[Estimate] `json:"predicted_by_conversation,omitempty"`
	Groups         []Group            `json:"groups,omitempty"`
	// Overloaded is set if the queue only grows, so that waits depend on how long the traffic lasts.
	Overloaded bool `json:"overloaded,omitempty"`
	// Clients is the size of a pool whose clients each send as soon as they have their answer, as in a load test.
	Clients int `json:"clients,omitempty"`
	// Assumed is what each replica must have room for, where that is more than was seen and no limit is known.
	Assumed Assumed `json:"assumed,omitzero"`

	*Capacity // with an SLO

	Loads  []LoadPoint  `json:"loads,omitempty"`  // latency against load, as far as the records can tell
	Caches []CachePoint `json:"caches,omitempty"` // cache hits against the cache's size
}

// Scope says which engines a plan is of. It has those of the busiest model, or only the busiest if they are not alike.
type Scope struct {
	Engines []Part `json:"engines,omitempty"` // the busiest first, which the model is fitted to
	LeftOut []Part `json:"left_out,omitempty"`
}

// Part is the records of one engine.
type Part struct {
	Replica  string `json:"replica"`
	Model    string `json:"model,omitempty"`
	Requests int    `json:"requests"`
}

// Estimate is a predicted figure, and the range that should hold the true one.
type Estimate struct {
	Value float64 `json:"value"`
	Low   float64 `json:"low"`
	High  float64 `json:"high"`
}

// Fit is a play of the recorded traffic with nothing changed.
type Fit struct {
	Played *Figures[float64] `json:"played"`
	Error  *Figures[float64] `json:"error"` // of a time or a rate as a share of the recorded one, and of a share as the difference
}

// Group is the requests that share the values of --by.
type Group struct {
	Name      string             `json:"name"`
	Requests  int                `json:"requests"`
	Recorded  *Figures[float64]  `json:"recorded,omitempty"`
	Predicted *Figures[Estimate] `json:"predicted"`
}

// Assumed has 0 for what needs no assumption.
type Assumed struct {
	Slots       int `json:"slots,omitempty"`
	StepTokens  int `json:"step_tokens,omitempty"`
	CacheTokens int `json:"cache_tokens,omitempty"`
}

// Capacity says what meets the SLO, with a queue that does not only grow.
type Capacity struct {
	MinGoodput float64 `json:"min_goodput,omitempty"` // the share of the requests that must, of those whose clients stayed
	// MaxLoad is the multiple of this traffic that the replicas can take. It is absent if even a light load misses the SLO.
	// If MaxLoadAtLeast is set, the records cannot tell of any higher load.
	MaxLoad        float64    `json:"max_load,omitempty"`
	MaxLoadRange   [2]float64 `json:"max_load_range,omitzero"`
	MaxLoadAtLeast bool       `json:"max_load_at_least,omitempty"`
	MaxLoadAssumes Assumed    `json:"max_load_assumes,omitzero"`
	// The replicas that the load takes under round-robin, and under routing by conversation. They are absent if no number will do.
	ReplicasNeeded               int `json:"replicas_needed,omitempty"`
	ReplicasNeededByConversation int `json:"replicas_needed_by_conversation,omitempty"`
}

// LoadPoint is the figures at a load.
type LoadPoint struct {
	Load       float64 `json:"load"`
	Overloaded bool    `json:"overloaded,omitempty"`
	*Figures[float64]
}

// CachePoint is the hit rate with a size of cache.
type CachePoint struct {
	CacheTokens  int     `json:"cache_tokens"`
	CacheHitRate float64 `json:"cache_hit_rate"`
}

// Declined says why the records cannot answer.
type Declined struct {
	Reason Reason `json:"reason"`
	// Why and Needs put that in words, and say what traffic would answer. Package present writes them.
	Why   string `json:"why"`
	Needs string `json:"needs"`

	Seen, Asked float64 `json:"-"` // the amounts that the reason is about
}

// Reason is the code of a refusal.
type Reason string

// The reasons.
const (
	FewRequests    Reason = "few_requests"    // too few were timed
	SeveralEngines Reason = "several_engines" // the records are not of one schedule
	UnseenWork     Reason = "unseen_work"     // the engine did work that the records do not show, or that cannot be played
	Speculates     Reason = "speculation"     // its steps make several tokens
	TooUniform     Reason = "too_uniform"     // the traffic was too even to tell the costs of a step apart
	PoorFit        Reason = "poor_fit"        // a play with nothing changed is far from the records
	LargerBatch    Reason = "larger_batch"    // the batch would be far larger than any that was timed
	SmallerBatch   Reason = "smaller_batch"   // or far smaller, and the records have only one size
	SmallReads     Reason = "small_reads"     // steps would read so few tokens that the engine's kernels change
	LongerPrompts  Reason = "longer_prompts"  // than those that were timed
	SmallCache     Reason = "small_cache"     // a request would not fit
)
