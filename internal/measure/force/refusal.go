package force

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/tokwire/tokwire/internal/engines"
)

// NamedIn reports whether an error's text mentions the options that were added.
func NamedIn(text []byte, added engines.Options) bool {
	if added == engines.Timings {
		return bytes.Contains(text, []byte(timingsName))
	}
	return bytes.Contains(text, []byte(optionsName)) ||
		bytes.Contains(text, []byte(finalName)) ||
		bytes.Contains(text, []byte(runningName))
}

// ErrorKind is what an error says of its cause, where the response's status was 200 and so says nothing.
type ErrorKind uint8

// The kinds of error.
const (
	NoError      ErrorKind = iota
	RequestError           // the request may be at fault, as with a status of 400
	ServerError            // the server is failing or busy, whatever it is asked
)

// KindOfError reads a JSON body, or an event that holds one.
func KindOfError(text []byte) ErrorKind {
	start := bytes.IndexByte(text, '{')
	if start < 0 {
		return NoError
	}
	var body map[string]any
	if json.NewDecoder(bytes.NewReader(text[start:])).Decode(&body) != nil {
		return NoError
	}
	details := body
	switch e := body["error"].(type) {
	case map[string]any:
		details = e
	case string:
		if e == "" {
			return NoError
		}
	default:
		if body["object"] != "error" {
			return NoError
		}
	}
	for _, name := range [...]string{"code", "status", "type"} {
		if blamesServer(details[name]) {
			return ServerError
		}
	}
	return RequestError
}

// blamesServer reads an error's code or type, which servers give as a status, as that in a string, or as a word.
func blamesServer(value any) bool {
	var status int
	switch v := value.(type) {
	case float64:
		status = int(v)
	case string:
		for _, word := range [...]string{"overloaded", "rate_limit", "quota", "server_error", "timeout", "unavailable"} {
			if strings.Contains(v, word) {
				return true
			}
		}
		status, _ = strconv.Atoi(v)
	}
	const tooManyRequests = 429
	return status == tooManyRequests || status/100 == 5
}
