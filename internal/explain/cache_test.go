package explain

import (
	"strings"
	"testing"

	"github.com/tokwire/tokwire/accounting"
)

func TestEveryCauseOfAMissHasWords(t *testing.T) {
	for _, cause := range MissCauses() {
		r := &accounting.Record{CacheMiss: cause, Changed: "messages[2]", PromptTokens: new(900), ReusableTokens: new(800)}
		sentence := CacheMiss(r)
		isBound := strings.Contains(sentence, "up to 800 tokens")
		if !strings.Contains(sentence, "800 tokens, because ") || isBound != (cause == accounting.MissCut) {
			t.Errorf("%s: %q", cause, sentence)
		}
		if remedy := MissRemedy(cause, r.Changed); remedy == "" || strings.Contains(remedy, "memory") {
			t.Errorf("%s has the remedy %q, which must suit a user of a hosted API too", cause, remedy)
		}
	}
}
