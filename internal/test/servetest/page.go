package servetest

import (
	"compress/gzip"
	"encoding/base64"
	"io"
	"strings"
	"testing"
)

// Unpacked returns a saved page together with the data that it holds compressed, so that both can be searched.
func Unpacked(t testing.TB, page string) string {
	t.Helper()
	_, packed, _ := strings.Cut(page, `type="application/gzip">`)
	packed, _, _ = strings.Cut(packed, "<")
	unpacker, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(packed)))
	Check(t, err)
	data, err := io.ReadAll(unpacker)
	Check(t, err)
	return page + string(data)
}
