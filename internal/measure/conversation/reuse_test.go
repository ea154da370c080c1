package conversation

import (
	"fmt"
	"testing"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/engines"
)

func TestAReusedTurnKeepsNothingOfTheForgottenOne(t *testing.T) {
	table := NewTable(1)
	follow := func(messages string, promptTokens *int) *accounting.Record {
		r := &accounting.Record{Outcome: accounting.OK, PromptTokens: promptTokens}
		prompt := table.Read([]byte(`{"messages":[` + messages + `]}`))
		table.Follow(&Request{Prompt: prompt, Cache: engines.VLLM.Cache, Began: time.Unix(1, 0), End: time.Unix(1, 0)}, r)
		return r
	}
	for i := range 20 {
		var promptTokens *int
		if i%3 == 0 {
			promptTokens = new(100)
		}
		opening := fmt.Sprintf(`{"role":"user","content":"question %d"}`, i)
		first := follow(opening, promptTokens)
		second := follow(opening+`,{"role":"assistant","content":"yes"},{"role":"user","content":"why?"}`, promptTokens)
		if first.Turn != 1 || second.Turn != 2 || second.Conversation != first.Conversation {
			t.Fatalf("conversation %d has the turns %d and %d", i, first.Turn, second.Turn)
		}
		if (second.ReusableTokens != nil) != (promptTokens != nil) {
			t.Fatalf("conversation %d has reusable tokens %v, after a prompt of %v", i, second.ReusableTokens, promptTokens)
		}
	}
}
