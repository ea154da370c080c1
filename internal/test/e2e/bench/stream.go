//go:build linux

package main

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

// The bytes are those of vLLM 0.10.2. A token's text is its send time, and the id holds the request's receive time.
const (
	streamHead = "HTTP/1.1 200 OK\r\nserver: uvicorn\r\ncontent-type: text/event-stream; charset=utf-8\r\ntransfer-encoding: chunked\r\n\r\n"
	lastChunk  = "0\r\n\r\n"

	beforeReceived = `data: {"id":"chatcmpl-0000000000000`
	beforeSent     = `"delta":{"content":"`
	afterToken     = `"},"logprobs":null,"finish_reason":null,"token_ids":null}]`
	doneEvent      = "data: [DONE]"

	wholeAnswer = `{"id":"chatcmpl-00000000000000000000000000000000","object":"chat.completion","created":1700000000,"model":"tiny",` +
		`"choices":[{"index":0,"message":{"role":"assistant","content":" Rain falls on green hills while small ships",` +
		`"refusal":null,"annotations":null,"audio":null,"function_call":null,"tool_calls":[],"reasoning_content":null},` +
		`"logprobs":null,"finish_reason":"length","stop_reason":null,"token_ids":null}],"service_tier":null,"system_fingerprint":null,` +
		`"usage":{"prompt_tokens":24,"total_tokens":32,"completion_tokens":8,"prompt_tokens_details":null},` +
		`"prompt_logprobs":null,"prompt_token_ids":null,"kv_transfer_params":null}`
	promptTokens = 24
)

// stream is one response of the engine.
type stream struct {
	script
	streamed, finalUsage, runningUsage bool

	conn      net.Conn
	received  instant
	finishing *atomic.Bool
	buf       []byte
	count     int
	err       error

	socket *socketEnd // these two are set on a WebSocket
	id     string

	due  instant // these two belong to the pacer
	done chan struct{}
}

// step sends one token, and reports whether more are to come.
func (s *stream) step() bool {
	more := s.appendStep()
	s.flush()
	return more && s.err == nil
}

func (s *stream) flush() {
	if s.err == nil && len(s.buf) > 0 {
		_, s.err = s.conn.Write(s.buf)
	}
	s.buf = s.buf[:0]
}

// appendStep adds one token to the buffer, and the end of the stream if that token is the last.
func (s *stream) appendStep() (more bool) {
	if s.count == 0 && s.socket == nil {
		start := s.openEvent(`{"index":0,"delta":{"role":"assistant","content":""},"logprobs":null,"finish_reason":null}]`)
		s.closeEvent(start, s.runningUsage, `,"prompt_token_ids":null`)
	}
	s.count++
	endless := s.tokens == 0 && !s.finishing.Load()
	more = s.count < s.tokens || endless
	if s.socket != nil {
		s.appendSocketStep(more)
		return more
	}

	start := s.openEvent(`{"index":0,` + beforeSent)
	s.buf = strconv.AppendInt(s.buf, int64(now()), 10)
	if more {
		s.buf = append(s.buf, afterToken...)
		s.closeEvent(start, s.runningUsage, "")
		return true
	}
	s.buf = append(s.buf, `"},"logprobs":null,"finish_reason":"length","stop_reason":null,"token_ids":null}]`...)
	s.closeEvent(start, s.runningUsage, "")
	if s.finalUsage {
		s.closeEvent(s.openEvent("]"), true, "")
	}
	s.buf = append(s.buf, "e\r\n"+doneEvent+"\n\n\r\n"+lastChunk...)
	return false
}

// openEvent starts an HTTP chunk with one event, up to the start of its choices. It returns where the chunk starts.
func (s *stream) openEvent(choices string) int {
	start := len(s.buf)
	s.buf = append(s.buf, "000\r\n"+beforeReceived...)
	s.buf = strconv.AppendInt(s.buf, int64(s.received), 10)
	s.buf = append(s.buf, `","object":"chat.completion.chunk","created":1700000000,"model":"tiny","choices":[`...)
	s.buf = append(s.buf, choices...)
	return start
}

func (s *stream) closeEvent(start int, usage bool, rest string) {
	if usage {
		s.buf = append(s.buf, `,"usage":{"prompt_tokens":`...)
		s.buf = strconv.AppendInt(s.buf, promptTokens, 10)
		s.buf = append(s.buf, `,"total_tokens":`...)
		s.buf = strconv.AppendInt(s.buf, int64(promptTokens+s.count), 10)
		s.buf = append(s.buf, `,"completion_tokens":`...)
		s.buf = strconv.AppendInt(s.buf, int64(s.count), 10)
		s.buf = append(s.buf, '}')
	}
	s.buf = append(s.buf, rest...)
	s.buf = append(s.buf, "}\n\n"...)
	s.closeChunk(start)
}

// closeChunk puts the chunk's size in the three digits that were left for it.
func (s *stream) closeChunk(start int) {
	const hex = "0123456789abcdef"
	size := len(s.buf) - start - len("000\r\n")
	s.buf[start] = hex[size>>8]
	s.buf[start+1] = hex[size>>4&0xf]
	s.buf[start+2] = hex[size&0xf]
	s.buf = append(s.buf, "\r\n"...)
}

func (s *stream) reply(status, body string) {
	s.buf = fmt.Appendf(s.buf, "HTTP/1.1 %s\r\nserver: uvicorn\r\ncontent-length: %d\r\ncontent-type: application/json\r\n\r\n%s", status, len(body), body)
}

// The load has one thread. So a stream of many bytes goes in pieces, with a rest after each in which the paced streams run.
const (
	hugePiece = 256 << 10
	rest      = time.Millisecond
)

// sendHugeEvents sends ordinary and huge tokens in turn.
func (s *stream) sendHugeEvents() {
	chunk := func(size int) []byte { return fmt.Appendf(nil, "%x\r\n%s\r\n", size, strings.Repeat("x", size)) }
	pieces := slices.Repeat([][]byte{chunk(hugePiece)}, s.eventSize/hugePiece)
	if left := s.eventSize % hugePiece; left > 0 {
		pieces = append(pieces, chunk(left))
	}
	for more := s.step(); more; more = s.step() {
		s.count++
		s.closeChunk(s.openEvent(`{"index":0,` + beforeSent))
		s.flush()
		for i := 0; i < len(pieces) && s.err == nil; i++ {
			_, s.err = s.conn.Write(pieces[i])
			time.Sleep(rest)
		}
		s.buf = append(s.buf, "000\r\n"+afterToken...)
		s.closeEvent(0, s.runningUsage, "")
	}
}

// readOptions finds the members that matter by their text, which the benchmark's own prompts never hold.
func (s *stream) readOptions(body io.Reader) error {
	text := bytes.NewBuffer(s.buf)
	_, err := text.ReadFrom(body)
	has := func(member string) bool { return bytes.Contains(text.Bytes(), []byte(member)) }
	s.streamed = has(`"stream":true`)
	s.finalUsage = has(`"include_usage":true`)
	s.runningUsage = s.finalUsage && has(`"continuous_usage_stats":true`)
	return err
}
