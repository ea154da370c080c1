package measure

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tokwire/tokwire/internal/engines"
	"github.com/tokwire/tokwire/internal/note"
	. "github.com/tokwire/tokwire/internal/test/script" //nolint:revive // it is a notation
	"github.com/tokwire/tokwire/sseparse"
)

func TestExchanges(t *testing.T) {
	for _, c := range Exchanges() {
		t.Run(c.Name, func(t *testing.T) {
			b := newBench(t, Config{Engine: c.Engine})
			res := b.play(c.Path, c.Request, always(reply{header: "Content-Type: " + c.ContentType, body: c.Sends}))
			b.expect(res, c.Gets, c.Want)
		})
	}
}

func TestFinishEventWaitsForAtMost20ms(t *testing.T) {
	const timings = `"timings":{"predicted_n":1}`
	for usageAt, want := range map[int]Stream{
		119: Of(119, With(Fin, timings), Done),
		121: Of(120, Fin, 121, Done),
	} {
		res := newBench(t, Config{}).chat(Plain, always(stream(100, Fin, usageAt, With(U(7, 1), timings), Done)))
		same(t, "what came when", fmt.Sprintf("%v", []Write(res.got)), fmt.Sprintf("%v", []Write(want)))
	}
}

// A finish event that could not wait has lost its usage, so that comes in an event of its own.
func TestUsageIsOwedEvenAfterAWait(t *testing.T) {
	b := newBench(t, Config{})
	res := b.chat(Asking, always(stream(Count(T("a"), 7, 1), Count(Fin, 7, 2), 500, Done)))
	b.expect(res, Of(T("a"), Fin, U(7, 2), Done), "output_tokens=2")
}

// With no finish event, only [DONE] shows that the last count was the final one.
func TestUsageIsOwedWithNoFinishEvent(t *testing.T) {
	b := newBench(t, Config{})
	b.expect(b.chat(Asking, always(stream(Count(T("a"), 7, 1), Done))), Of(T("a"), U(7, 1), Done), "outcome=ok")
	b = newBench(t, Config{})
	b.expect(b.chat(Asking, always(stream(Count(T("a"), 7, 1)))), Of(T("a")), "outcome=truncated")
}

func TestStreamUnderAnotherContentType(t *testing.T) {
	for _, start := range []string{"", ": ping\n\n", "event: chunk\n", "id: 1\n", "retry: 10\n\n", "\n", "\r\n\r\n"} {
		for _, pause := range []int{0, 5} {
			b := newBench(t, Config{})
			rest := Of(pause, Count(T("a"), 7, 1), Fin, U(7, 1), Done)
			body := Of(Raw(start), rest)
			if pause == 0 {
				body = Of(Raw(body.String()))
			}
			res := b.chat(Plain, always(reply{header: "Content-Type: text/plain", body: body}))
			b.expect(res, Of(Raw(start), T("a"), Fin, Done), "output_tokens=1")
		}
	}
}

func TestJSONAfterBlankLines(t *testing.T) {
	body := Of(Raw("\n"), 5, Raw("\n"+`{"usage":{"completion_tokens":1}}`))
	b := newBench(t, Config{})
	b.expect(b.chat(Plain, always(reply{header: "Content-Type: application/json", body: body})), body, "outcome=ok output_tokens=1")
}

func TestUsageThatCannotBeRepeatedStays(t *testing.T) {
	long := With(Fin, `"usage":{"completion_tokens":2,"x":"`+strings.Repeat("x", 5<<10)+`"}`)
	b := newBench(t, Config{Engine: "vllm"})
	res := b.chat(Asking, always(stream(Count(T("a"), 7, 1), long, Done)))
	b.expect(res, Of(T("a"), long, Done), "output_tokens=2")
}

func TestNoUsageIsOwedAfterAFailure(t *testing.T) {
	const failure = `{"error":{"message":"worker lost"}}`
	b := newBench(t, Config{Engine: "vllm"})
	res := b.chat(Asking, always(stream(Count(T("a"), 7, 1), failure, Done)))
	b.expect(res, Of(T("a"), failure, Done), "outcome=stream_error")
}

