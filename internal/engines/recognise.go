package engines

import (
	"bytes"
	"slices"
	"strings"

	"github.com/tokwire/tokwire/sseparse"
)

// Signs are the ways in which an engine shows itself. Any one of them is enough.
type Signs struct {
	// Hosts are the names of a hosted API.
	Hosts []string
	// Headers are headers of its responses.
	Headers []HeaderSign
	// Owner is its owned_by in the list of models.
	Owner string
	// Listed recognises an entry in that list by more than its owner.
	Listed func(m *ListedModel) bool
	// VersionRoute is a GET that only this engine answers with a version. It must cause no work on any
	// server: /health will not do, since LiteLLM, SGLang and TGI answer it by generating a token.
	VersionRoute string
	// SettingsRoutes are the pages that have its Settings, under the same rule. The first that exists is read.
	SettingsRoutes []string
	// APIs are its native routes. Others imitate those, so they name only an engine that was unknown.
	APIs []sseparse.API
	// Event recognises one of the first events of chat or completions. current is the profile in use so far.
	Event func(current *Profile, e *sseparse.Event) bool
	// FinishEvent recognises the event that ends a choice, if nothing else has named the engine by then.
	FinishEvent func(e *sseparse.Event) bool
}

// HeaderSign is a response header, with its name in lower case. An empty value stands for any.
type HeaderSign struct {
	Name, Value string
	// Everywhere is set if the header is on every route, and says more than the list of models does.
	Everywhere bool
}

// ListedModel is an entry of GET /v1/models.
type ListedModel struct {
	ID      string         `json:"id"`
	OwnedBy string         `json:"owned_by"`
	Status  any            `json:"status"`
	Meta    map[string]any `json:"meta"`
}

// Header gives the value of a response's header by its name in lower case, or nil.
type Header interface {
	Get(name string) []byte
}

// find returns the first profile whose signs match, or nil.
func find(match func(*Signs) bool) *Profile {
	for _, p := range profiles {
		if match(&p.Signs) {
			return p
		}
	}
	return nil
}

// ByHost recognises a hosted API by its host name. Like the other By functions, it returns nil if nothing matches.
func ByHost(host string) *Profile {
	host = strings.ToLower(strings.TrimSuffix(host, "."))
	return find(func(s *Signs) bool { return slices.Contains(s.Hosts, host) })
}

// ByAPI recognises an engine by one of its native routes.
func ByAPI(api sseparse.API) *Profile {
	return find(func(s *Signs) bool { return slices.Contains(s.APIs, api) })
}

// ByHeader recognises an engine by the headers of a response to a measured request.
func ByHeader(h Header) *Profile {
	return find(func(s *Signs) bool {
		return slices.ContainsFunc(s.Headers, func(sign HeaderSign) bool { return sign.in(h) })
	})
}

// ByEvent recognises an engine by an event of chat or completions.
func ByEvent(current *Profile, e *sseparse.Event) *Profile {
	// Nearly every response is the same engine's as the last, and some signs search the whole event.
	if current.Signs.Event != nil && current.Signs.Event(current, e) {
		return current
	}
	return find(func(s *Signs) bool { return s.Event != nil && s.Event(current, e) })
}

// ByFinishEvent recognises an engine by an event that ends a choice of chat or completions.
func ByFinishEvent(e *sseparse.Event) *Profile {
	return find(func(s *Signs) bool { return s.FinishEvent != nil && s.FinishEvent(e) })
}

func (sign HeaderSign) in(h Header) bool {
	value := h.Get(sign.Name)
	if sign.Value == "" {
		return value != nil
	}
	return string(value) == sign.Value
}

// Probed is what an upstream says of itself.
type Probed struct {
	Engine   *Profile            // for all of its models, or nil
	Models   map[string]*Profile // by model, where a router lists several engines
	Settings Settings
}

// ByModelList recognises engines by the response to GET /v1/models.
func ByModelList(h Header, models []ListedModel) Probed {
	server := find(func(s *Signs) bool {
		return slices.ContainsFunc(s.Headers, func(sign HeaderSign) bool { return sign.Everywhere && sign.in(h) })
	})
	if server != nil {
		return Probed{Engine: server}
	}
	probed := Probed{Models: map[string]*Profile{}}
	for i := range models {
		engine := byListedModel(&models[i])
		if engine != nil {
			probed.Models[models[i].ID] = engine
		}
		if i == 0 {
			probed.Engine = engine
		} else if engine != probed.Engine {
			probed.Engine = nil
		}
	}
	return probed
}

func byListedModel(m *ListedModel) *Profile {
	if m.OwnedBy != "" {
		return find(func(s *Signs) bool { return s.Owner == m.OwnedBy })
	}
	return find(func(s *Signs) bool { return s.Listed != nil && s.Listed(m) })
}

// ByVersionRoute recognises an engine by a route of its own. hasVersion asks the upstream for one.
func ByVersionRoute(hasVersion func(route string) bool) *Profile {
	return find(func(s *Signs) bool { return s.VersionRoute != "" && hasVersion(s.VersionRoute) })
}

// member returns the JSON of an event's last top-level member with this name, or nil.
func member(e *sseparse.Event, name string) []byte {
	for _, m := range slices.Backward(e.Members) {
		if string(m.Name) == name {
			return e.Raw[m.Value:m.End]
		}
	}
	return nil
}

// hasKey reports whether an event has a key, given as `"name":`, at any depth. A quote inside a string is
// escaped, so generated text cannot pass for one.
func hasKey(e *sseparse.Event, key string) bool { return bytes.Contains(e.Raw, []byte(key)) }
