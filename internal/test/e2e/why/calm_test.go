package why_test

import (
	"flag"
	"testing"
	"time"

	"github.com/tokwire/tokwire/internal/test/causes"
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
			dir := g.finish(t, causes.Plan{Kind: causes.KindCalm, About: calmLength.String()})
			causes.Judge(t, causes.Read(t, dir))
		})
	}
}
