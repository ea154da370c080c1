package conversation

import (
	"bytes"
	"math/bits"
)

// hash stands for a value in a prompt. It is 0 for one that says nothing to the model.
// Its key is random for each Table, or follows from the fleet's. No hash ever leaves the package.
type hash = uint64

// mix combines two hashes, in an order that matters.
func mix(a, b hash) hash {
	high, low := bits.Mul64(a^0x9e3779b97f4a7c15, b^0xd6e8feb86659fd93)
	return high ^ low
}

// hasher hashes the values that its scanner reads.
type hasher struct {
	scanner
	seed seed
	// gist is of the message that is being read.
	gist gist
	// reasons is set once that message has shown any reasoning.
	reasons  bool
	sawMedia bool
	markers  markers
}

// gist is what stays of a message when a client rewrites it: its words, without its reasoning, ids and markup.
type gist struct {
	words       hash
	first, last []byte // its first and last text
	rest        hash   // of all its texts but the first
	size        int    // of its words, in bytes
	callID      []byte // of the first tool call or result in it
	role, kind  []byte
	isResult    bool // it holds a tool's result that has no id
}

func (h *hasher) bytes(b []byte) hash {
	if len(b) == 0 {
		return 0
	}
	return h.seed.bytes(b)
}

// value hashes the next value as the model would see it. So a string, a text block and a list of one such block
// are the same, and the order of members does not count. isWords says that its strings belong to the gist.
func (h *hasher) value(isWords bool) hash {
	switch h.peek() {
	case '{':
		return h.object(isWords)
	case '[':
		return h.array(isWords)
	case '"':
		return h.words(h.text(), isWords)
	}
	literal := h.raw()
	if string(literal) == "null" || string(literal) == "false" {
		return 0
	}
	return h.bytes(literal)
}

func (h *hasher) words(text []byte, isWords bool) hash {
	sum := h.bytes(text)
	if sum == 0 || !isWords {
		return sum
	}
	g := &h.gist
	if g.first == nil {
		g.first = text
	} else {
		g.rest = join(g.rest, sum)
	}
	g.last = text
	if answer, hasThoughts := cutThoughts(text); hasThoughts {
		h.reasons = true
		g.words = join(g.words, h.bytes(answer))
		g.size += len(answer)
	} else {
		g.words = join(g.words, sum)
		g.size += len(text)
	}
	return sum
}

// cutThoughts returns what follows the reasoning of a text that starts with it.
func cutThoughts(text []byte) (answer []byte, found bool) {
	// Go's encoding/json escapes the brackets.
	for _, tags := range [...][2]string{{"<think>", "</think>"}, {`\u003cthink\u003e`, `\u003c/think\u003e`}} {
		if bytes.HasPrefix(text, []byte(tags[0])) {
			_, answer, found = bytes.Cut(text, []byte(tags[1]))
		}
	}
	for bytes.HasPrefix(answer, []byte(newline)) {
		answer = answer[len(newline):]
	}
	return answer, found
}

func (h *hasher) array(isWords bool) (sum hash) {
	for h.enter(); h.more(); {
		sum = join(sum, h.value(isWords))
	}
	return sum
}

// join adds an element to a list. A list of one has the hash of its element.
func join(list, element hash) hash {
	if list == 0 || element == 0 {
		return list | element
	}
	return mix(list, element)
}

func (h *hasher) object(isWords bool) hash {
	before := h.gist
	var content, others hash
	var role, kind []byte
	var isThought, isMarked bool
	for h.enter(); h.more(); {
		name := h.text()
		var member hash
		switch meaningOf(name) {
		case theContent:
			content = join(content, h.value(isWords))
		case theRole:
			role = h.text()
		case theKind:
			kind = h.text()
		case markup:
			h.raw()
		case cacheMarker:
			isMarked = h.readMarker() || isMarked
		case thoughtMark:
			isThought = h.value(false) != 0
		case reasoning:
			member = h.value(false)
			h.reasons = h.reasons || member != 0
		case result:
			h.gist.isResult = true
			member = h.value(isWords)
		case media:
			size := h.gist.size
			member = h.value(isWords)
			h.gist.size = size
			h.sawMedia = h.sawMedia || member != 0
		case callID:
			member = h.callID(name)
		case verbatim:
			member = h.verbatim(isWords)
		case other:
			member = h.value(isWords)
		}
		if member != 0 {
			others += mix(h.bytes(name), member)
		}
	}
	if isThought || isReasoningKind(kind) {
		h.gist = before
		h.reasons = true
	}
	if isMarked {
		h.markers.lastEnd = h.i
	}
	// The outermost object ends last, and that is the message.
	h.gist.role = role
	h.gist.kind = kind
	return join(content, others)
}

func (h *hasher) callID(name []byte) hash {
	id := h.text()
	// An item of Responses may have an id of its own before that of its call.
	if h.gist.callID == nil || string(name) == "call_id" {
		h.gist.callID = id
	}
	return h.bytes(id)
}

// verbatim hashes JSON that a template writes out as it is, so that the order of its members counts.
func (h *hasher) verbatim(isWords bool) hash {
	raw := h.raw()
	sum := h.bytes(raw)
	if isWords {
		h.gist.size += len(raw)
		h.gist.words = mix(h.gist.words, sum)
	}
	return sum
}

// meaning is what a member of a message, a block or a tool is to the model.
type meaning uint8

const (
	other meaning = iota
	theContent
	theRole
	theKind
	markup      // it does not reach the model
	cacheMarker // nor does this, which asks for the prompt to be cached up to the end of its block
	media       // its bytes say nothing of its tokens
	reasoning   // it reaches the model, but clients drop it later
	thoughtMark // it makes its block reasoning
	callID
	result
	verbatim
)

func meaningOf(name []byte) meaning {
	switch string(name) {
	case "content", "text", "parts":
		return theContent
	case "role":
		return theRole
	case "type":
		return theKind
	case "cache_control", "cachePoint", "prompt_cache_breakpoint":
		return cacheMarker
	case "images", "image_url", "image", "source", "data", "file_data":
		return media
	case "index", "status", "annotations", "logprobs", "parsed", "parsed_arguments":
		return markup
	case "reasoning_content", "reasoning", "reasoning_details", "reasoningContent", "thinking", "thinking_blocks",
		"thoughtSignature", "thought_signature":
		return reasoning
	case "functionResponse", "function_response":
		return result
	case "thought":
		return thoughtMark
	case "id", "tool_call_id", "tool_use_id", "call_id", "toolUseId":
		return callID
	case "arguments", "args", "input", "response", "json", "parameters", "input_schema", "inputSchema", "parametersJsonSchema":
		return verbatim
	}
	return other
}

func isReasoningKind(kind []byte) bool {
	switch string(kind) {
	case "thinking", "redacted_thinking", "reasoning":
		return true
	}
	return false
}
