package conversation

import (
	"bytes"
	"cmp"
	"math"

	"github.com/tokwire/tokwire/sseparse"
)

const (
	// maxMessages bounds what is kept of one prompt. A longer one is not followed.
	maxMessages = 1 << 18
	// edgeBytes is how much of a text's start or end is enough to know it again.
	edgeBytes = 32
	// maxHeadBytes is the longest first line of a system prompt that is taken for a header.
	maxHeadBytes = 256
)

// Prompt is a request's parts, as hashes. It holds none of the request's bytes.
type Prompt struct {
	tools, system hash
	// systemBody is the system prompt without a short first line. Some clients put a header there that changes in
	// every request, and that their provider leaves out.
	systemBody hash
	// instructions is the part of the system prompt that stands beside the messages, and that no server keeps.
	instructions hash
	messages     []message
	offset       int // the index of messages[0] in the request's own list, which may start with the system prompt

	// input is what follows the last reply, and so is new in this turn. answered is the input before that reply.
	input, answered input

	size      int  // of the messages' words, in bytes
	setupSize int  // the same for the system prompt, with the tools
	hasMedia  bool // which take tokens that no size shows
	// opensRound is set if a user speaks in the input. Templates then drop the reasoning of the tool loop before.
	opensRound bool
	// holdsReasoning is set if there is reasoning after the last words of a user.
	holdsReasoning bool

	asks asks

	previousResponse hash // the response that the server is to continue
	stored           hash // the conversation that the server keeps
	inheritsSetup    bool // the server keeps the tools and the system prompt too
}

// message is one element of a prompt's list. Half of each hash is enough, since messages are compared one to one.
type message struct {
	exact uint32 // all that reaches the model
	words uint32 // its gist, with modelBit
}

// modelBit is set in the gist of the model's own messages.
const modelBit = 1

// input is a run of messages from the client's side: the user's, the tools' results, and reminders.
type input struct {
	start, end  int // in Prompt.messages; both are 0 if there is no such run
	first, last marks
}

// marks are ways to know a message again after a client has rewritten it. Each is 0 if the message lacks it.
type marks struct {
	words, callID hash
	head, tail    hash // the start and the end of its text
}

// hasReply reports whether the prompt holds an earlier answer, and the input that got it.
func (p *Prompt) hasReply() bool { return p.answered.end > 0 }

// MayContinue reports whether the prompt has more than an opening.
func (p *Prompt) MayContinue() bool { return len(p.messages) > 1 || p.isPartial() }

// isPartial reports whether the server has the history, and the request only what is new.
func (p *Prompt) isPartial() bool { return p.previousResponse != 0 || p.stored != 0 }

// setupShare is 0 if the request's bytes do not show it.
func (p *Prompt) setupShare() float64 {
	if p.isPartial() || p.hasMedia || p.setupSize == 0 {
		return 0
	}
	return math.Round(1000*float64(p.setupSize)/float64(p.setupSize+p.size)) / 1000
}

// Setup returns the prompt without its history, for Table.Successor.
func (p *Prompt) Setup() Prompt {
	return Prompt{tools: p.tools, system: p.system, systemBody: p.systemBody, instructions: p.instructions, asks: p.asks}
}

// HasHistory reports whether the requests of an API can hold a conversation.
func HasHistory(api sseparse.API) bool {
	switch api {
	case sseparse.Chat, sseparse.Responses, sseparse.Messages, sseparse.OllamaChat,
		sseparse.Gemini, sseparse.Interactions, sseparse.BedrockConverse, sseparse.BedrockInvoke, sseparse.CohereChat:
		return true
	}
	return false
}

// promptReader builds a Prompt.
type promptReader struct {
	hasher
	prompt   *Prompt
	settings []string // the names of those that any cache depends on, sorted
	tooLong  bool
	// The two inputs, before their marks are taken.
	input, answered run
}

type run struct {
	start, end  int
	first, last gist
}

// read fills a zero Prompt, and reports whether the body has a history that can be followed.
func (p *Prompt) read(seed seed, settings []string, body []byte) bool {
	r := promptReader{prompt: p, settings: settings}
	r.seed = seed
	r.b = bytes.TrimPrefix(body, []byte("\xef\xbb\xbf"))
	if r.peek() != '{' {
		return false
	}
	for r.enter(); r.more(); {
		switch name := r.text(); string(name) {
		case "messages", "contents", "input":
			r.readMessages()
		case "system", "instructions", "systemInstruction", "system_instruction":
			r.gist = gist{}
			p.instructions = r.value(true)
			r.addSystem(p.instructions)
		case "tools", "functions", "toolConfig":
			r.peek()
			start := r.i
			p.tools += r.value(false)
			p.setupSize += r.i - start
		case "previous_response_id", "previous_interaction_id":
			p.previousResponse = r.bytes(r.text())
		case "thread":
			r.readThread()
		case "conversation":
			p.stored = r.value(false)
		default:
			r.readOption(name)
		}
	}
	p.asks.marks = p.asks.marks || r.markers.lastEnd > 0
	p.asks.lifetime = cmp.Or(p.asks.lifetime, r.markers.lifetime)
	isEmpty := len(p.messages) == 0 && !p.isPartial()
	if isEmpty || r.tooLong {
		return false
	}
	p.hasMedia = r.sawMedia
	p.input = r.marked(&r.input)
	p.answered = r.marked(&r.answered)
	return true
}

