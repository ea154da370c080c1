package measure

import (
	"bytes"
	"slices"
	"strings"
	"sync"

	"github.com/tokwire/tokwire/sseparse"
)

// maxMisses is how many different misses are told of. Traffic chooses their words, so they need a bound.
const maxMisses = 16

// MissObserver is an Observer that also hears why traffic that looks like inference is not measured.
// It hears each sentence once.
type MissObserver interface {
	Missed(sentence string)
}

// misses are the sentences that have been told.
type misses struct {
	mu   sync.Mutex
	told []string
}

func (m *misses) isNew(sentence string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.told) == maxMisses || slices.Contains(m.told, sentence) {
		return false
	}
	m.told = append(m.told, sentence)
	return true
}

// Missed says once why traffic to an upstream is not measured, though it looks like inference.
func (c *Core) Missed(upstream, why string) {
	sentence := "on " + upstream + ", " + why
	if !c.misses.isNew(sentence) {
		return
	}
	if c.cfg.Missed != nil {
		c.cfg.Missed("not measured: " + sentence)
	}
	c.notify(func(o Observer) {
		if listener, ok := o.(MissObserver); ok {
			listener.Missed(sentence)
		}
	})
}

// Missed is the Core's.
func (u *Upstream) Missed(why string) { u.core.Missed(u.name, why) }

// InferenceRoute returns how the path of a POST or an upgrade ends, if the request looks like inference.
// Otherwise it returns "". The rest of a path may hold a secret, so it is never given. body may be empty.
func InferenceRoute(path string, body []byte) string {
	path = strings.TrimRight(path, "/")
	for _, route := range [...]string{
		"/realtime", "BidiGenerateContent", "/invoke-with-bidirectional-stream", "/audio/speech", "/images/generations",
		"/images/edits", ":predict", ":rawPredict", ":streamRawPredict", "/infer", "/invocations", "/classify", "/pooling",
	} {
		if strings.HasSuffix(path, route) {
			return route
		}
	}
	last := path[max(strings.LastIndexAny(path, "/:"), 0):]
	const longestWord = 32
	isWord := len(last) <= longestWord && !strings.ContainsAny(last, "0123456789%")
	if !isWord || runsNoModel(last) || !holdsModelAndPrompt(body) {
		return ""
	}
	return last
}

// runsNoModel knows the routes that take a prompt only to count, render or store it.
func runsNoModel(route string) bool {
	route = strings.ToLower(route)
	return slices.ContainsFunc([]string{"token", "template", "render", "cache", "moderation"}, func(word string) bool {
		return strings.Contains(route, word)
	})
}

func holdsModelAndPrompt(body []byte) bool {
	var hasModel, hasPrompt bool
	sseparse.Members(bytes.TrimSpace(body), func(m sseparse.Member) {
		switch string(m.Name) {
		case "model":
			hasModel = true
		case "messages", "message", "prompt", "input", "inputs", "contents", "texts":
			hasPrompt = true
		}
	})
	return hasModel && hasPrompt
}
