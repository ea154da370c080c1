package sseparse

// SGLangGenerate is SGLang's own API. It stands for TGI's, vLLM's and Cohere's routes of the same name too.
const SGLangGenerate API = "generate"

var sglangDialect = dialect{
	api:     SGLangGenerate,
	routes:  []string{"/generate"},
	decode:  decodeGenerate,
	headers: &tgiHeaders,
	traits:  Traits{Operation: operationCompletion, ErrorBody: openAIError},
}

// decodeGenerate reads an object again if its members show that it is not SGLang's.
func decodeGenerate(d *Decoder, s *scanner, e *Event) {
	start := *s
	if decodeOther := decodeSGLang(s, e); decodeOther != nil {
		*s = start
		e.Members = e.Members[:0]
		decodeOther(d, s, e)
	}
}

// decodeSGLang reads an event of SGLang's /generate, or a whole response. Each event repeats all text so far,
// so its size says only that there is output; the count that comes with it says how much.
// It stops at a member that is another engine's, and returns the function that reads that engine's objects.
func decodeSGLang(s *scanner, e *Event) decodeFunc {
	var c Choice
	for ok := s.enter('{'); ok; ok = s.more('}') {
		var m Member
		s.member(&m)
		switch string(m.Name) {
		case "index":
			c.Index = s.count().V
		case "text":
			c.addContent(min(len(s.quoted()), 1))
		case "meta_info":
			decodeMetaInfo(s, e, &c)
		case "choices": // vLLM's /inference/v1/generate
			return decodeOpenAI
		case "generated_text":
			return decodeTGI
		case "generations", "is_finished":
			return decodeCohereGenerate
		default:
			e.decodeCommon(s, m.Name)
		}
		e.addMember(s, &m)
	}
	e.addChoice(s, &c)
	return nil
}

func decodeMetaInfo(s *scanner, e *Event, c *Choice) {
	claim := &e.Claim
	for ok := s.enter('{'); ok; ok = s.more('}') {
		name := s.name()
		switch string(name) {
		case "prompt_tokens":
			e.Usage.Prompt = s.count()
		case "completion_tokens":
			e.Usage.Output = s.count()
		case "cached_tokens":
			e.Usage.Cached = s.count()
		case "reasoning_tokens":
			e.Usage.Reasoning = s.count()
		case "finish_reason":
			e.setFinish(c, finishType(s))
		case "e2e_latency":
			claim.TotalMs = s.number()
			claim.TotalMs.V *= 1000
		case "decode_throughput":
			claim.DecodeTPS = s.number()
		default:
			e.decodeCommon(s, name)
		}
	}
	deriveTimes(claim, float64(e.Usage.Output.V))
}

// deriveTimes works out the decode and prompt times from SGLang's rate and total time, for n tokens.
func deriveTimes(claim *Claim, n float64) {
	if claim.DecodeTPS.V < leastDivisor || n < 2 {
		return
	}
	// The rate is n - 1 tokens over the decode time in some builds, and n in others. The decode time here assumes
	// n - 1, and the audit allows for one more. The prompt time assumes n, so that it is never overstated.
	perToken := 1000 / claim.DecodeTPS.V
	claim.DecodeMs = some((n - 1) * perToken)
	if claim.TotalMs.OK {
		claim.PromptMs = some(max(claim.TotalMs.V-n*perToken, 0))
	}
}

// finishType reads a finish reason, which is a string or an object with a type.
func finishType(s *scanner) []byte {
	if s.peek() == '"' {
		return s.quoted()
	}
	return s.quotedIn("type")
}
