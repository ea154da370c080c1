//go:build unix

package browser_test

import (
	"fmt"
	"os"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tokwire/tokwire/internal/test/enginetest"
	"github.com/tokwire/tokwire/internal/test/servetest"
)

const never = 100 // as the turn from which a system prompt changes

// calmly plants an incident a second into two long answers, and follows it with healthy turns.
func (g *engineRig) calmly(name string, plant func()) {
	var open sync.WaitGroup
	for _, user := range []string{"ana", "ben"} {
		open.Go(func() { g.ask(user+"-"+name, 150, g.system, user+name) })
	}
	time.Sleep(time.Second)
	plant()
	open.Wait()
	g.talk("chen"+name[:1], 4, 50, never)
}

func (g *engineRig) plantQueue() {
	var open sync.WaitGroup
	for i := range 8 {
		open.Go(func() { g.ask(fmt.Sprint("batch-", i+1), 50, g.system, letters(100+i, 20)) })
		time.Sleep(30 * time.Millisecond)
	}
	open.Wait()
}

func (g *engineRig) plantLongPrompt() { g.ask("batch-long", 10, g.system, letters(200, 2400)) }

// TestPlantedIncidents finds each incident from the live page alone. It needs a machine that is otherwise idle.
func TestPlantedIncidents(t *testing.T) {
	if !*full {
		t.Skip("needs -full")
	}
	enginetest.Alone(t)
	b := startChromium(t).use(t)
	engine := enginetest.Llama(t, "-np", "3", "-c", "12288")
	g := b.openEngine(engine)
	page := b.value("location.href")
	b.open("about:blank") // drawing would take the engine's core
	g.talk("chen", 8, 50, never)
	g.calmly("warm", func() { g.ask("dev-warm", 20, g.system, "Hello") })
	g.calmly("queue", g.plantQueue)
	g.calmly("prompt", g.plantLongPrompt)
	g.calmly("stop", func() {
		servetest.Check(t, syscall.Kill(engine.PID, syscall.SIGSTOP))
		time.Sleep(time.Second)
		servetest.Check(t, syscall.Kill(engine.PID, syscall.SIGCONT))
	})
	g.talk("eve", 12, 20, 3)

	host, err := os.Hostname()
	servetest.Check(t, err)
	b.open(page + "#incidents=all")
	b.shows("#requests", "eve-12")
	t.Log(b.value(element("#incidents") + ".innerText"))
	for _, c := range []struct{ cause, says, victim, explains string }{
		{"queue", "runs at most 3 at once", "batch-8", "queue "},
		{"others_prefill", "batch-long (user=batch", "ana-prompt", "read the prompt of batch-long"},
		{"pause", "silent", "ana-stop", "pause "},
		{"lost_cache", `"system" changed`, "eve-8", `because "system" changed`},
	} {
		b.shows("#incidents ."+c.cause, c.says)
		b.click("#incidents ." + c.cause + " a.cause")
		b.shows("#narrowing", "upstream: "+host+"/gpu1") // An engine on loopback is known by its instance.
		b.click("#clock .request", c.victim+" ·")
		b.shows("dialog", c.explains)
		b.closeDialog()
		b.click("#narrowing a", "Show the last hour")
		b.lacks("#narrowing", "upstream")
	}
}
