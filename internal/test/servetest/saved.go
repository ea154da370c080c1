package servetest

import (
	"compress/gzip"
	"encoding/base64"
	"io"
	"strings"
	"testing"
)

// SavedData returns the JSON that an HTML report holds, compressed, for its scripts.
func SavedData(t testing.TB, html string) string {
	t.Helper()
	_, packed, _ := strings.Cut(html, `type="application/gzip">`)
	packed, _, _ = strings.Cut(packed, "<")
	unpacker, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(packed)))
	Check(t, err)
	data, err := io.ReadAll(unpacker)
	Check(t, err)
	return string(data)
}
