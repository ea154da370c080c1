package engines

import (
	"fmt"
	"slices"
)

// Settings is what an engine's own page says of it. The zero value says nothing.
// It names only the members that are needed, since SGLang's page also has its API key.
type Settings struct {
	Version      Release `json:"version"`
	RustFrontend string  `json:"rust_frontend_version"`                 // vLLM's
	ModelPath    string  `json:"model_path"`                            // SGLang's
	UsageToAll   *bool   `json:"stream_response_default_include_usage"` // SGLang's
}

// Release is a version's major, minor and patch numbers. It is zero if the version has none.
type Release [3]int

// UnmarshalText ignores what follows the numbers, as in 0.11.1rc2.
func (r *Release) UnmarshalText(text []byte) error {
	if _, err := fmt.Sscanf(string(text), "%d.%d.%d", &r[0], &r[1], &r[2]); err != nil {
		*r = Release{}
	}
	return nil
}

func (r Release) before(other Release) bool { return slices.Compare(r[:], other[:]) < 0 }

// WithSettings adds what the engine's own page says. get asks the upstream for a page, and reports whether it has it.
// locked says that the list of models needed a key.
func (p Probed) WithSettings(locked bool, get func(route string, into *Settings) bool) Probed {
	var routes []string
	switch {
	case p.Engine != nil:
		routes = p.Engine.Signs.SettingsRoutes
	case locked:
		routes = VLLM.Signs.SettingsRoutes // vLLM asks for its key only under /v1
	}
	for _, route := range routes {
		if get(route, &p.Settings) {
			break
		}
	}
	if p.Settings.RustFrontend != "" {
		p.Engine = vllmRust
	}
	return p
}
