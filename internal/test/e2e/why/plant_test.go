//go:build unix

package why_test

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tokwire/tokwire/internal/test/causes"
	"github.com/tokwire/tokwire/internal/test/enginetest"
	"github.com/tokwire/tokwire/internal/test/servetest"
)

func TestPlantedIncidents(t *testing.T) {
	longTest(t)
	for _, seed := range seeds(3) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			causes.Judge(t, causes.Read(t, recordPlanted(t, seed)))
		})
	}
}

// planter causes incidents on llama-server, among healthy conversations that leave it one slot.
type planter struct {
	*rig
	t     *testing.T
	dice  dice
	slots int
	chat  chat
	turns chan struct{} // gets a value when a turn is sent, if anyone is waiting

	mu      sync.Mutex
	clockOn bool     // the system prompt begins with the time
	changed []string // the turns that were sent so
}

func recordPlanted(t *testing.T, seed int) (dir string) {
	p := &planter{t: t, dice: newDice(seed, 0), slots: 2 + seed%3, turns: make(chan struct{})}
	p.chat = chat{
		users: p.slots - 1, system: p.dice.text(400), longestMessage: 30,
		answers: [2]int{40, 70}, turns: [2]int{4, 7}, think: 200 * time.Millisecond, beforeSend: p.beforeTurn,
	}
	engine := startUpstream(t, "gpu1", enginetest.Llama, "-np", strconv.Itoa(p.slots), "-c", strconv.Itoa(4096*p.slots))
	p.chat.warmUp(t, engine, p.slots)
	p.rig = newRig(t, fmt.Sprintf("planted-%03d", seed), engine)

	ctx, cancel := context.WithCancel(t.Context())
	var background sync.WaitGroup
	defer background.Wait()
	defer cancel()
	background.Go(func() { p.chat.play(ctx, t, p.url(0), "user", seed) })

	const calm = 7 * time.Second
	plants := []struct {
		what  string
		plant func() (ids []string)
	}{
		{causes.PlantedQueue, p.queue},
		{causes.PlantedPrompt, p.longPrompt},
		{causes.PlantedClock, p.clock},
		{causes.PlantedEngineStop, p.stopEngine},
		{causes.PlantedProxyStop, p.stopProxy},
	}
	done := causes.Plan{Kind: causes.KindPlanted, About: fmt.Sprintf("seed %d, %d slots", seed, p.slots)}
	time.Sleep(calm)
	for _, i := range p.dice.Perm(len(plants)) {
		p.waitForStream()
		start := time.Now()
		ids := plants[i].plant()
		done.Planted = append(done.Planted, causes.Planted{What: plants[i].what, Span: causes.Span{Start: start, End: time.Now()}, IDs: ids})
		time.Sleep(calm)
	}
	cancel()
	background.Wait()
	return p.finish(t, done)
}

func (p *planter) beforeTurn(turn *call) {
	select {
	case p.turns <- struct{}{}:
	default:
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.clockOn {
		turn.messages[0].Content = time.Now().Format("05.000000 ") + p.chat.system
		p.changed = append(p.changed, turn.id)
	}
}

// waitForStream returns early in an answer, so that an incident has a victim.
func (p *planter) waitForStream() {
	select {
	case <-p.turns:
		time.Sleep(300 * time.Millisecond)
	case <-time.After(time.Minute):
		p.t.Fatal("the conversations have stopped")
	}
}

func (p *planter) batchCall(id string, prompt, answer int) call {
	return call{id: id, user: "batch", messages: []message{{"system", p.chat.system}, {"user", p.dice.text(prompt)}}, tokens: answer}
}

func (p *planter) queue() (ids []string) {
	var open sync.WaitGroup
	for i := range 3 * p.slots {
		c := p.batchCall(fmt.Sprint("burst-", i+1), p.dice.between(10, 30), p.dice.between(40, 80))
		ids = append(ids, c.id)
		open.Go(func() { c.send(p.t, p.url(0)) })
		time.Sleep(p.dice.wait(30 * time.Millisecond))
	}
	open.Wait()
	return ids
}

func (p *planter) longPrompt() (ids []string) {
	c := p.batchCall("long-prompt", p.dice.between(2000, 2800), 10)
	c.send(p.t, p.url(0))
	return []string{c.id}
}

func (p *planter) clock() (ids []string) {
	p.setClock(true)
	time.Sleep(15 * time.Second)
	p.setClock(false)
	return p.changed
}

func (p *planter) setClock(on bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.clockOn = on
}

func (p *planter) stopEngine() (ids []string) {
	engine := must(os.FindProcess(p.upstreams[0].PID))
	servetest.Check(p.t, engine.Signal(syscall.SIGSTOP))
	time.Sleep(time.Second)
	servetest.Check(p.t, engine.Signal(syscall.SIGCONT))
	return nil
}

func (p *planter) stopProxy() (ids []string) {
	p.server.Signal(p.t, syscall.SIGSTOP)
	time.Sleep(time.Second)
	p.server.Signal(p.t, syscall.SIGCONT)
	return nil
}
