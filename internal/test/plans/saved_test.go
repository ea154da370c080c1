package plans

import (
	"flag"
	"testing"

	"github.com/tokwire/tokwire/internal/analysis/plan"
)

var pattern = flag.String("load", "testdata/*", "the recordings to judge, without their suffix")

func TestChanges(t *testing.T) { Judge(t, Load(t, *pattern)) }

func TestLoadRatios(t *testing.T) { JudgeLoadRatios(t, Load(t, *pattern)) }

// With 64 tokens a step, llama-server's TTFT p50 was nearly twice what the costs of its larger steps would make it.
func TestSmallReadsAreDeclined(t *testing.T) {
	planner := plan.NewPlanner(Load(t, "testdata/llama-6001")[0].Records)
	for change, declines := range map[plan.Change]bool{{StepTokens: 64}: true, {ChunkTokens: 64}: true, {StepTokens: 256}: false} {
		declined := planner.Answer(plan.Question{Change: change}).Declined
		if (declined != nil) != declines || (declines && declined.Reason != plan.SmallReads) {
			t.Errorf("%+v is declined with %+v", change, declined)
		}
	}
}

// Only the less busy of these two replicas ever filled its 20 slots.
func TestAFleetHasTheLimitsThatAnyReplicaMet(t *testing.T) {
	fleet := Load(t, "testdata/fleets/fleet-7006")
	if slots := plan.NewPlanner(fleet[0].Records).Answer(plan.Question{}).Model.Slots; slots != 20 {
		t.Errorf("it has %d slots", slots)
	}
	if s := judgeChanges(t, fleet); s.Close != s.Cases {
		t.Errorf("%d of %d predictions are close", s.Close, s.Cases)
	}
}
