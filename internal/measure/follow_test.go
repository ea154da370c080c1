package measure

import (
	"fmt"
	"testing"
	"time"

	"github.com/tokwire/tokwire/accounting"
	. "github.com/tokwire/tokwire/internal/test/script" //nolint:revive // it is a notation
	"github.com/tokwire/tokwire/sseparse"
)

func TestTurnWaitsForAParentThatIsEnding(t *testing.T) {
	first, second := TwoTurns("hi")
	for name, parentCloses := range map[string]bool{"the parent closes": true, "it is stuck": false} {
		timeout := make(chan time.Time, 1)
		turns := make(chan int, 2)
		observer := OnEnd(func(r *accounting.Record) { turns <- r.Turn })
		core, _ := New(Config{After: func(time.Duration) <-chan time.Time { return timeout }, Observers: []Observer{observer}})
		b := &bench{upstream: core.NewUpstream("engine:1", "engine:1", "engine"), now: epoch()}
		parent := b.open(ChatPath, first)
		parent.Sent(epoch())
		respond(parent, reply{body: Base()}, new(Stream))

		var child Session
		began := epoch().Add(200 * time.Millisecond)
		child.Open(b.upstream, &Request{Began: began, API: sseparse.Chat, Header: HeaderMap{}, Body: []byte(second)})
		child.Close(began, Ending{})
		same(t, "records when Close has returned", len(turns), 0)
		if parentCloses {
			parent.Close(epoch(), Ending{})
		} else {
			timeout <- epoch()
		}
		core.AwaitRecords()
		close(turns)
		highest := 0
		for turn := range turns {
			highest = max(highest, turn)
		}
		same(t, name, highest == 2, parentCloses)
	}
}

// BenchmarkShortRequest shows what conversations add to all the measuring of a request. Every prompt is new.
func BenchmarkShortRequest(b *testing.B) {
	requests := make([][]byte, 50000)
	for i := range requests {
		first, _ := TwoTurns(fmt.Sprintf("%d: rain falls on green hills, while small ships drift past old stone towers: %[1]d", i))
		requests[i] = []byte(first)
	}
	answer := []byte(Of(Paced(0, 0, 8, counted), Fin, U(7, 8), Done).String())
	head := &Response{Status: 200, Length: -1, Header: headerOf("Content-Type: text/event-stream")}
	for name, cfg := range map[string]Config{"conversations": {}, "none": {NoConversations: true}} {
		b.Run(name, func(b *testing.B) {
			core, _ := New(cfg)
			upstream := core.NewUpstream("engine:1", "engine:1", "engine")
			var s Session
			var scratch Scratch
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				s.Open(upstream, &Request{Began: epoch(), API: sseparse.Chat, Path: ChatPath, Header: HeaderMap{}, Body: requests[i%len(requests)]})
				s.Sent(epoch())
				s.Head(head)
				scratch.Out = scratch.Out[:0]
				_ = s.Data(&scratch, answer)
				s.Written()
				s.End(&scratch, true)
				s.Close(epoch(), Ending{})
			}
		})
	}
}