// readThread reads how a request of Messages continues a history that the server keeps.
func (r *promptReader) readThread() {
	if r.peek() != '{' {
		r.raw()
		return
	}
	for r.enter(); r.more(); {
		name := r.text()
		value := r.text()
		if string(name) == "previous_message_id" && len(value) > 0 {
			r.prompt.previousResponse = r.bytes(value)
			r.prompt.inheritsSetup = true
		}
	}
}

func (r *promptReader) readMessages() {
	start := r.i
	if r.peek() == '[' {
		for r.enter(); r.more(); {
			r.readMessage()
		}
	} else {
		r.readMessage() // Responses takes a plain string too
	}
	if r.markers.lastEnd > start {
		r.prompt.asks.markEnd(r.i - r.markers.lastEnd)
	}
}

func (r *promptReader) readMessage() {
	p := r.prompt
	r.gist = gist{}
	r.reasons = false
	content := r.value(true)
	from := senderOf(&r.gist)
	switch {
	case string(r.gist.kind) == "additional_tools" && len(p.messages) == 0: // Codex sends its tools so
		p.tools += content
		p.offset++
		return
	case from == fromSystem && len(p.messages) == 0:
		r.addSystem(content)
		p.offset++
		return
	case len(p.messages) == maxMessages:
		r.tooLong = true
		return
	case from != fromModel:
		r.addInput(len(p.messages))
	default:
		p.holdsReasoning = p.holdsReasoning || r.reasons
	}
	p.size += r.gist.size
	m := message{exact: uint32(mix(hash(from), content)), words: uint32(mix(hash(from), r.gist.words)) &^ modelBit}
	if from == fromModel {
		m.words |= modelBit
	}
	p.messages = append(p.messages, m)
}

// addSystem takes a part of the system prompt, whose gist has just been read.
func (r *promptReader) addSystem(content hash) {
	p := r.prompt
	body := content
	if p.system == 0 {
		body = join(r.bytes(cutHead(r.gist.first)), r.gist.rest)
	}
	p.setupSize += r.gist.size
	p.system = join(p.system, content)
	p.systemBody = join(p.systemBody, body)
}

// cutHead returns a text without its first line, if that is short.
func cutHead(text []byte) []byte {
	if i := bytes.Index(text[:min(len(text), maxHeadBytes)], []byte(newline)); i >= 0 {
		return text[i:]
	}
	if len(text) <= maxHeadBytes {
		return nil
	}
	return text
}

func (r *promptReader) addInput(index int) {
	p := r.prompt
	startsRun := r.input.end == 0 || r.input.end < index
	if startsRun {
		r.answered = r.input
		r.input = run{start: index, first: r.gist}
		p.opensRound = false
	}
	isResult := r.gist.callID != nil || r.gist.isResult || string(r.gist.role) == "tool"
	if !isResult {
		p.opensRound = true
		p.holdsReasoning = false
	}
	r.input.end = index + 1
	r.input.last = r.gist
}

type sender uint8

const (
	fromClient sender = iota
	fromModel
	fromSystem
)

func senderOf(g *gist) sender {
	switch string(g.role) {
	case "assistant", "model":
		return fromModel
	case "system", "developer":
		return fromSystem
	case "":
		switch string(g.kind) { // the steps of Interactions, and the parts of a user's input
		case "model_output":
			return fromModel
		case "user_input", "function_result", "text", "image", "audio", "video", "document":
			return fromClient
		}
		// An item of Responses is the model's, unless it is the result of a tool or an approval.
		isResult := bytes.HasSuffix(g.kind, []byte("_output")) || bytes.HasSuffix(g.kind, []byte("_response"))
		if len(g.kind) > 0 && !isResult {
			return fromModel
		}
	}
	return fromClient
}

func (r *promptReader) marked(run *run) input {
	in := input{start: run.start, end: run.end}
	if run.end == 0 {
		return in
	}
	in.first = r.marksOf(&run.first)
	in.last = in.first
	if run.end-run.start > 1 {
		in.last = r.marksOf(&run.last)
	}
	return in
}

func (r *promptReader) marksOf(g *gist) marks {
	return marks{words: g.words, callID: hashCallID(r.seed, g.callID), head: r.bytes(headOf(g.first)), tail: r.bytes(tailOf(g.last))}
}

// hashCallID leaves out underscores and dashes, as some gateways do. It returns 0 for no id.
func hashCallID(seed seed, id []byte) hash {
	var room [64]byte
	plain := room[:0]
	for _, c := range id[:min(len(id), len(room))] {
		if c != '_' && c != '-' {
			plain = append(plain, c)
		}
	}
	if len(plain) == 0 {
		return 0
	}
	return seed.bytes(plain)
}

const newline = `\n` // as JSON writes it

// headOf returns the start of a text's first line, which survives whatever is appended.
func headOf(text []byte) []byte {
	line, _, _ := bytes.Cut(text[:min(len(text), edgeBytes+1)], []byte(newline))
	return line[:min(len(line), edgeBytes)]
}

// tailOf returns the end of a text's last line, which survives a prefix such as a note or a [timestamp].
func tailOf(text []byte) []byte {
	for bytes.HasSuffix(text, []byte(newline)) {
		text = text[:len(text)-len(newline)]
	}
	text = text[max(len(text)-edgeBytes-1, 0):]
	for i := len(text); i >= 2; i-- {
		if pair := text[i-2 : i]; string(pair) == newline || string(pair) == "] " {
			return text[i:]
		}
	}
	return text[max(len(text)-edgeBytes, 0):]
}
