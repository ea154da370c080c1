package servetest

import (
	"compress/gzip"
	"encoding/base64"
	"io"
	"strings"
	"testing"
)

// Unpacked returns a saved page, followed by the data that it holds compressed, so that both can be searched.
// The compressed form is left out, since runs of its base64 look like hashes and can agree by chance.
func Unpacked(t testing.TB, page string) string {
	t.Helper()
	_, packed, _ := strings.Cut(page, `type="application/gzip">`)
	packed, _, _ = strings.Cut(packed, "<")
	unpacker, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(packed)))
	Check(t, err)
	data, err := io.ReadAll(unpacker)
	Check(t, err)
	return strings.Replace(page, packed, "", 1) + string(data)
}
