package measure

import (
	"slices"
	"strings"

	"github.com/tokwire/tokwire/sseparse"
)

// APIOf returns the API of a request, or "" if that is not measured. resumed is set for a GET that takes up
// the stream of a response which an earlier request began.
func APIOf(method, path, query string) (api sseparse.API, resumed bool) {
	if method == "POST" {
		return sseparse.APIOf(path), false
	}
	if method != "GET" || !strings.Contains(query, "stream=") {
		return "", false
	}
	withoutID := path[:max(strings.LastIndexByte(path, '/'), 0)]
	api = sseparse.APIOf(withoutID)
	canResume := api == sseparse.Responses || api == sseparse.Interactions
	if !canResume || !slices.Contains(strings.Split(strings.ToLower(query), "&"), "stream=true") {
		return "", false
	}
	return api, true
}
