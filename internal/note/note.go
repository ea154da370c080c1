// Package note names the codes that a record can carry, and says each in plain words.
package note

import "slices"

// The notes of a record.
const (
	TTFTUpperBound     = "ttft_upper_bound"
	SingleArrival      = "single_arrival"
	NoUsage            = "no_usage"
	UncountedOutput    = "uncounted_output"
	UntimedTokens      = "untimed_tokens"
	CountFell          = "count_fell"
	CountsContradict   = "counts_contradict"
	Buffered           = "buffered"
	Background         = "background"
	ArrivalsMerged     = "arrivals_merged"
	Partial            = "partial"
	FallbackClock      = "fallback_clock"
	LateRead           = "late_read"
	SlowClient         = "slow_client"
	EventTooLarge      = "event_too_large"
	ParseError         = "parse_error"
	MeasurePanic       = "measure_panic"
	UnreadableEncoding = "unreadable_encoding"
	BodyNotJSON        = "body_not_json"
	BodyCompressed     = "body_compressed"
	BodyUnread         = "body_unread"
	SocketUnread       = "socket_unread"
	WarmUp             = "warm_up"
	Resumed            = "resumed"
	BodyTooLarge       = "body_too_large"
	ForceRefused       = "force_refused"
	Signed             = "signed"
	UnforcedTrial      = "unforced_trial"
	NoDescriptors      = "no_descriptors"
	Continued          = "continued"
	Shutdown           = "shutdown"
)

// The findings of the audit.
const (
	DecodeTime = "decode_time"
	OwnRate    = "own_rate"
	PromptTime = "prompt_time"
	TotalTime  = "total_time"
	TokenCount = "token_count"
)

// MakesNoAnswer reports whether a record with these notes is of a request for which the engine made no answer,
// so that its duration is not that of one.
func MakesNoAnswer(notes []string) bool {
	return slices.ContainsFunc(notes, func(code string) bool { return code == Background || code == WarmUp || code == Resumed })
}

// Meanings gives every note and finding in plain words, by code.
func Meanings() map[string]string {
	return map[string]string{
		TTFTUpperBound:     "The first event may have brought several tokens, so the first token was ready at this time or earlier.",
		SingleArrival:      "All tokens came at once, so there is no gap to time and no decode rate.",
		NoUsage:            "The server reported no token counts.",
		UncountedOutput:    "Events held several tokens and never got a count, so they give no ITL or rate.",
		UntimedTokens:      "Some tokens could not be tied to one choice. They are counted but not timed.",
		CountFell:          "A running count fell, and was treated as missing.",
		CountsContradict:   "The server's counts contradict each other. Its final usage was kept, and a count that cannot be true was left out.",
		Buffered:           "Many separate events kept arriving together, so a buffer on the way held them back. The times are the buffer's, not the engine's.",
		Background:         "The server only queued the request, and will answer it in the background. There is no duration to measure.",
		ArrivalsMerged:     "There were more arrivals than the limit, so neighbours were merged. Totals and the rate are unchanged.",
		Partial:            "The response did not finish. Its figures cover the part that was seen.",
		FallbackClock:      "Times were taken after each read, not by the kernel, so a busy machine can delay them.",
		LateRead:           "The proxy read late and found several events waiting. They share the last one's time.",
		SlowClient:         "The client read so slowly that the proxy had to stop reading the engine. The timings are not the engine's.",
		EventTooLarge:      "An event or response was over its own size limit or the shared one, and was relayed without being read.",
		ParseError:         "An event or response could not be understood, and was relayed as it came.",
		MeasurePanic:       "The measuring code failed. The rest was relayed without being read. This is a bug in tokwire.",
		UnreadableEncoding: "The response was compressed in a way that tokwire cannot read, and was relayed as it came.",
		BodyNotJSON:        "The request was not a JSON object, so usage was not forced.",
		BodyCompressed:     "The request was compressed, so usage was not forced.",
		BodyUnread:         "The compressed request was damaged, too large, or neither gzip nor zstd, so its model, tags and conversation are unknown.",
		SocketUnread:       "The WebSocket could not be read any further, and was relayed as it came. How and when this turn ended is unknown.",
		WarmUp:             "The client asked the server to read the prompt and generate nothing. This is no turn of a conversation.",
		Resumed:            "The client took up the stream of an earlier request. Its events may be old, so they give counts and no times.",
		BodyTooLarge:       "The request was over its own size limit or the shared one, so it was streamed through and usage was not forced.",
		ForceRefused:       "The engine refused what the proxy had added, so the request was sent with less.",
		Signed:             "The client had signed the request, so it went on unchanged and usage was not forced.",
		UnforcedTrial:      "The request went on unchanged, to learn whether the server sends usage without being asked.",
		NoDescriptors:      "The proxy had no file descriptor left to reach the engine with. The engine is not at fault.",
		Continued:          "The prompt holds the answer to a turn that this proxy did not see, so the cache cannot be judged.",
		Shutdown:           "The proxy was stopped before the response ended.",

		DecodeTime: "The engine's decode time is not what the wire shows.",
		OwnRate:    "The engine's rate does not follow from its own token count and decode time.",
		PromptTime: "The engine's queue and prompt time is longer than the wait for the first token.",
		TotalTime:  "The engine's total time is longer than the whole exchange, or shorter than its tokens took to come.",
		TokenCount: "The token counts in the engine's timings differ from those in its usage.",
	}
}
