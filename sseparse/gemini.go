package sseparse

// Gemini is Google's generateContent, on the Gemini API and on Vertex AI.
const Gemini API = "gemini"

var geminiDialect = dialect{
	api:         Gemini,
	routes:      []string{":generateContent", ":streamGenerateContent"},
	streamRoute: ":streamGenerateContent",
	modelAfter:  []string{"/models/", "/tunedModels/", "/endpoints/"},
	decode:      (*Decoder).decodeGemini,
	traits:      Traits{Operation: "generate_content", StreamsArray: true, ErrorBody: googleError},
}

func googleError(status int, message string) any {
	const forbidden, requestTimeout, gatewayTimeout = 403, 408, 504
	name := "UNAVAILABLE"
	switch {
	case status == gatewayTimeout, status == requestTimeout:
		name = "DEADLINE_EXCEEDED"
	case status == forbidden:
		name = "PERMISSION_DENIED"
	case status/100 == 4:
		name = "INVALID_ARGUMENT"
	}
	return map[string]any{"error": map[string]any{"code": status, "message": message, "status": name}}
}

// decodeGemini reads an event or a whole response. The stream has no sentinel.
func (d *Decoder) decodeGemini(s *scanner, e *Event) {
	hasUsage := false
	for ok := s.enter('{'); ok; ok = s.more('}') {
		var m Member
		s.member(&m)
		switch string(m.Name) {
		case "candidates":
			for more := s.enter('['); more; more = s.more(']') {
				d.decodeCandidate(s, e)
			}
		case "promptFeedback":
			if len(s.quotedIn("blockReason")) > 0 { // there is then no candidate
				e.addChoice(s, &Choice{Finish: FinishContentFilter})
			}
		case "usageMetadata":
			d.decodeGeminiUsage(s, e)
			hasUsage = e.Usage != Usage{}
		case "modelVersion":
			e.Model = s.quoted()
		case "responseId":
			e.ID = s.quoted()
		default:
			e.decodeCommon(s, m.Name)
		}
		e.addMember(s, &m)
	}
	e.UsageOnly = hasUsage && len(e.Choices) == 0 && !e.Error
	isFinal := d.sawFinish || d.framing == Whole
	if hasUsage && !isFinal {
		d.gemini.makeRunning(&e.Usage)
	}
}

func (d *Decoder) decodeCandidate(s *scanner, e *Event) {
	var c Choice
	for ok := s.enter('{'); ok; ok = s.more('}') {
		switch string(s.name()) {
		case "index":
			c.Index = s.count().V
		case "content":
			d.decodeGeminiParts(s, &c)
		case "finishReason":
			e.setFinish(&c, s.quoted())
		default:
			s.skip()
		}
	}
	if c.Finish == FinishStop && d.calledTool {
		c.Finish = FinishToolCalls
	}
	d.gemini.severalChoices = d.gemini.severalChoices || c.Index > 0
	stillEnded := d.sawFinish && !d.gemini.severalChoices
	d.sawFinish = stillEnded || c.Finish != ""
	e.addChoice(s, &c)
}

// decodeGeminiParts reads a candidate's content.
func (d *Decoder) decodeGeminiParts(s *scanner, c *Choice) {
	for ok := s.enter('{'); ok; ok = s.more('}') {
		if string(s.name()) != "parts" {
			s.skip()
			continue
		}
		for more := s.enter('['); more; more = s.more(']') {
			d.decodeGeminiPart(s, c)
		}
	}
}

// decodeGeminiPart leaves out thoughtSignature and the results of Google's own tools, which the model did not write.
func (d *Decoder) decodeGeminiPart(s *scanner, c *Choice) {
	size := 0
	isThought := false
	for ok := s.enter('{'); ok; ok = s.more('}') {
		switch string(s.name()) {
		case "text":
			size += s.size()
		case "thought":
			isThought = s.filled()
		case "functionCall":
			call := s.objectSize()
			d.calledTool = d.calledTool || call > 0
			size += call
		case "executableCode", "toolCall", "inlineData":
			size += s.objectSize()
		default:
			s.skip()
		}
	}
	if isThought {
		c.addReasoning(size)
	} else {
		c.addContent(size)
	}
}

// decodeGeminiUsage reads usageMetadata. Thoughts are counted beside the candidates, and what Google's own tools
// gave the model to read is counted beside the prompt.
func (d *Decoder) decodeGeminiUsage(s *scanner, e *Event) {
	var u Usage
	var candidates, total Maybe[int]
	for ok := s.enter('{'); ok; ok = s.more('}') {
		switch string(s.name()) {
		case "promptTokenCount":
			u.Prompt = plus(u.Prompt, s.count())
		case "toolUsePromptTokenCount":
			count := s.count()
			u.Prompt = plus(u.Prompt, count)
			d.answer.severalPasses = d.answer.severalPasses || count.V > 0
		case "cachedContentTokenCount":
			u.Cached = s.count()
		case "candidatesTokenCount":
			candidates = s.count()
		case "thoughtsTokenCount":
			u.Reasoning = s.count()
		case "totalTokenCount":
			total = s.count()
		default:
			s.skip()
		}
	}
	u.Output = plus(candidates, u.Reasoning)
	// Where the total leaves no room for thoughts, the count of the candidates holds them already.
	if total.OK && total.V == u.Prompt.V+candidates.V && candidates.V >= u.Reasoning.V {
		u.Output = candidates
	}
	if u.Prompt.V == 0 && u.Output.V == 0 {
		return
	}
	e.Usage = u
	e.CountsContradict = total.V > 0 && total.V < u.Prompt.V+u.Output.V
}

// geminiCounts turns the counts before the finish into a running count. Those start again each time that one of
// Google's own tools has run, and only the final usage adds the turns up.
type geminiCounts struct {
	output, reasoning               int // of this turn
	earlierOutput, earlierReasoning int
	severalChoices                  bool
}

func (g *geminiCounts) makeRunning(u *Usage) {
	if g.severalChoices {
		// The count is their sum, which cannot time the tokens of any.
		u.Output = Maybe[int]{}
		u.Reasoning = Maybe[int]{}
		return
	}
	// The event with a tool's result counts no output, and so starts a turn too.
	if u.Output.V < g.output {
		g.earlierOutput = min(g.earlierOutput+g.output, maxCount)
		g.earlierReasoning = min(g.earlierReasoning+g.reasoning, maxCount)
	}
	g.output = u.Output.V
	g.reasoning = u.Reasoning.V
	if u.Output.OK {
		u.Output.V += g.earlierOutput
	}
	if u.Reasoning.OK {
		u.Reasoning.V += g.earlierReasoning
	}
}
