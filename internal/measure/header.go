package measure

import (
	"strings"

	"github.com/tokwire/tokwire/internal/engines"
)

// Header gives the first value of a header by its name in lower case, or nil if there is none.
type Header = engines.Header

// HeaderMap makes a Header of net/http's. Its names may be in any case, as a caller can set them so.
type HeaderMap map[string][]string

// Get implements Header.
func (h HeaderMap) Get(name string) []byte {
	for key, values := range h {
		if len(key) == len(name) && len(values) > 0 && strings.EqualFold(key, name) {
			return append([]byte{}, values[0]...) // not nil, even if it is empty
		}
	}
	return nil
}
