// Package force makes an engine report usage, and hides the result from a client that did not ask for it.
//
// Forcing splices options into a request's JSON, and leaves every other byte. Undo turns the response back into
// the one that the client would have had.
package force

import (
	"bytes"
	"math"
	"strconv"

	"github.com/tokwire/tokwire/internal/engines"
	"github.com/tokwire/tokwire/sseparse"
)

// The names of the options in a request.
const (
	optionsName = "stream_options"
	finalName   = "include_usage"
	runningName = "continuous_usage_stats"
	timingsName = "timings_per_token"
)

const byteOrderMark = "\xef\xbb\xbf"

// Request is what matters of a request's body. It keeps positions, and none of the bytes.
type Request struct {
	API     sseparse.API
	Stream  bool
	Choices int // the request's n, or 0
	// WantsProgress is set if llama.cpp is asked to send events while it reads the prompt.
	WantsProgress bool

	model      span
	end        int  // just past the last member
	options    span // the value of stream_options
	optionsEnd int  // just past the last member of stream_options, or past its opening brace

	// The values of the three options.
	final, running, timings span

	named          engines.Options // the options that the client named
	on             engines.Options // those that it turned on
	onWhenFolded   engines.Options // those that are on for an engine that folds keys
	hasOptions     bool            // stream_options is an object
	badOptionType  bool            // an option has a type that only the engine can judge
	wasRead        bool            // the body is a JSON object, so what it does not ask for is known too
	severalPrompts bool            // the prompt is a list of prompts
	hasStop        bool            // the request has stop strings
}

// span is the place of a value in a body or an event. The zero span is a value that is not there.
type span struct{ start, end int }

func (s span) in(data []byte) []byte { return data[s.start:s.end] }

// ReadRequest reads a body. It reports false, and knows only the API, if that is not a JSON object.
func ReadRequest(api sseparse.API, body []byte) (Request, bool) {
	streamsByDefault := api.Traits().StreamsByDefault
	r := Request{API: api, Stream: streamsByDefault}
	object := bytes.TrimPrefix(body, []byte(byteOrderMark))
	offset := len(body) - len(object)
	isObject := sseparse.Members(object, func(m sseparse.Member) {
		at := span{offset + m.Value, offset + m.End}
		value := at.in(body)
		r.end = at.end
		switch string(m.Name) {
		case "model":
			r.model = at
		case "stream":
			r.Stream = string(value) == "true"
			if string(value) == "null" {
				r.Stream = streamsByDefault
			}
		case "n", "n_cmpl":
			r.Choices = readCount(value)
		case "sampling_params", "generationConfig", "generation_config":
			r.readSamplingParams(value)
		case "return_progress":
			r.WantsProgress = string(value) == "true"
		case "prompt":
			r.severalPrompts = isListOfPrompts(value)
		case "stop":
			r.hasStop = bytes.IndexByte(value, '"') >= 0
		case timingsName:
			r.timings = at
		case optionsName:
			r.options = at
		}
		if len(m.Name) == len(optionsName) && bytes.EqualFold(m.Name, []byte(optionsName)) {
			r.foldOptions(value)
		}
	})
	if !isObject {
		return Request{API: api}, false
	}
	r.wasRead = true
	r.readOptions(body)
	return r, true
}

// Model returns what stands between the quotes of the model's name in body, or nil.
func (r *Request) Model(body []byte) []byte {
	value := r.model.in(body)
	if len(value) < 2 || value[0] != '"' {
		return nil
	}
	return value[1 : len(value)-1]
}

// readCount reads a whole number as engines in Python do, which take 2.0 and "2" for 2. It returns 0 for anything else.
func readCount(value []byte) int {
	n, err := strconv.ParseFloat(string(bytes.Trim(value, `"`)), 64)
	if err == nil && 0 < n && n <= math.MaxInt32 {
		return int(n)
	}
	return 0
}

// HasOneChoice reports whether the request is known to ask for a single choice.
func (r *Request) HasOneChoice() bool {
	countsChoicesByN := r.API == sseparse.Chat || r.API == sseparse.Completions
	return countsChoicesByN && r.wasRead && r.Choices <= 1 && !r.severalPrompts
}

// isListOfPrompts tells a list of prompts from one prompt, which is a string or a list of token ids.
func isListOfPrompts(value []byte) bool {
	elements, isList := bytes.CutPrefix(value, []byte("["))
	elements = bytes.TrimSpace(elements)
	startsWithID := len(elements) > 0 && '0' <= elements[0] && elements[0] <= '9'
	return isList && !startsWithID
}

// readSamplingParams finds n where SGLang's native route and Gemini have it.
func (r *Request) readSamplingParams(params []byte) {
	sseparse.Members(params, func(m sseparse.Member) {
		switch string(m.Name) {
		case "n", "candidateCount", "candidate_count":
			r.Choices = readCount(params[m.Value:m.End])
		}
	})
}

// foldOptions reads stream_options as Go's encoding/json does, and so as Ollama does.
func (r *Request) foldOptions(options []byte) {
	if string(options) == "null" {
		r.onWhenFolded = 0
	}
	sseparse.Members(options, func(m sseparse.Member) {
		if !bytes.EqualFold(m.Name, []byte(finalName)) {
			return
		}
		switch string(options[m.Value:m.End]) {
		case "null": // it leaves the field as it was
		case "true":
			r.onWhenFolded = engines.Final
		default:
			r.onWhenFolded = 0
		}
	})
}

func (r *Request) readOptions(body []byte) {
	options := r.options.in(body)
	if len(options) > 0 && string(options) != "null" {
		r.optionsEnd = r.options.start + len("{")
		r.hasOptions = sseparse.Members(options, func(m sseparse.Member) {
			at := span{r.options.start + m.Value, r.options.start + m.End}
			r.optionsEnd = at.end
			switch string(m.Name) {
			case finalName:
				r.final = at
			case runningName:
				r.running = at
			}
		})
		r.badOptionType = !r.hasOptions
	}
	r.readOption(engines.Final, r.final.in(body))
	r.readOption(engines.Running, r.running.in(body))
	r.readOption(engines.Timings, r.timings.in(body))
}

func (r *Request) readOption(option engines.Options, value []byte) {
	switch string(value) {
	case "":
	case "true":
		r.named |= option
		r.on |= option
	case "false", "null":
		r.named |= option
	default:
		r.badOptionType = true
	}
}
