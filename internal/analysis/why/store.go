package why

import "strings"

// blockSize is how many values of a kind are allocated at once.
const blockSize = 2048

// store keeps requests in large blocks. Allocated one by one, they would lie among the garbage of parsing, and keep
// its pages from being used again.
type store struct {
	requests []request
	stalls   []stretch
	ids      strings.Builder
}

// keep returns a copy of r that shares no memory with it.
func (s *store) keep(r request) *request {
	if len(s.stalls)+len(r.stalls) > cap(s.stalls) {
		s.stalls = make([]stretch, 0, max(blockSize, len(r.stalls)))
	}
	first := len(s.stalls)
	s.stalls = append(s.stalls, r.stalls...)
	r.stalls = s.stalls[first:len(s.stalls):len(s.stalls)]

	if s.ids.Len()+len(r.ids) > s.ids.Cap() {
		s.ids.Reset()
		s.ids.Grow(max(16*blockSize, len(r.ids)))
	}
	first = s.ids.Len()
	s.ids.WriteString(r.ids)
	r.ids = s.ids.String()[first:]

	if len(s.requests) == cap(s.requests) {
		s.requests = make([]request, 0, blockSize)
	}
	s.requests = append(s.requests, r)
	return &s.requests[len(s.requests)-1]
}
