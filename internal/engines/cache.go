package engines

import "strings"

// hostedLeastCached is the lowest threshold for caching that the large hosted APIs document. Some models need more.
const hostedLeastCached = 1024

// LeastCached returns the shortest prompt, in tokens, that an upstream caches at all. host is in lower case.
func LeastCached(p *Profile, host string) int {
	if p == OpenAI {
		return hostedLeastCached
	}
	for _, domain := range [...]string{".anthropic.com", ".googleapis.com", ".amazonaws.com", ".azure.com"} {
		// An engine on a rented machine has such a name too.
		if p == Generic && strings.HasSuffix(host, domain) {
			return hostedLeastCached
		}
	}
	return 0
}
