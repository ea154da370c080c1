package measure

import (
	"bytes"
	"strconv"

	"github.com/tokwire/tokwire/sseparse"
)

// envelope is what a message on a socket says of where it belongs. Its slices are the message's.
type envelope struct {
	kind, lane       []byte
	status, response []byte
	warmUp           bool // the client asks for no output
}

func readEnvelope(message []byte) (e envelope) {
	sseparse.Members(message, func(m sseparse.Member) {
		value := message[m.Value:m.End]
		switch string(m.Name) {
		case "type":
			e.kind = bytes.Trim(value, `"`)
		case "stream_id":
			if value[0] == '"' {
				e.lane = value[:min(len(value), maxText)]
			}
		case "status", "status_code":
			e.status = value
		case "response":
			e.response = value
		case "generate":
			e.warmUp = string(value) == "false"
		}
	})
	return e
}

func (e *envelope) endsTurn() bool {
	switch string(e.kind) {
	case "response.completed", "response.incomplete", "response.failed", "response.done", "error":
		return true
	}
	return false
}

// errorStatus returns the status that HTTP would have given a response which starts with this event.
func (e *envelope) errorStatus() int {
	const ok, highest = 200, 599
	status, _ := strconv.Atoi(string(e.status))
	if string(e.kind) != "error" || status < statusBadRequest || status > highest {
		return ok
	}
	return status
}
