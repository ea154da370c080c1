package traffic

import (
	"iter"
	"math"

	"github.com/tokwire/tokwire/internal/analysis"
)

// mooncakeBlock is the number of tokens that one id stands for.
const mooncakeBlock = 512

// MooncakeRow is a request in the trace format of the Mooncake project, which many load tools read.
type MooncakeRow struct {
	Timestamp    int64 `json:"timestamp"` // in milliseconds from the first request
	InputLength  int   `json:"input_length"`
	OutputLength int   `json:"output_length"`
	// HashIDs has one for each block of the prompt, the last one included. They are counted from 0, and hash nothing.
	// Two prompts have the same id where they are alike up to the end of that block.
	HashIDs []int32 `json:"hash_ids"`
}

// Mooncake yields the requests whose prompt and output were counted.
func (t *Traffic) Mooncake() iter.Seq[MooncakeRow] {
	return func(yield func(MooncakeRow) bool) {
		ids := make([][]int32, len(t.Requests))
		var next int32
		for i, r := range t.Requests {
			if r.From != None {
				shared := min(r.Kept, t.Requests[r.From].Prompt) / mooncakeBlock
				ids[i] = append(ids[i], ids[r.From][:shared]...)
			}
			for len(ids[i])*mooncakeBlock < r.Prompt {
				ids[i] = append(ids[i], next)
				next++
			}
			output := analysis.OrZero(r.Record.OutputTokens) / max(r.Record.Choices, 1)
			isCounted := output > 0 && analysis.OrZero(r.Record.PromptTokens) > 0
			if isCounted && !yield(MooncakeRow{int64(math.Round(r.AtMs)), r.Prompt, output, ids[i]}) {
				return
			}
		}
	}
}
