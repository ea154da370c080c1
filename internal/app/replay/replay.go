// Package replay is "tokwire replay": it sends recorded traffic again, in made-up text, as the load of a run.
//
// Each request goes at its recorded time, whatever the engine does with the others. Only a later turn waits: for the
// answer to the turn before, which it sends back, and then for as long as its client was idle.
package replay

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis/traffic"
	"github.com/tokwire/tokwire/internal/app/console"
	"github.com/tokwire/tokwire/internal/app/run"
	"github.com/tokwire/tokwire/internal/history"
	"github.com/tokwire/tokwire/internal/present"
)

const (
	// lead is how long before its time a request's text is made.
	lead = 50 * time.Millisecond
	// learnWait leaves an engine time to load its model.
	learnWait = 5 * time.Minute
	// originalTag holds the id of the record that a request repeats.
	originalTag = "original"
)

// Config says what to replay.
type Config struct {
	Traffic       *traffic.Traffic
	Load          float64 // arrivals come this many times as fast
	Model, APIKey string
	Run           run.Config // with no command
}

// Run replays the traffic, and reports on it.
func Run(con *console.Streams, cfg Config) error {
	p := &player{Config: cfg, con: con, client: newClient(cfg.APIKey, cfg.Model), idPrefix: "replay-" + strings.ToLower(rand.Text()[:6]) + "-"}
	p.calls = make([]call, len(cfg.Traffic.Requests))
	for i := range p.calls {
		p.calls[i].made = make(chan struct{})
	}
	cfg.Run.Load = p
	return run.Run(con, cfg.Run)
}

// player is a run.Load.
type player struct {
	Config
	con      *console.Streams
	client   *client
	idPrefix string
	calls    []call // one for each request of the traffic

	mu       sync.Mutex
	ruler    ruler
	firstErr error
}

// call is the course of one request. Others may read prompt once made is closed.
type call struct {
	made   chan struct{}
	prompt []message
	answer string
	end    time.Time
	traffic.Repeat
}

// Prepare implements run.Load.
func (p *player) Prepare(ctx context.Context, url string) (err error) {
	ctx, cancel := context.WithTimeout(ctx, learnWait)
	defer cancel()
	p.client.url = url
	defer p.client.http.CloseIdleConnections()
	if p.Model == "" {
		first := p.Traffic.Requests[0].Record
		p.client.chooseModel(ctx, cmp.Or(first.RequestModel, first.Model))
	}
	if p.ruler, err = p.client.learnRuler(ctx); err != nil {
		return fmt.Errorf("cannot replay on this upstream: %w", err)
	}
	last := p.Traffic.Requests[len(p.calls)-1]
	fmt.Fprintf(p.con.Err, "tokwire: replaying %d requests, which arrive over %v\n", len(p.calls), duration(last.AtMs/p.Load).Round(time.Second))
	return nil
}

// Requests implements run.Load.
func (p *player) Requests() int { return len(p.calls) }

// Send implements run.Load.
func (p *player) Send(ctx context.Context, url string) {
	p.client.url = url
	defer p.client.http.CloseIdleConnections()
	followers := make([][]int, len(p.calls))
	for i, r := range p.Traffic.Requests {
		if r.After != traffic.None {
			followers[r.After] = append(followers[r.After], i)
		}
	}
	var open sync.WaitGroup
	var begin func(i int, due time.Time)
	begin = func(i int, due time.Time) {
		open.Go(func() {
			p.send(ctx, i, due)
			for _, j := range followers[i] {
				begin(j, p.calls[i].end.Add(duration(p.Traffic.Requests[j].IdleMs)))
			}
		})
	}
	start := time.Now().Add(lead)
	for i, r := range p.Traffic.Requests {
		due := start.Add(duration(r.AtMs / p.Load))
		if r.After == traffic.None && sleepUntil(ctx, due.Add(-lead)) {
			begin(i, due)
		}
	}
	open.Wait()
}

func (p *player) send(ctx context.Context, i int, due time.Time) {
	r, c := &p.Traffic.Requests[i], &p.calls[i]
	if r.From != traffic.None {
		select {
		case <-p.calls[r.From].made:
		case <-ctx.Done():
			return
		}
	}
	p.mu.Lock()
	ruler := p.ruler
	p.mu.Unlock()
	c.prompt = ruler.fill(p.beginningOf(r, ruler), float64(r.Prompt))
	close(c.made)
	if !sleepUntil(ctx, due.Add(-lead)) {
		return
	}
	body := p.client.body(c.prompt, question{MaxTokens: r.Output, N: r.Record.Choices, Stream: r.Record.Stream})
	if !sleepUntil(ctx, due) {
		return
	}
	if r.PatienceMs > 0 {
		var leave context.CancelFunc
		ctx, leave = context.WithTimeout(ctx, duration(r.PatienceMs))
		defer leave()
	}
	c.LateMs = float64(time.Since(due)) / float64(time.Millisecond)
	answer, counted, err := p.client.chat(ctx, p.idPrefix+strconv.Itoa(i), body, r.Record.Stream)
	c.answer, c.end = answer, time.Now()
	if ctx.Err() == nil {
		p.mu.Lock()
		p.ruler = p.ruler.corrected(c.prompt, counted)
		p.firstErr = cmp.Or(p.firstErr, err)
		p.mu.Unlock()
	}
}

// beginningOf returns what a request repeats of an earlier one.
func (p *player) beginningOf(r *traffic.Request, ruler ruler) []message {
	if r.From == traffic.None {
		return nil
	}
	source, original := &p.calls[r.From], &p.Traffic.Requests[r.From]
	if r.After != r.From || r.Kept < original.Prompt {
		// The recorded count was cut down to whole blocks. Aimed at exactly, it would often be cut by one more.
		return ruler.beginning(source.prompt, float64(r.Kept+p.Traffic.BlockTokens/2))
	}
	// The engine's own answer is in its cache. Where the client did not send that back, a word stands for it.
	answer := message{role: "assistant", runs: userMessage(1).runs}
	if source.answer != "" && original.PatienceMs == 0 && r.Kept > original.Prompt+original.Output/2 {
		answer = message{role: "assistant", answer: source.answer, tokens: original.Output}
	}
	return append(slices.Clone(source.prompt), answer)
}

// Observe implements run.Load. A request gets its original's labels and tags, so that --by and --where can use them.
func (p *player) Observe(record *accounting.Record) {
	number, isOurs := strings.CutPrefix(record.ID, p.idPrefix)
	i, err := strconv.Atoi(number)
	if !isOurs || err != nil || i < 0 || i >= len(p.calls) {
		return
	}
	original := p.Traffic.Requests[i].Record
	tags := map[string]string{}
	maps.Copy(tags, original.Tags)
	maps.Copy(tags, original.Labels)
	delete(tags, history.RunTag)
	maps.Copy(tags, record.Tags)
	tags[originalTag] = original.ID
	record.Tags = tags
	p.calls[i].Record = record
}

// Report implements run.Load.
func (p *player) Report(a *present.Answer) {
	repeats := make([]traffic.Repeat, len(p.calls))
	for i := range p.calls {
		repeats[i] = p.calls[i].Repeat
	}
	a.Replay = p.Traffic.Compare(repeats, p.Load)
	if p.firstErr != nil {
		fmt.Fprintf(p.con.Err, "tokwire: the first request to fail: %v\n", p.firstErr)
	}
}

func duration(ms float64) time.Duration { return time.Duration(ms * float64(time.Millisecond)) }

// sleepUntil is false if the context ended first.
func sleepUntil(ctx context.Context, t time.Time) bool {
	select {
	case <-time.After(time.Until(t)):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
