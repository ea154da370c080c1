package conversation

import (
	"slices"
	"time"
)

// maxUnmarkedBytes is how much JSON may follow the last marker in the messages, for that to count as their end.
const maxUnmarkedBytes = 128

// asks is what a request asks of the cache, beside its prompt.
type asks struct {
	// It has a marker anywhere; one in the messages; one at their end.
	marks, marksMessages, marksEnd bool
	onlyMarked                     bool          // it has turned off the caching that needs no marker
	allowsCut                      bool          // it lets the server cut the history
	lifetime                       time.Duration // 0 unless it states one
	settings                       []setting
}

// setting is a member of a request that some cache depends on.
type setting struct {
	name  string
	value hash
}

// setting returns 0 for one that the request does not have.
func (a *asks) setting(name string) hash {
	for _, s := range a.settings {
		if s.name == name {
			return s.value
		}
	}
	return 0
}

// markEnd notes a marker in the messages, so many bytes before their end.
func (a *asks) markEnd(unmarkedBytes int) {
	a.marks = true
	a.marksMessages = true
	a.marksEnd = a.marksEnd || unmarkedBytes <= maxUnmarkedBytes
}

// markers is what has been read of a request's cache markers.
type markers struct {
	lastEnd  int           // where the last marked block ends in the body, or 0
	lifetime time.Duration // the last marker's
}

// readMarker reads the value of a marker, and reports whether it is one, and not null.
func (h *hasher) readMarker() bool {
	if h.peek() != '{' {
		h.raw()
		return false
	}
	h.markers.lifetime = 0
	for h.enter(); h.more(); {
		name := h.text()
		value := h.text()
		if string(name) == "ttl" {
			h.markers.lifetime = lifetimeOf(value)
		}
	}
	return true
}

// lifetimeOf reads a time such as 5m or 24h. It returns 0 for anything else, such as OpenAI's in_memory.
func lifetimeOf(text []byte) time.Duration {
	lifetime, _ := time.ParseDuration(string(text[:min(len(text), edgeBytes)]))
	return lifetime
}

// readOption reads a member of the request that is no part of the prompt.
func (r *promptReader) readOption(name []byte) {
	a := &r.prompt.asks
	switch string(name) {
	case "cache_control": // here it stands for a marker on the last block
		if r.readMarker() {
			a.markEnd(0)
		}
	case "prompt_cache_retention", "ttl":
		a.lifetime = lifetimeOf(r.text())
	case "mode":
		a.onlyMarked = string(r.text()) == "explicit"
	case "cache_prompt": // llama-server
		a.onlyMarked = string(r.raw()) == "false"
	case "truncation":
		a.allowsCut = string(r.text()) == "auto"
	case "truncate_prompt_tokens": // vLLM
		a.allowsCut = string(r.raw()) != "null"
	case "prompt_cache_options", "options": // OpenAI's hold ttl and mode, and Ollama's num_ctx
		r.readOptions()
	default:
		r.readSetting(name)
	}
}

func (r *promptReader) readOptions() {
	if r.peek() != '{' {
		r.raw()
		return
	}
	for r.enter(); r.more(); {
		r.readOption(r.text())
	}
}

func (r *promptReader) readSetting(name []byte) {
	value := r.raw()
	i := slices.IndexFunc(r.settings, func(known string) bool { return known == string(name) })
	a := &r.prompt.asks
	if i >= 0 && string(value) != "null" && a.setting(r.settings[i]) == 0 && len(value) > 0 {
		a.settings = append(a.settings, setting{r.settings[i], r.bytes(value)})
	}
}
