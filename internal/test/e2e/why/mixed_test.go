package why_test

import (
	"cmp"
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/tokwire/tokwire/internal/test/causes"
	"github.com/tokwire/tokwire/internal/test/enginetest"
)

// TestVirtualLoads plays many loads on vLLM's scheduler with no server and no proxy, so a busy machine does not matter.
func TestVirtualLoads(t *testing.T) {
	longTest(t)
	all, dir := seeds(36), cmp.Or(*saveDir, t.TempDir())
	script := filepath.Join(enginetest.Root(), "internal", "test", "enginetest", "virtual.py")
	var recordings []*causes.Recording
	for _, kind := range []string{causes.KindMixed, causes.KindDay, causes.KindShift, causes.KindChunked, causes.KindUncounted} {
		args := []string{"-B", script, kind, must(filepath.Abs(dir)), strconv.Itoa(all[0]), strconv.Itoa(len(all))}
		cmd := exec.CommandContext(t.Context(), enginetest.VLLMPython(t), args...)
		cmd.Dir = t.TempDir()
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		for _, seed := range all {
			recordings = append(recordings, causes.Read(t, filepath.Join(dir, fmt.Sprint(kind, "-", seed))))
		}
	}
	causes.Judge(t, recordings...)
}

// TestMixedLoads sends such traffic through tokwire itself.
func TestMixedLoads(t *testing.T) {
	longTest(t)
	var recordings []*causes.Recording
	for _, seed := range seeds(4) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { recordings = append(recordings, causes.Read(t, recordMixed(t, seed))) })
	}
	causes.Judge(t, recordings...)
}

func recordMixed(t *testing.T, seed int) (dir string) {
	const length = 40 * time.Second
	d := newDice(seed, 0)
	short := [][]string{{"--max-num-seqs", "12"}, {"--max-num-batched-tokens", "512"}, {"--num-gpu-blocks-override", "900"}, {}}[seed%4]
	engine := startUpstream(t, "gpu1", enginetest.ScheduledVLLM, append(short,
		"--max-model-len", "12000", "--step-ms", strconv.Itoa(d.between(12, 22)), "--decode-ms", "0.3", "--context-ms", "0.0001",
		"--prompt-ms", fmt.Sprint(float64(d.between(6, 12))/100), "--attention-ms", "0.000004", "--jump-ms", "2", "--jump-batch", "8")...)
	g := newRig(t, fmt.Sprint("live-", seed), engine)

	var open sync.WaitGroup
	unstreamed := float64(d.between(1, 4)) / 10
	system := message{"system", d.text(200)}
	for i, start := 0, time.Now(); time.Since(start) < length; i++ {
		c := call{id: fmt.Sprint("req-", i), user: "chat", tokens: d.size(20, 300), whole: d.chance(unstreamed)}
		c.messages = []message{system, {"user", d.text(d.size(20, 800))}}
		inBurst := i%60 >= 50
		switch {
		case inBurst:
			c.user, c.messages = "evals", []message{{"user", d.text(d.size(800, 2000))}}
		case d.chance(0.1):
			c.user, c.messages = "batch", []message{{"user", d.text(d.size(1000, 6000))}}
		case d.chance(0.12):
			c.patience = fromMs(float64(d.between(500, 5000)))
		}
		open.Go(func() { c.send(t, g.url(0)) })
		if !inBurst {
			time.Sleep(d.wait(300 * time.Millisecond))
		}
	}
	open.Wait()
	time.Sleep(time.Second) // The engine learns of the last client that gave up.
	return g.finish(t, causes.Plan{Kind: causes.KindLive, About: fmt.Sprintf("live, %v, %.0f%% not streamed", short, 100*unstreamed)})
}
