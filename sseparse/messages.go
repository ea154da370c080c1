package sseparse

// Messages is Anthropic's API.
const Messages API = "messages"

var messagesDialect = dialect{
	api:      Messages,
	routes:   []string{"/messages"},
	notUnder: "/threads/", // a message added to one of OpenAI's threads generates nothing
	decode:   (*Decoder).decodeMessages,
	traits:   Traits{Operation: operationChat, ErrorBody: anthropicError},
}

func anthropicError(_ int, message string) any {
	return map[string]any{"type": "error", "error": map[string]any{"type": "api_error", "message": message}}
}

// decodeMessages reads an event of Anthropic's Messages API, or a whole message.
func (d *Decoder) decodeMessages(s *scanner, e *Event) {
	var c Choice
	for ok := s.enter('{'); ok; ok = s.more('}') {
		var m Member
		s.member(&m)
		switch string(m.Name) {
		case "type":
			kind := s.quoted()
			c.Opening = string(kind) == "message_start"
			e.Done = string(kind) == "message_stop"
			e.Error = e.Error || string(kind) == "error"
		case "message", "delta", "content_block":
			for more := s.enter('{'); more; more = s.more('}') {
				d.innerMember(s, e, &c, m.Name)
			}
		case "content":
			d.answer.decodeBlocks(s)
		default:
			d.messagesMember(s, e, &c, m.Name)
		}
		e.addMember(s, &m)
	}
	if c.Opening {
		// The figure in message_start says nothing of when tokens come.
		e.Usage.Output, e.Usage.Reasoning = Maybe[int]{}, Maybe[int]{}
		d.answer.firstPrompt = e.Usage.Prompt.V
	}
	e.addChoice(s, &c)
}

// innerMember reads a member of an event's message, delta or content_block, which outer names.
func (d *Decoder) innerMember(s *scanner, e *Event, c *Choice, outer []byte) {
	name := s.name()
	switch {
	case string(name) == "id" && string(outer) != "message":
		d.answer.addCall(s.quoted())
	case string(name) == "type" && string(outer) == "content_block":
		d.answer.addBlock(s.quoted())
	case string(name) == "data" && string(outer) == "content_block":
		c.addReasoning(s.size()) // redacted thinking
	case string(name) == "to" && string(outer) == "content_block": // a fallback
		e.Model = s.quotedIn("model")
		e.HandsOver = len(e.Model) > 0
	case string(name) == "content" && string(outer) == "delta":
		c.Size += s.size() // a compaction's summary, which is generated but not shown
	default:
		d.messagesMember(s, e, c, name)
	}
}

func (d *Decoder) messagesMember(s *scanner, e *Event, c *Choice, name []byte) {
	switch string(name) {
	case "text", "partial_json", "name":
		c.addContent(s.size())
	case "thinking":
		c.addReasoning(s.size())
	case "stop_reason":
		e.setFinish(c, s.quoted())
	case "usage":
		e.Usage = d.prompt.decodeUsage(s)
	default:
		e.decodeCommon(s, name)
	}
}

// promptParts are the counts that add up to a prompt's size. They come in two events, and the last value of each wins.
type promptParts struct {
	input, cacheRead, cacheWrite Maybe[int]
}

func (p *promptParts) size() Maybe[int] { return plus(p.input, plus(p.cacheRead, p.cacheWrite)) }

// decodeUsage reads Anthropic's usage object, and brings p up to date.
func (p *promptParts) decodeUsage(s *scanner) (u Usage) {
	var compactions Usage
	next := *p
	for ok := s.enter('{'); ok; ok = s.more('}') {
		name := s.name()
		if string(name) == "iterations" {
			compactions = decodeCompactions(s)
		} else {
			next.decodeCount(s, name, &u)
		}
	}
	// A prompt of no tokens is a placeholder, and must not replace a real one.
	if prompt := next.size(); prompt.V > 0 {
		*p = next
		u.Prompt = prompt
		u.Cached = next.cacheRead
	}
	u.add(&compactions)
	if u.Prompt.V == 0 && u.Output.V == 0 {
		return Usage{}
	}
	return u
}

// decodeCount reads one member of a usage object: a part of the prompt into p, or a count of output into u.
func (p *promptParts) decodeCount(s *scanner, name []byte, u *Usage) {
	switch string(name) {
	case "input_tokens":
		p.input = tokenCount(s).Or(p.input)
	case "cache_read_input_tokens":
		p.cacheRead = tokenCount(s).Or(p.cacheRead)
	case "cache_creation_input_tokens":
		p.cacheWrite = tokenCount(s).Or(p.cacheWrite)
	case "output_tokens":
		u.Output = tokenCount(s)
	case "output_tokens_details":
		u.Reasoning = tokenCountIn(s, "thinking_tokens")
	default:
		s.skip()
	}
}

// decodeCompactions adds up the iterations that summarised the conversation, which the other counts leave out.
// Iterations of other types are in those counts already, or are another model's, as an advisor's are.
func decodeCompactions(s *scanner) (sum Usage) {
	for ok := s.enter('['); ok; ok = s.more(']') {
		var kind []byte
		var prompt promptParts
		var u Usage
		for more := s.enter('{'); more; more = s.more('}') {
			name := s.name()
			if string(name) == "type" {
				kind = s.quoted()
			} else {
				prompt.decodeCount(s, name, &u)
			}
		}
		if string(kind) == "compaction" {
			u.Prompt = prompt.size()
			u.Cached = prompt.cacheRead
			sum.add(&u)
		}
	}
	return sum
}
