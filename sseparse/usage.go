package sseparse

// usageExtras are the members of a usage object that only some providers send.
type usageExtras struct {
	cached, reasoning Maybe[int] // under other names than OpenAI's
	cacheWrite        int
	hasAudio          bool
	ranTool           bool
	times             phaseTimes
}

// decodeUsage reads OpenAI's usage object, under the names of chat or of Responses, and returns its counts.
// It gives e any timings in the object, and marks e if the counts contradict each other.
func (d *Decoder) decodeUsage(s *scanner, e *Event) (u Usage) {
	var total int
	var extras usageExtras
	var hasExtras bool
	for ok := s.enter('{'); ok; ok = s.more('}') {
		name := s.name()
		switch string(name) {
		case "prompt_tokens", "input_tokens":
			u.Prompt = tokenCount(s).Or(u.Prompt)
		case "completion_tokens", "output_tokens":
			u.Output = tokenCount(s).Or(u.Output)
		case "total_tokens":
			total = tokenCount(s).V
		case "prompt_tokens_details", "input_tokens_details":
			u.Cached = cachedIn(s).Or(u.Cached)
		case "completion_tokens_details", "output_tokens_details":
			u.Reasoning = tokenCountIn(s, "reasoning_tokens").Or(u.Reasoning)
		default:
			hasExtras = true
			extras.decodeMember(s, name)
		}
	}
	if u.Prompt.V == 0 && u.Output.V == 0 {
		return Usage{}
	}
	if hasExtras {
		u.Cached = u.Cached.Or(extras.cached)
		u.Reasoning = u.Reasoning.Or(extras.reasoning)
		extras.times.fill(&e.Claim)
		d.answer.severalPasses = d.answer.severalPasses || extras.ranTool
	}
	addsUp := total == u.Prompt.V+u.Output.V && u.Reasoning.V <= u.Output.V
	if !addsUp && !u.reconcile(total, &extras) {
		e.CountsContradict = true
	}
	return u
}

func (x *usageExtras) decodeMember(s *scanner, name []byte) {
	switch string(name) {
	case "cached_tokens", // Together, Moonshot
		"num_cached_tokens",       // Mistral
		"prompt_cache_hit_tokens", // DeepSeek
		"cache_read_input_tokens": // Databricks, Portkey and other gateways to Claude
		x.cached = larger(x.cached, tokenCount(s))
	case "prompt_token_details": // Mistral
		x.cached = larger(x.cached, cachedIn(s))
	case "cache_creation_input_tokens":
		x.cacheWrite = tokenCount(s).V
	case "reasoning_tokens": // SGLang, Perplexity
		x.reasoning = tokenCount(s)
	case "server_tool_use": // gateways to Claude
		x.ranTool = tokenCountIn(s, "web_search_requests").V > 0 || x.ranTool
	case "server_tool_use_details": // OpenRouter
		x.ranTool = s.filled() || x.ranTool
	case "prompt_audio_seconds": // Mistral
		x.hasAudio = s.number().V > 0
	default:
		x.times.decodeMember(s, name)
	}
}

// reconcile is for counts that do not add up as OpenAI's do. It adds to the prompt and the output what a provider
// counts beside them, and reports whether that explains the counts. A total of 0 is one that was not sent.
func (u *Usage) reconcile(total int, extras *usageExtras) bool {
	if !u.Output.OK {
		return true
	}
	if total == 0 || !u.Prompt.OK {
		if u.Reasoning.V > u.Output.V { // so it is no part of the output
			u.Output.V += u.Reasoning.V
		}
		return true
	}
	spare := total - u.Prompt.V - u.Output.V
	cache := u.Cached.V + extras.cacheWrite
	// OpenRouter counts reasoning with another tokenizer, so a part can be a little larger than its whole.
	cannotHoldReasoning := u.Reasoning.V-u.Output.V > u.Output.V/2
	switch {
	case spare == 0 && cannotHoldReasoning: // Vercel's gateway keeps Gemini's reasoning out of the total too
		u.Output.V += u.Reasoning.V
	case spare <= 0:
		return false
	case spare == u.Reasoning.V: // xAI, Vertex
		u.Output.V += spare
	case spare == cache, extras.hasAudio: // Portkey keeps Claude's cache out of the prompt, and Mistral its audio
		u.Prompt.V += spare
	case spare == cache+u.Reasoning.V:
		u.Prompt.V += cache
		u.Output.V += u.Reasoning.V
	case !u.Reasoning.OK && u.Prompt.V > 0: // on Gemini's OpenAI route only the total shows the reasoning
		u.Reasoning = some(spare)
		u.Output.V += spare
	default:
		return false
	}
	return true
}

// cachedIn reads the details of a prompt for its cached tokens.
func cachedIn(s *scanner) Maybe[int] {
	var standard, other Maybe[int]
	for ok := s.enter('{'); ok; ok = s.more('}') {
		switch string(s.name()) {
		case "cached_tokens":
			standard = tokenCount(s)
		case "cached_read_tokens": // Bifrost
			other = tokenCount(s)
		default:
			s.skip()
		}
	}
	return standard.Or(other)
}

// tokenCount reads a count, which some gateways write as a string.
func tokenCount(s *scanner) Maybe[int] {
	// Nearly every count is plain digits, and a running count has three in every event.
	if n, ok := s.integer(); ok {
		if n > maxCount {
			return Maybe[int]{}
		}
		return some(int(n))
	}
	if s.peek() != '"' {
		return s.count()
	}
	n := quotedNumber(s.quoted())
	if !n.OK || n.V > maxCount {
		return Maybe[int]{}
	}
	return some(int(n.V))
}

// tokenCountIn reads an object for one count.
func tokenCountIn(s *scanner, name string) (n Maybe[int]) {
	for ok := s.enter('{'); ok; ok = s.more('}') {
		if string(s.name()) == name {
			n = tokenCount(s)
		} else {
			s.skip()
		}
	}
	return n
}

// fill takes from other the counts that u lacks.
func (u *Usage) fill(other *Usage) {
	u.Prompt = u.Prompt.Or(other.Prompt)
	u.Cached = u.Cached.Or(other.Cached)
	u.Output = u.Output.Or(other.Output)
	u.Reasoning = u.Reasoning.Or(other.Reasoning)
}

func (u *Usage) add(other *Usage) {
	u.Prompt = plus(u.Prompt, other.Prompt)
	u.Cached = plus(u.Cached, other.Cached)
	u.Output = plus(u.Output, other.Output)
	u.Reasoning = plus(u.Reasoning, other.Reasoning)
}

// plus is known if either count is.
func plus(a, b Maybe[int]) Maybe[int] {
	return Maybe[int]{V: a.V + b.V, OK: a.OK || b.OK}
}

// larger chooses between two names for one count. A gateway that writes both may leave one at 0.
func larger(a, b Maybe[int]) Maybe[int] {
	return Maybe[int]{V: max(a.V, b.V), OK: a.OK || b.OK}
}
