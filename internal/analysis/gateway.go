package analysis

import "github.com/tokwire/tokwire/internal/analysis/hops"

// Gateway is what a gateway between two tokwires adds to the matched requests. Its times may be negative.
type Gateway struct {
	hops.Counts
	AddedTTFTMs     *Distribution `json:"added_ttft_ms,omitempty"`     // the outer TTFT less the inner one, over the matched requests that have both
	AddedDurationMs *Distribution `json:"added_duration_ms,omitempty"` // the same for the duration, over those that ended ok
}

// NewGateway sums up a join.
func NewGateway(joined *hops.Result) *Gateway {
	return &Gateway{joined.Counts, describe(joined.AddedTTFTMs), describe(joined.AddedDurationMs)}
}
