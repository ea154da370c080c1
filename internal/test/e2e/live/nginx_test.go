package live_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tokwire/tokwire/internal/test/enginetest"
	"github.com/tokwire/tokwire/internal/test/servetest"
)

// timedCall is a response as its client saw it.
type timedCall struct {
	text  string // the headers and the body
	first time.Duration
	reads int
}

func timeCall(t *testing.T, addr, body string) (call timedCall) {
	t.Helper()
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: patience}
	began := time.Now()
	resp, err := client.Post("http://"+addr+chatPath, "application/json", strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	resp.Header.Del("Date")
	call.text = fmt.Sprintln(resp.Status, resp.Header)
	buffer := make([]byte, 1<<16)
	for {
		n, err := resp.Body.Read(buffer)
		if call.reads == 0 {
			call.first = time.Since(began)
		}
		call.reads++
		call.text += string(buffer[:n])
		if err == io.EOF {
			return call
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

// invisibleBehindNginx compares a default nginx in front of the proxy with one in front of the engine.
// A buffer would hold back the first 16 events or so, and give the whole stream in four reads.
func invisibleBehindNginx(t *testing.T, g *rig) {
	alone := enginetest.Nginx(t, g.engine.Addr)
	withProxy := enginetest.Nginx(t, g.url)
	body := chat("Hello", 48)
	g.direct(t, chatPath, body) // it fills the prompt cache
	servetest.ThreeTries(t, func() []string {
		var laterMs, shareOfReads []float64
		for range howMany(3, 31) {
			want := timeCall(t, alone, body)
			got := timeCall(t, withProxy, body)
			g.next(t)
			if withoutVarying(got.text) != withoutVarying(want.text) {
				t.Fatalf("through nginx and the proxy:\n%s\nthrough nginx alone:\n%s", got.text, want.text)
			}
			laterMs = append(laterMs, (got.first-want.first).Seconds()*1000)
			shareOfReads = append(shareOfReads, float64(got.reads)/float64(want.reads))
		}
		mistimed := checkMedian(t, "the first event is later by, in ms", laterMs, -1000, 10)
		return append(mistimed, checkMedian(t, "reads, over those with nginx alone", shareOfReads, 0.75, 100)...)
	})
}
