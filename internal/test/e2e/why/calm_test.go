package why_test

import (
	"flag"
	"slices"
	"testing"
	"time"

	"github.com/tokwire/tokwire/internal/analysis/why"
	"github.com/tokwire/tokwire/internal/test/enginetest"
)

var calmLength = flag.Duration("calm", 10*time.Minute, "how long each engine gets healthy load")

// gpuChat suits vLLM's scheduler, which reads a prompt ten times as fast as the engines that run a model here.
func gpuChat(seed, users int) chat {
	return chat{
		users: users, system: newDice(seed, 0).text(200), longestMessage: 500,
		answers: [2]int{20, 250}, turns: [2]int{1, 5}, think: time.Second,
	}
}

func TestCalmTraffic(t *testing.T) {
	longTest(t)
	seed := *firstSeed
	cpuChat := chat{
		users: 3, system: newDice(seed, 0).text(60), longestMessage: 100,
		answers: [2]int{15, 100}, turns: [2]int{1, 5}, think: 2 * time.Second,
	}
	for _, c := range []struct {
		name  string
		start starter
		flags []string
		chat  chat
	}{
		{"vllm", enginetest.ScheduledVLLM, nil, gpuChat(seed, 8)},
		{"llama", enginetest.Llama, []string{"-np", "4"}, cpuChat},
		{"ollama", enginetest.Ollama, []string{"OLLAMA_NUM_PARALLEL=4"}, cpuChat},
	} {
		t.Run(c.name, func(t *testing.T) {
			engine := startUpstream(t, "gpu1", c.start, c.flags...)
			c.chat.warmUp(t, engine, c.chat.users)
			g := newRig(t, "calm-"+c.name, engine)
			c.chat.playFor(t, *calmLength, g.url(0), "user", seed)
			dir := g.finish(t, plan{Kind: kindCalm, About: calmLength.String()})
			judgeCalm(t, []*recording{readRecording(t, dir)})
		})
	}
}

func judgeCalm(t *testing.T, recordings []*recording) {
	for _, r := range recordings {
		setAside := 0
		for _, incident := range r.incidents {
			if r.pausedDuring(incident) {
				setAside++
				t.Logf("%s: set aside: %s", r.name, describe(incident))
				continue
			}
			t.Errorf("%s: a false alarm: %s", r.name, describe(incident))
		}
		t.Logf("%s: %d requests in %s gave %d incidents, and %d more during the machine's %d pauses",
			r.name, len(r.records), r.About, len(r.incidents)-setAside, setAside, len(r.Pauses))
	}
}

// pausedDuring reports whether the machine itself paused during an incident.
func (r *recording) pausedDuring(incident why.Incident) bool {
	return slices.ContainsFunc(r.Pauses, spanOf(incident).touches)
}
