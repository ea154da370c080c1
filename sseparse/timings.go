package sseparse

// leastDivisor is the least time or rate that is inverted. Below it the result could be infinite.
const leastDivisor = 1e-9

// decodeTimings reads the timings of llama.cpp and Strata, and returns the counts in them.
func decodeTimings(s *scanner, e *Event) (u Usage) {
	c := &e.Claim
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
		case "draft_n":
			e.Speculative = s.count().V > 0
		default:
			s.skip()
		}
	}
	// prompt_n leaves out the cache, so without cache_n the prompt's size is not known.
	if processed.OK && u.Cached.OK {
		u.Prompt = plus(processed, u.Cached)
	}
	c.DecodeTokens = u.Output
	c.PromptTokens = u.Prompt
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
			if itl := s.number(); itl.V > leastDivisor {
				c.DecodeTPS = some(1000 / itl.V)
			}
		default:
			s.skip()
		}
	}
}

// decodeSocketTimings reads what OpenAI sends on a WebSocket to a client that asks for it.
func decodeSocketTimings(s *scanner, c *Claim) {
	var claim Claim
	var firstToken Maybe[float64]
	calls := 1
	for ok := s.enter('{'); ok; ok = s.more('}') {
		switch string(s.name()) {
		case "engine_queue_max_ms":
			claim.QueueMs = s.number()
		case "engine_service_ttft_total_ms":
			firstToken = s.number()
		case "engine_service_total_ms":
			claim.TotalMs = s.number()
		case "num_engine_calls":
			calls = s.count().V
		default:
			s.skip()
		}
	}
	if firstToken.OK && firstToken.V >= claim.QueueMs.V {
		claim.PromptMs = some(firstToken.V - claim.QueueMs.V)
	}
	if calls <= 1 { // or else they are sums, which fit no one response
		*c = claim
	}
}
