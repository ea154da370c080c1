package measure

import (
	"bytes"
	"regexp"
	"strings"
)

// backendHeaders are those in which LiteLLM and SMG name the engine that answered. The first that a response has counts.
var backendHeaders = [...]string{"x-litellm-model-api-base", "x-litellm-model-id", "x-smg-routed-worker-id"}

const maxBackendBytes = 200

// backendForm has a scheme, the address and SMG's @rank. It matches around any credentials, query and fragment.
var backendForm = regexp.MustCompile(`^([a-z][a-z0-9+]*://)?(?:[^?#]*?@)??([^?#@]*(?:@\d+)?)(?:[?#][^@]*)?$`)

// backendOf is empty if the response names no engine.
func (c *Core) backendOf(h Header) string {
	if c.cfg.BackendHeader != "" {
		return cleanBackend(h.Get(c.cfg.BackendHeader))
	}
	for _, name := range backendHeaders {
		if backend := cleanBackend(h.Get(name)); backend != "" {
			return backend
		}
	}
	return ""
}

// cleanBackend is empty for a value in which it cannot tell the credentials from the query.
func cleanBackend(value []byte) string {
	if len(value) == 0 {
		return ""
	}
	// nginx lists all the engines that it tried, and the last one answered.
	if i := bytes.LastIndex(value, []byte(", ")); i >= 0 && !bytes.ContainsAny(value, "?#") {
		value = value[i+2:]
	}
	parts := backendForm.FindSubmatch(value)
	if parts == nil {
		return ""
	}
	backend := string(parts[1]) + string(parts[2])
	return strings.ToValidUTF8(backend[:min(len(backend), maxBackendBytes)], "")
}

// onThisMachine matches a socket's path, and a host:port on loopback.
var onThisMachine = regexp.MustCompile(`^[^:]+$|/|^(?i:localhost|127(\.\d+){3}|0\.0\.0\.0|\[::1?\]):\d+$`)
