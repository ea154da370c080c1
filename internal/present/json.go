package present

import (
	"encoding/json"
	"fmt"
	"io"
	"unicode"
	"unicode/utf8"
)

// WriteJSON writes an answer as one JSON object.
func WriteJSON(w io.Writer, answer any) error {
	data, err := json.MarshalIndent(answer, "", "  ")
	if err != nil {
		return err
	}
	// encoding/json escapes only ASCII's control characters, and terminals obey others too.
	var out []byte
	for _, c := range string(data) + "\n" {
		if c > '~' && c <= 0xffff && !unicode.IsGraphic(c) {
			out = fmt.Appendf(out, `\u%04x`, c)
		} else {
			out = utf8.AppendRune(out, c)
		}
	}
	_, err = w.Write(out)
	return err
}
