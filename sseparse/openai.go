package sseparse

import "slices"

// OpenAI's APIs, which most engines speak too.
const (
	Chat        API = "chat"
	Completions API = "completions"
	Embeddings  API = "embeddings"
)

var (
	chatDialect = dialect{
		api:    Chat,
		routes: []string{"/chat/completions"},
		decode: decodeOpenAI,
		traits: Traits{Operation: operationChat, TakesStreamOptions: true, ErrorBody: openAIError},
	}
	completionsDialect = dialect{
		api:    Completions,
		routes: []string{"/completions"},
		decode: decodeCompletions,
		traits: Traits{Operation: operationCompletion, TakesStreamOptions: true, ErrorBody: openAIError},
	}
	embeddingsDialect = dialect{
		api:    Embeddings,
		routes: []string{"/embeddings"},
		decode: decodeEmbeddings,
		traits: Traits{Operation: operationEmbeddings, ErrorBody: openAIError},
	}
)

func openAIError(status int, message string) any {
	return map[string]any{"error": map[string]any{"message": message, "type": "proxy_error", "param": nil, "code": status}}
}

// decodeCompletions allows for llama-server, which answers this route in its own form if the path has no /v1.
func decodeCompletions(d *Decoder, s *scanner, e *Event) {
	start := *s
	decodeOpenAI(d, s, e)
	if len(e.Choices) == 0 && slices.ContainsFunc(e.Members, isLlamaStop) {
		*s = start
		e.reset(e.Raw, Data)
		decodeLlama(d, s, e)
	}
}

// decodeEmbeddings allows for Voyage, which gives only a total. Nothing is generated, so that is the prompt.
func decodeEmbeddings(d *Decoder, s *scanner, e *Event) {
	decodeOpenAI(d, s, e)
	if e.Usage.Prompt.OK {
		return
	}
	for _, m := range e.Members {
		if string(m.Name) != "usage" {
			continue
		}
		usage := scanner{b: s.b, i: m.Value}
		if total := tokenCountIn(&usage, "total_tokens"); total.V > 0 {
			e.Usage.Prompt = total
		}
	}
}

// decodeOpenAI reads an event or a whole response of chat completions, completions or embeddings.
func decodeOpenAI(d *Decoder, s *scanner, e *Event) {
	var hasUsage, isProgress bool
	choicesEmpty := true
	for ok := s.enter('{'); ok; ok = s.more('}') {
		var m Member
		s.member(&m)
		switch string(m.Name) {
		case "choices":
			for more := s.enter('['); more; more = s.more(']') {
				empty := d.decodeChoice(s, e)
				choicesEmpty = choicesEmpty && empty
			}
		case "usage":
			hasUsage = s.peek() == '{'
			d.takeUsage(s, e)
		case "timings":
			e.takeTimings(s)
		case "metrics":
			decodeMetrics(s, &e.Claim)
		case "x_groq":
			d.decodeGroq(s, e)
		case "time_info", "perf_metrics":
			decodePhases(s, &e.Claim)
		case "stats":
			decodeStats(s, &e.Claim)
		case "prompt_progress":
			isProgress = s.filled()
		case "created": // in every event, so it is spared the way through decodeCommon
			s.skip()
		case "object":
			kind := s.quoted()
			e.Error = e.Error || string(kind) == "error"
		default:
			e.decodeCommon(s, m.Name)
		}
		e.addMember(s, &m)
	}
	e.UsageOnly = hasUsage && choicesEmpty && !e.Error
	if d.calledTool {
		// Groq's timings add up the passes around a tool that it runs itself, so they are not the stream's.
		e.Claim = Claim{}
	}
	if isProgress {
		// llama.cpp sends these during prefill, shaped like its role event.
		e.Choices = e.Choices[:0]
		e.dropFigures()
	}
}

// takeUsage reads a usage object. Its counts replace those from timings, whichever member comes first.
func (d *Decoder) takeUsage(s *scanner, e *Event) {
	u := d.decodeUsage(s, e)
	u.fill(&e.Usage)
	e.Usage = u
}

func (e *Event) takeTimings(s *scanner) {
	u := decodeTimings(s, e)
	e.Usage.fill(&u)
}

// decodeChoice adds a choice to e, and reports whether it holds only an index, an empty delta and nulls.
func (d *Decoder) decodeChoice(s *scanner, e *Event) (empty bool) {
	var c Choice
	var hasTokenIDs, providerFailed bool
	empty = true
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
			if d.decodeDelta(s, &c, &hasTokenIDs) {
				continue
			}
		case "text":
			c.addContent(s.size())
		case "token_ids":
			hasTokenIDs = s.filled()
		case "finish_reason":
			e.setFinish(&c, s.quoted())
		case "native_finish_reason": // OpenRouter says stop for some failures of the provider behind it
			_, providerFailed = readFinish(s.quoted())
		case "error": // OpenRouter
			e.decodeError(s)
		case "usage": // Moonshot
			u := d.decodeUsage(s, e)
			e.Usage.fill(&u)
		default:
			s.skip()
		}
		empty = false
	}
	if providerFailed {
		c.Finish = FinishOther
		e.Error = true
	}
	if hasTokenIDs && c.Size == 0 {
		c.Size = 1 // a token with no text is still output
	}
	c.Opening = c.Opening && c.Size == 0
	e.addChoice(s, &c)
	return empty
}

// decodeDelta reads a delta or a message into c, and reports whether it has no member at all.
func (d *Decoder) decodeDelta(s *scanner, c *Choice, hasTokenIDs *bool) (empty bool) {
	empty = true
	reasoning := 0 // some servers send the same reasoning under two names
	for ok := s.enter('{'); ok; ok = s.more('}') {
		empty = false
		switch string(s.name()) {
		case "content":
			switch s.peek() {
			case '"':
				c.addContent(s.size())
			case '[':
				reasoning = max(reasoning, decodeParts(s, c))
			default:
				c.addContent(outputSize(s))
			}
		case "tool_calls":
			c.addContent(d.answer.toolCallsSize(s))
		case "refusal", "function_call", "audio", "multimodal_content":
			c.addContent(outputSize(s))
		case "reasoning_content", "reasoning", "thinking",
			"reasoning_details", // OpenRouter
			"reasoning_text",    // GitHub Copilot
			"thinking_blocks":   // LiteLLM
			reasoning = max(reasoning, outputSize(s))
		case "content_blocks": // Portkey
			reasoning = max(reasoning, thinkingSize(s))
		case "executed_tools": // Groq
			d.noteServerTool(s)
		case "role":
			c.Opening = s.filled()
		case "completion_token_ids":
			*hasTokenIDs = s.filled()
		default:
			s.skip()
		}
	}
	c.addReasoning(reasoning)
	return empty
}

// decodeGroq reads x_groq, where Groq puts usage and errors.
func (d *Decoder) decodeGroq(s *scanner, e *Event) {
	for ok := s.enter('{'); ok; ok = s.more('}') {
		switch string(s.name()) {
		case "usage":
			d.takeUsage(s, e)
		case "usage_breakdown": // several models made the answer
			d.noteServerTool(s)
		case "error":
			e.decodeError(s)
		default:
			s.skip()
		}
	}
}

// noteServerTool reads a member that is filled only if the server has run a tool itself.
func (d *Decoder) noteServerTool(s *scanner) {
	if s.filled() {
		d.calledTool = true
		d.answer.severalPasses = true
	}
}
