package sseparse

// decodeSGLang reads an event of SGLang's /generate, or a whole response. Each event repeats all text so far,
// so its size says only that there is output; the count that comes with it says how much.
func decodeSGLang(s *scanner, e *Event) {
	var c Choice
	for ok := s.enter('{'); ok; ok = s.more('}') {
		m := s.member()
		switch string(m.Name) {
		case "index":
			c.Index = s.count().V
		case "text":
			c.addContent(min(len(s.quoted()), 1))
		case "meta_info":
			decodeMetaInfo(s, e, &c)
		default:
			e.common(s, m.Name)
		}
		e.keep(s, m)
	}
	e.Choices = append(e.Choices, c)
}

func decodeMetaInfo(s *scanner, e *Event, c *Choice) {
	claim := &e.Claim
	for ok := s.enter('{'); ok; ok = s.more('}') {
		switch name := s.name(); string(name) {
		case "prompt_tokens":
			e.Usage.Prompt = s.count()
		case "completion_tokens":
			e.Usage.Output = s.count()
		case "cached_tokens":
			e.Usage.Cached = s.count()
		case "reasoning_tokens":
			e.Usage.Reasoning = s.count()
		case "finish_reason":
			word := finishType(s)
			c.Finish, e.Error = finishReason(word), e.Error || aborted(word)
		case "e2e_latency":
			claim.TotalMs = s.number()
			claim.TotalMs.V *= 1000
		case "decode_throughput":
			claim.DecodeTPS = s.number()
		default:
			e.common(s, name)
		}
	}
	n := float64(e.Usage.Output.V)
	if claim.DecodeTPS.V < 1e-9 || n < 2 {
		return
	}
	// Builds divide n - 1 or n by the decode time. The audit allows for that token, and the time before
	// the first token takes the reading that claims less.
	perToken := 1000 / claim.DecodeTPS.V
	claim.DecodeMs = some((n - 1) * perToken)
	if claim.TotalMs.OK {
		claim.PromptMs = some(max(claim.TotalMs.V-n*perToken, 0))
	}
}

func finishType(s *scanner) (word []byte) {
	if s.peek() == '"' {
		return s.quoted()
	}
	for ok := s.enter('{'); ok; ok = s.more('}') {
		if string(s.name()) == "type" {
			word = s.quoted()
		} else {
			s.skip()
		}
	}
	return word
}
