package sseparse

// Interactions is Google's API of that name.
const Interactions API = "interactions"

var interactionsDialect = dialect{
	api: Interactions,
	// Many applications have a route /interactions of their own.
	routes: []string{"/v1beta/interactions", "/v1alpha/interactions", "/v1/interactions", "/locations/global/interactions"},
	decode: (*Decoder).decodeInteractions,
	traits: Traits{Operation: "generate_content", ErrorBody: googleError},
}

// decodeInteractions reads an event, or a whole interaction.
func (d *Decoder) decodeInteractions(s *scanner, e *Event) {
	var c Choice
	var kind, status []byte
	for ok := s.enter('{'); ok; ok = s.more('}') {
		var m Member
		s.member(&m)
		switch string(m.Name) {
		case "event_type":
			kind = s.quoted()
		case "step", "delta":
			d.decodeStep(s, &c)
		case "interaction":
			for more := s.enter('{'); more; more = s.more('}') {
				interactionMember(s, e, &status, s.name())
			}
		default:
			interactionMember(s, e, &status, m.Name)
		}
		e.addMember(s, &m)
	}
	switch string(kind) {
	case "interaction.created", "interaction.start":
		c.Opening = true
	case "interaction.completed", "interaction.complete", "":
		finishInteraction(e, &c, status)
		e.Done = len(kind) > 0
		e.Queued = !e.Done && string(status) == "in_progress"
	case "error":
		e.Error = true
		e.Done = true
	}
	e.addChoice(s, &c)
}

func interactionMember(s *scanner, e *Event, status *[]byte, name []byte) {
	switch string(name) {
	case "status":
		*status = s.quoted()
	case "usage":
		e.Usage = decodeInteractionUsage(s)
	default:
		e.decodeCommon(s, name)
	}
}

// decodeStep reads the start of a step, or a delta. It leaves out signatures, and the results of Google's own tools.
func (d *Decoder) decodeStep(s *scanner, c *Choice) {
	var kind []byte
	size := 0
	for ok := s.enter('{'); ok; ok = s.more('}') {
		switch string(s.name()) {
		case "type":
			kind = s.quoted()
		case "text", "content", "summary", "data", "name":
			size += outputSize(s)
		case "arguments":
			size += argumentsSize(s)
		default:
			s.skip()
		}
	}
	switch string(kind) {
	case "thought", "thought_summary":
		c.addReasoning(size)
		c.Summary = size > 0
	case "model_output", "text", "image", "audio", "function_call", "arguments_delta":
		c.addContent(size)
	case "google_search_call", "code_execution_call", "url_context_call", "file_search_call", "mcp_server_tool_call":
		d.answer.severalPasses = true
	}
}

func finishInteraction(e *Event, c *Choice, status []byte) {
	switch string(status) {
	case "completed":
		c.Finish = FinishStop
	case "requires_action":
		c.Finish = FinishToolCalls
	case "incomplete", "budget_exceeded":
		c.Finish = FinishOther
	case "failed", "cancelled":
		e.Error = true
	}
}

// decodeInteractionUsage adds up as for generateContent: thoughts are counted beside the output, and what Google's
// own tools gave the model to read is counted beside the input.
func decodeInteractionUsage(s *scanner) (u Usage) {
	for ok := s.enter('{'); ok; ok = s.more('}') {
		switch string(s.name()) {
		case "total_input_tokens", "total_tool_use_tokens":
			u.Prompt = plus(u.Prompt, s.count())
		case "total_cached_tokens":
			u.Cached = s.count()
		case "total_output_tokens":
			u.Output = s.count()
		case "total_thought_tokens":
			u.Reasoning = s.count()
		default:
			s.skip()
		}
	}
	u.Output = plus(u.Output, u.Reasoning)
	if u.Prompt.V == 0 && u.Output.V == 0 {
		return Usage{}
	}
	return u
}
