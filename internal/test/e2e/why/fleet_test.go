package why_test

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/tokwire/tokwire/internal/test/causes"
	"github.com/tokwire/tokwire/internal/test/enginetest"
)

func TestFleets(t *testing.T) {
	longTest(t)
	for _, c := range []struct {
		name  string
		users []int // of each upstream
		slow  string
	}{
		{"one-slow", []int{4, 4, 4}, "gpu2"},
		{"equal", []int{4, 4, 4}, ""},
		// The busy one takes longer for each token, but not for the same work.
		{"one-busy", []int{2, 16, 2}, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			var engines []upstream
			for i := range c.users {
				name := fmt.Sprint("gpu", i+1)
				stepMs := "8"
				if name == c.slow {
					stepMs = "20"
				}
				engines = append(engines, startUpstream(t, name, enginetest.ScheduledVLLM, "--step-ms", stepMs))
			}
			g := newRig(t, "fleet-"+c.name, engines...)
			var playing sync.WaitGroup
			for i, engine := range engines {
				seed := *firstSeed + i
				playing.Go(func() { gpuChat(seed, c.users[i]).playFor(t, 40*time.Second, g.url(i), engine.name+"-user", seed) })
			}
			playing.Wait()
			dir := g.finish(t, causes.Plan{Kind: causes.KindFleet, About: fmt.Sprint(c.users, " users"), Slow: c.slow})
			causes.Judge(t, causes.Read(t, dir))
		})
	}
}
