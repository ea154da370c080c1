package sseparse

import "bytes"

// The values of Choice.Finish, the same for every API.
const (
	FinishStop          = "stop"
	FinishLength        = "length"
	FinishToolCalls     = "tool_calls"
	FinishContentFilter = "content_filter"
	FinishOther         = "other"
)

// maxFinishWord is longer than any finish reason that is known.
const maxFinishWord = 48

// setFinish gives c its finish reason, and marks e as an error if the reason stands for a failure.
func (e *Event) setFinish(c *Choice, word []byte) {
	reason, failed := readFinish(word)
	c.Finish = reason
	e.Error = e.Error || failed
}

// readFinish takes a finish reason in any letter case. Gateways pass on the words of the provider behind them,
// so each word is understood on every API.
func readFinish(word []byte) (reason string, failed bool) {
	// Gemini's OpenAI route adds the cause, as in "content_filter: RECITATION".
	word, _, _ = bytes.Cut(word, []byte(":"))
	if len(word) > maxFinishWord {
		return FinishOther, false
	}
	var buffer [maxFinishWord]byte
	word = appendLower(buffer[:0], word)

	switch string(word) {
	case "",
		"null",                      // DashScope
		"finish_reason_unspecified": // Gemini
		return "", false
	case "stop",
		"end_turn", "stop_sequence", // Anthropic
		"eos", "eos_token", // Together, TGI
		"word",                                    // llama.cpp
		"finish", "finished", "stop_criteria_met", // Titan
		"complete": // Cohere
		return FinishStop, false
	case "length", "max_output_tokens",
		"max_tokens", "model_context_window_exceeded", // Anthropic
		"limit",        // llama.cpp
		"model_length", // Mistral
		"error_limit":  // Cohere
		return FinishLength, false
	case "tool_calls", "function_call",
		"tool_use",  // Anthropic
		"tool_call": // Cohere
		return FinishToolCalls, false
	case "content_filter",
		"refusal",                                  // Anthropic
		"sensitive",                                // Zhipu
		"error_toxic",                              // Cohere
		"content_filtered", "guardrail_intervened", // Bedrock
		"safety", "recitation", "language", "blocklist", "prohibited_content", "spii", // Gemini
		"image_safety", "image_recitation", "image_prohibited_content", "model_armor":
		return FinishContentFilter, false
	case "error",
		"abort",                                   // vLLM, SGLang
		"aborted", "insufficient_system_resource", // DeepSeek
		"timeout", "cancelled", // Cohere, TensorRT-LLM
		"malformed_model_output", "malformed_tool_use", // Bedrock
		"malformed_function_call", "malformed_response", "function_call_filter", // Gemini
		"unexpected_tool_call", "too_many_tool_calls", "missing_thought_signature":
		return FinishOther, true
	}
	// Zhipu has network_error, and Portkey gives the type of Anthropic's error, such as overloaded_error.
	return FinishOther, bytes.HasSuffix(word, []byte("_error"))
}

// appendLower folds only ASCII, and unlike bytes.ToLower it does not allocate.
func appendLower(dst, word []byte) []byte {
	for _, c := range word {
		if 'A' <= c && c <= 'Z' {
			c += 'a' - 'A'
		}
		dst = append(dst, c)
	}
	return dst
}
