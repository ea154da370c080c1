package sseparse

// decodeOpenAI reads an event or a whole response of chat completions, completions or embeddings.
func decodeOpenAI(s *scanner, e *Event) {
	hasUsage, hollow, progress := false, true, false
	for ok := s.enter('{'); ok; ok = s.more('}') {
		m := s.member()
		switch string(m.Name) {
		case "choices":
			for more := s.enter('['); more; more = s.more(']') {
				hollow = decodeChoice(s, e) && hollow
			}
		case "usage":
			hasUsage = s.peek() == '{'
			e.takeUsage(s)
		case "timings":
			e.takeTimings(s)
		case "metrics":
			decodeMetrics(s, &e.Claim)
		case "x_groq":
			decodeGroq(s, e)
		case "prompt_progress":
			progress = s.filled()
		case "object":
			e.Error = string(s.quoted()) == "error" || e.Error
		default:
			e.common(s, m.Name)
		}
		e.keep(s, m)
	}
	e.UsageOnly = hasUsage && hollow && !e.Error
	if progress {
		// llama.cpp sends these during prefill, shaped like its role event.
		e.Choices, e.Usage, e.Claim = e.Choices[:0], Usage{}, Claim{}
	}
}

// takeUsage outranks takeTimings, whichever comes first.
func (e *Event) takeUsage(s *scanner) {
	u := decodeUsage(s)
	u.fill(&e.Usage)
	e.Usage = u
}

func (e *Event) takeTimings(s *scanner) {
	u := decodeTimings(s, &e.Claim)
	e.Usage.fill(&u)
}

// decodeChoice reports whether the choice holds only an index, an empty delta and nulls.
func decodeChoice(s *scanner, e *Event) (hollow bool) {
	var c Choice
	hollow, ids := true, false
	for ok := s.enter('{'); ok; ok = s.more('}') {
		name := s.name()
		if s.null() {
			continue
		}
		switch string(name) {
		case "index":
			c.Index = s.count().V
			continue
		case "delta", "message":
			if decodeDelta(s, &c, &ids) {
				continue
			}
		case "text":
			c.addContent(s.size())
		case "token_ids":
			ids = s.filled()
		case "finish_reason":
			word := s.quoted()
			c.Finish, e.Error = finishReason(word), e.Error || aborted(word)
		default:
			s.skip()
		}
		hollow = false
	}
	if ids && c.Size == 0 {
		c.Size = 1
	}
	c.Opening = c.Opening && c.Size == 0
	e.Choices = append(e.Choices, c)
	return hollow
}

func decodeDelta(s *scanner, c *Choice, ids *bool) (empty bool) {
	empty = true
	reasoning := 0 // some servers send the same reasoning under two names
	for ok := s.enter('{'); ok; ok = s.more('}') {
		empty = false
		switch string(s.name()) {
		case "content", "refusal", "tool_calls", "function_call", "audio", "multimodal_content":
			c.addContent(outputSize(s))
		case "reasoning_content", "reasoning", "reasoning_details", "thinking":
			reasoning = max(reasoning, outputSize(s))
		case "role":
			c.Opening = s.filled()
		case "completion_token_ids":
			*ids = s.filled()
		default:
			s.skip()
		}
	}
	c.addReasoning(reasoning)
	return empty
}

// outputSize is the length of a string, or of the generated text inside content parts, audio and tool calls.
func outputSize(s *scanner) (size int) {
	switch s.peek() {
	case '[':
		for ok := s.enter('['); ok; ok = s.more(']') {
			size += outputSize(s)
		}
	case '{':
		for ok := s.enter('{'); ok; ok = s.more('}') {
			switch string(s.name()) {
			case "function", "custom", "name", "input", "text", "thinking", "summary", "data", "transcript", "url":
				size += outputSize(s)
			case "arguments":
				size += argumentsSize(s)
			default:
				s.skip()
			}
		}
	default:
		size = s.size()
	}
	return size
}

// argumentsSize allows for Ollama, whose native routes send arguments as an object.
func argumentsSize(s *scanner) int {
	if s.peek() != '{' {
		return s.size()
	}
	start := s.i
	s.skip()
	return s.i - start
}

func decodeGroq(s *scanner, e *Event) {
	for ok := s.enter('{'); ok; ok = s.more('}') {
		switch string(s.name()) {
		case "usage":
			e.takeUsage(s)
		case "error":
			e.Error = s.filled() || e.Error
		default:
			s.skip()
		}
	}
}
