package explain

import (
	"fmt"
	"strings"

	"github.com/tokwire/tokwire/accounting"
)

// ReusableTokens returns how many of a request's prompt tokens could have been cached. A prompt that has shrunk, as
// in a sliding window, can reuse no more than it has.
func ReusableTokens(r *accounting.Record) (tokens int, known bool) {
	if r.ReusableTokens == nil || r.PromptTokens == nil {
		return 0, false
	}
	return min(*r.ReusableTokens, *r.PromptTokens), true
}

// MissedTokens returns how many of those the engine had to read again. It is 0 unless the record has a cache miss.
func MissedTokens(r *accounting.Record) int {
	reusable, known := ReusableTokens(r)
	if r.CacheMiss == "" || !known {
		return 0
	}
	if r.CachedTokens == nil {
		return reusable // vLLM leaves out a count of 0
	}
	return max(reusable-*r.CachedTokens, 0)
}

// MissCauses lists the values of a record's cache_miss.
func MissCauses() [6]string {
	return [...]string{
		accounting.MissChanged, accounting.MissMoved, accounting.MissNotRequested,
		accounting.MissExpired, accounting.MissCut, accounting.MissNotReused,
	}
}

// CacheMiss says in a sentence how many tokens a request missed, and why. It is empty if the record has no miss.
func CacheMiss(r *accounting.Record) string {
	reason := MissReason(r.CacheMiss, r.Changed)
	if reason == "" {
		return ""
	}
	bound := ""
	if r.CacheMiss == accounting.MissCut && r.CachedTokens == nil {
		bound = "up to " // a cut is seen without a count
	}
	return fmt.Sprintf("The cache missed %s%d tokens, because %s.", bound, MissedTokens(r), reason)
}

// MissReason gives a cause as a clause that can follow "because", or "" for an unknown cause. changed is the record's.
func MissReason(cause, changed string) string {
	switch cause {
	case accounting.MissChanged:
		return fmt.Sprintf("%q changed since the turn before", changed)
	case accounting.MissMoved:
		return "the turn before went to another upstream, or to another cache behind this one"
	case accounting.MissNotRequested:
		return "the API caches only on request, and the client did not ask"
	case accounting.MissExpired:
		return "the client was idle for longer than a prefix is kept"
	case accounting.MissCut:
		return "the history had outgrown the context, and the engine cut its start"
	case accounting.MissNotReused:
		return "the engine that answered lacked the prefix, though that had not changed since the turn before"
	}
	return ""
}

// MissRemedy says what to do about a cause, whoever owns the cache. changed is the record's, with or without its index.
func MissRemedy(cause, changed string) string {
	switch cause {
	case accounting.MissChanged:
		return changeRemedy(changed)
	case accounting.MissMoved:
		return "Route all turns of a conversation to one engine."
	case accounting.MissNotRequested:
		return "Put the API's cache marker, such as cache_control, on the last message of every request."
	case accounting.MissExpired:
		return "Have the prefix kept for longer. If the misses cost much, tokwire why names the setting."
	case accounting.MissCut:
		return "Give the model a longer context, or have the client trim the history seldom and in large steps."
	case accounting.MissNotReused:
		return "The remedy depends on who runs the cache. If the misses cost much, tokwire why names it."
	}
	return ""
}

func changeRemedy(changed string) string {
	part, _, _ := strings.Cut(changed, "[")
	switch part {
	case "model":
		return "Each model has its own cache, so keep a conversation on one."
	case "tools":
		return "Send the same tools in the same order every time."
	case "system":
		return "Keep the system prompt fixed, and put what varies, such as the time, in the last message."
	case "settings":
		return "Keep the settings beside the prompt, such as thinking, tool_choice and cache_salt, the same in every turn."
	case "messages":
		return "Only append to the history, and if it must be trimmed, do so seldom and in large steps."
	}
	return ""
}
