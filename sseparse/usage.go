package sseparse

// decodeUsage reads OpenAI's usage object, under the names of chat or of Responses.
func decodeUsage(s *scanner) (u Usage) {
	for ok := s.enter('{'); ok; ok = s.more('}') {
		switch string(s.name()) {
		case "prompt_tokens", "input_tokens":
			u.Prompt = s.count().Or(u.Prompt)
		case "completion_tokens", "output_tokens":
			u.Output = s.count().Or(u.Output)
		case "prompt_tokens_details", "input_tokens_details":
			u.Cached = s.countIn("cached_tokens").Or(u.Cached)
		case "completion_tokens_details", "output_tokens_details":
			u.Reasoning = s.countIn("reasoning_tokens").Or(u.Reasoning)
		case "reasoning_tokens": // SGLang
			u.Reasoning = s.count().Or(u.Reasoning)
		default:
			s.skip()
		}
	}
	if u.Prompt.V == 0 && u.Output.V == 0 {
		return Usage{}
	}
	return u
}

// fill takes from other the counts that u lacks.
func (u *Usage) fill(other *Usage) {
	u.Prompt, u.Cached = u.Prompt.Or(other.Prompt), u.Cached.Or(other.Cached)
	u.Output, u.Reasoning = u.Output.Or(other.Output), u.Reasoning.Or(other.Reasoning)
}

// decodeTimings reads the timings of llama.cpp and Strata, and returns the counts in them.
func decodeTimings(s *scanner, c *Claim) (u Usage) {
	var processed Maybe[int]
	for ok := s.enter('{'); ok; ok = s.more('}') {
		switch string(s.name()) {
		case "cache_n":
			u.Cached = s.count()
		case "prompt_n":
			processed = s.count()
		case "prompt_ms":
			c.PromptMs = s.number()
		case "predicted_n":
			u.Output = s.count()
		case "predicted_ms":
			c.DecodeMs = s.number()
		case "predicted_per_second":
			c.DecodeTPS = s.number()
		default:
			s.skip()
		}
	}
	// prompt_n leaves out the cache, so without cache_n the prompt's size is not known.
	if processed.OK && u.Cached.OK {
		u.Prompt = plus(processed, u.Cached)
	}
	c.DecodeTokens, c.PromptTokens = u.Output, u.Prompt
	return u
}

// decodeMetrics reads vLLM's per-request metrics. Its tokens_per_second includes prefill, so it is no decode rate.
func decodeMetrics(s *scanner, c *Claim) {
	for ok := s.enter('{'); ok; ok = s.more('}') {
		switch string(s.name()) {
		case "queue_time_ms":
			c.QueueMs = s.number()
		case "time_to_first_token_ms": // from scheduling, so without the queue
			c.PromptMs = s.number()
		case "generation_time_ms":
			c.DecodeMs = s.number()
		case "mean_itl_ms":
			if itl := s.number(); itl.V > 1e-9 {
				c.DecodeTPS = some(1000 / itl.V)
			}
		default:
			s.skip()
		}
	}
}