func TestFinishEventDoesNotWaitOnceUsageEventsAreKnown(t *testing.T) {
	b := newBench(t, Config{})
	engine := always(stream(Count(T("a"), 7, 1), 100, Count(Fin, 7, 2), 110, U(7, 2), Done))
	for _, want := range []time.Duration{110 * time.Millisecond, 100 * time.Millisecond} {
		same(t, "the finish event came at", b.chat(Asking, engine).got[1].At, want)
	}
}

// An event after the finish that has something to say stays, and loses only what forcing put on it.
func TestEventAfterTheFinishKeepsItsContent(t *testing.T) {
	annotation := `{"choices":[{"index":0,"delta":{},"content_filter_results":{"hate":{"filtered":false}}}]}`
	b := newBench(t, Config{Engine: "vllm"})
	res := b.chat(Plain, always(stream(Fin, Count(annotation, 7, 1), Done)))
	b.expect(res, Of(Fin, annotation, Done), "output_tokens=1")
}

func TestPanicLeavesTheRestUnread(t *testing.T) {
	var cause string
	b := newBench(t, Config{Panicked: func(v any) { cause = PanicCause(v) }})
	faulty := *engines.VLLM
	faulty.Forcing.WritesNull = func(_ sseparse.API, e *sseparse.Event, _ []byte, _ bool) bool {
		if bytes.Contains(e.Raw, []byte("SECRET")) {
			panic(string(e.Raw))
		}
		return false
	}
	b.upstream.fixed = &faulty
	rest := Of(Count(T("SECRET"), 7, 2), Raw("data: {"), 5, Raw("}\n\n"), Fin, U(7, 2), Done)
	b.expect(b.chat(Plain, always(stream(Count(T("a"), 7, 1), rest))), Of(T("a"), rest), "outcome=ok +measure_panic")
	same(t, "what is logged of it", cause, "string")
}

func TestGzipIsGivenOutInPieces(t *testing.T) {
	long := Of(Raw(strings.Repeat(Of(T("a")).String(), 40_000)), Fin)
	var zipped bytes.Buffer
	z := gzip.NewWriter(&zipped)
	io.WriteString(z, Of(long, U(7, 1)).String())
	z.Close()
	b := newBench(t, Config{})
	res := b.chat(Plain, always(reply{header: "Content-Type: text/event-stream\nContent-Encoding: gzip", body: Of(Raw(zipped.String()))}))
	b.expect(res, long, "outcome=ok prompt_tokens=7")
	for _, w := range res.got {
		same(t, "a piece is small", len(w.Data) < 2*maxInflated, true)
	}
}

func TestSessionThatWasNotOpenedPassesBytes(t *testing.T) {
	var s Session
	var got Stream
	same(t, "done", respond(&s, stream(Base()), &got), true)
	s.Close(epoch(), Ending{})
	same(t, "body", got.String(), Base().String())
}

// However a stream is split, the client gets the same bytes. With nothing forced, they are the engine's.
func FuzzSession(f *testing.F) {
	for _, c := range Exchanges() {
		if len(c.Sends.String()) < 2000 {
			f.Add(c.Sends.String(), uint8(7), c.Request == Asking)
		}
	}
	f.Fuzz(func(t *testing.T, body string, size uint8, asks bool) {
		var split Stream
		for piece := range slices.Chunk([]byte(body), int(size)+1) {
			split = append(split, Write{Data: string(piece)})
		}
		request := Plain
		if asks {
			request = Asking
		}
		play := func(force string, body Stream) string {
			res := newBench(t, Config{Force: force}).chat(request, always(reply{body: body}))
			same(t, "it panicked", res.record.HasNote(note.MeasurePanic), false)
			return res.got.String()
		}
		same(t, "unforced", play("off", split), body)
		same(t, "split", play("tokens", split), play("tokens", Of(Raw(body))))
	})
}
