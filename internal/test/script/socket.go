package script

import (
	"encoding/binary"
	"fmt"
)

// ResponsesPath is the route of the Responses API, over HTTP and over a WebSocket.
const ResponsesPath = "/v1/responses"

// Create is a client's message that opens a turn with this input.
func Create(input string) string {
	return `{"type":"response.create","model":"m","input":[{"role":"user","content":"` + input + `"}]}`
}

// Created is the first event of a response.
func Created(id string) string {
	return `{"type":"response.created","response":{"id":"` + id + `","model":"m","status":"in_progress"}}`
}

// TextDelta is an event of a response with this text.
func TextDelta(text string) string {
	return `{"type":"response.output_text.delta","delta":"` + text + `"}`
}

// Completed is the last event of a response.
func Completed(id string, prompt, output int) string {
	const event = `{"type":"response.completed","response":{"id":%q,"status":"completed","usage":{"input_tokens":%d,"output_tokens":%d,"total_tokens":%d}}}`
	return fmt.Sprintf(event, id, prompt, output, prompt+output)
}

// The first bytes of WebSocket frames. Final is added to the last of a message, and Deflated to its first.
const (
	Continuation = 0x0
	TextFrame    = 0x1
	CloseFrame   = 0x8
	PingFrame    = 0x9
	Deflated     = 0x40
	Final        = 0x80
)

// SocketFrame is a WebSocket frame. A client's is masked.
func SocketFrame(first byte, payload string, masked bool) string {
	frame := []byte{first}
	switch size := len(payload); {
	case size < 126:
		frame = append(frame, byte(size))
	case size < 1<<16:
		frame = binary.BigEndian.AppendUint16(append(frame, 126), uint16(size))
	default:
		frame = binary.BigEndian.AppendUint64(append(frame, 127), uint64(size))
	}
	if !masked {
		return string(frame) + payload
	}
	const key = "\x37\xfa\x21\x3d"
	frame[1] |= 0x80
	frame = append(frame, key...)
	for i := range len(payload) {
		frame = append(frame, payload[i]^key[i%len(key)])
	}
	return string(frame)
}
