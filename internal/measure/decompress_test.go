package measure

import (
	"bytes"
	"compress/gzip"
	"io"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	. "github.com/tokwire/tokwire/internal/test/script" //nolint:revive // it is a notation
	"github.com/tokwire/tokwire/sseparse"
)

func compressed(coding, text string) []byte {
	var out bytes.Buffer
	var w io.WriteCloser = gzip.NewWriter(&out)
	if coding == "zstd" {
		w, _ = zstd.NewWriter(&out)
	}
	io.WriteString(w, text)
	w.Close()
	return out.Bytes()
}

func TestCompressedRequestsAreReadOnTheSide(t *testing.T) {
	first, second := TwoTurns("hi")
	padded := func(size int) string { return With(second, `"user":"ann","metadata":"`+strings.Repeat("a", size)+`"`) }
	const read, unread = "-body_unread model=m request_model=m tags.user=ann turn=2", "+body_unread request_model= turn="
	for _, coding := range []string{"gzip", "zstd"} {
		for name, c := range map[string]struct {
			cfg  Config
			body []byte
			want string
		}{
			"small":           {body: compressed(coding, padded(0)), want: read},
			"at the limit":    {Config{MaxBody: len(padded(1 << 20))}, compressed(coding, padded(1<<20)), read},
			"a byte over it":  {Config{MaxBody: len(padded(1<<20)) - 1}, compressed(coding, padded(1<<20)), unread},
			"over the budget": {Config{MaxEvents: 256 << 10}, compressed(coding, padded(1<<20)), unread},
			"a bomb":          {Config{MaxBody: 4 << 20}, bytes.Repeat(compressed(coding, padded(16<<20)), map[string]int{"gzip": 1, "zstd": 4096}[coding]), unread},
			"cut short":       {body: compressed(coding, padded(0))[:40], want: unread},
		} {
			c.cfg.Tags = map[string]string{"user": "body:user"}
			b := newBench(t, c.cfg)
			b.chat(first, func(string) reply { return reply{body: Base()} })
			var s Session
			s.Open(b.upstream, &Request{Began: b.now, API: sseparse.Chat, Header: headerOf("Content-Encoding: " + coding), Body: c.body})
			same(t, "what is sent", bytes.Equal(bytes.Join(s.Body(nil, c.body), nil), c.body), true)
			s.Close(b.now, Ending{})
			if err := Match(b.record, "+body_compressed forced=off "+c.want, Slack{}); err != nil {
				t.Errorf("%s, %s: %v", coding, name, err)
			}
		}
	}
}
