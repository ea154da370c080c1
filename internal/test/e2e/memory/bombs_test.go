//go:build linux

package memory_test

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/net/http2"

	"github.com/tokwire/tokwire/internal/test/enginetest"
	"github.com/tokwire/tokwire/internal/test/script"
	"github.com/tokwire/tokwire/internal/test/servetest"
)

// bombLimit is the most that reading on the side may take, in MiB: the budget for events, as much again of garbage
// that the collector allows, the buffers that have just been outgrown, and the process itself.
const bombLimit = 512

// bomb returns what a compressor makes of 256 MiB of one letter.
func bomb[W io.WriteCloser](newWriter func(io.Writer) W) string {
	var out bytes.Buffer
	w := newWriter(&out)
	piece := bytes.Repeat([]byte("a"), mib)
	for range 256 {
		w.Write(piece)
	}
	w.Close()
	return out.String()
}

// BenchmarkBombs has 16 clients at once send what no limit on reading has room for. The engine must get every byte.
func BenchmarkBombs(b *testing.B) {
	const (
		clients = 16
		post    = "POST " + script.ResponsesPath + " HTTP/1.1\r\nHost: localhost\r\nContent-Encoding: %s\r\nX-Size: %d\r\nContent-Length: %[2]d\r\n\r\n"
		upgrade = "GET " + script.ResponsesPath + " HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: %s\r\nX-Size: %d\r\n\r\n"
	)
	deflated := bomb(func(w io.Writer) *flate.Writer { f, _ := flate.NewWriter(w, flate.BestSpeed); return f })
	fragment := script.SocketFrame(script.Continuation, strings.Repeat("a", mib), true)
	binary := enginetest.Tokwire(b)
	for _, c := range []struct{ name, head, kind, body, shows string }{
		{"gzip", post, "gzip", bomb(gzip.NewWriter), `note="body_unread"`},
		{"zstd", post, "zstd", bomb(func(w io.Writer) *zstd.Encoder { z, _ := zstd.NewWriter(w); return z }), `note="body_unread"`},
		{"deflate", upgrade, "websocket", script.SocketFrame(script.Final|script.Deflated|script.TextFrame, deflated, true), `reason="upgrade"`},
		{"endless message", upgrade, "websocket", script.SocketFrame(script.TextFrame, "", true) + strings.Repeat(fragment, 100), `reason="upgrade"`},
	} {
		b.Run(c.name, func(b *testing.B) {
			cmd := servetest.Command(binary, servetest.Listen(b, http.HandlerFunc(swallow)), "--engine", "generic")
			s := servetest.Serve(b, cmd)
			for b.Loop() {
				var sending sync.WaitGroup
				for range clients {
					sending.Go(func() { sendBomb(b, s.Listen[0], fmt.Sprintf(c.head, c.kind, len(c.body)), c.body) })
				}
				sending.Wait()
				servetest.Eventually(b, "the limit to be met", func() bool {
					_, metrics := s.Admin(b, "/metrics")
					return strings.Contains(metrics, c.shows)
				})
			}
			checkPeak(b, cmd.Process.Pid)
		})
	}
}

// swallow reads as many bytes as a request announces, in its body or after an upgrade, and then says so.
func swallow(w http.ResponseWriter, r *http.Request) {
	var size int64
	fmt.Sscan(r.Header.Get("X-Size"), &size) //nolint:errcheck // a size of 0 fails the client
	var from io.Reader = r.Body
	var to io.Writer = w
	if r.Header.Get("Upgrade") != "" {
		conn, buffered, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		io.WriteString(conn, "HTTP/1.1 101 X\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Extensions: permessage-deflate\r\n\r\n")
		from, to = buffered, conn
	}
	if _, err := io.CopyN(io.Discard, from, size); err == nil {
		io.WriteString(to, script.SocketFrame(script.Final|script.PingFrame, "got all\n", false))
	}
}

func sendBomb(b *testing.B, addr, head, body string) {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		b.Error(err)
		return
	}
	defer conn.Close()
	conn.SetDeadline(time.Now().Add(2 * time.Minute))
	io.Copy(conn, io.MultiReader(strings.NewReader(head), strings.NewReader(body)))
	for lines := bufio.NewScanner(conn); lines.Scan(); {
		if strings.HasSuffix(lines.Text(), "got all") {
			return
		}
	}
	b.Error("the engine did not get every byte")
}

// BenchmarkFloodOfStreams has 16 connections of HTTP/2 each open 5,000 streams, and send no body on any.
func BenchmarkFloodOfStreams(b *testing.B) {
	const connections, streams, allowed = 16, 5000, 256
	cmd := servetest.Command(enginetest.Tokwire(b), servetest.Listen(b, http.NotFoundHandler()), "--engine", "generic")
	s := servetest.Serve(b, cmd)
	// In HPACK: POST, http, the authority a, and a path.
	head := []byte("\x83\x86\x01\x01a\x04\x0d/v1/responses")
	for b.Loop() {
		for range connections {
			conn, err := net.Dial("tcp", s.Listen[0])
			servetest.Check(b, err)
			defer conn.Close()
			conn.SetDeadline(time.Now().Add(time.Minute))
			io.WriteString(conn, http2.ClientPreface)
			framer := http2.NewFramer(conn, conn)
			servetest.Check(b, framer.WriteSettings())
			for i := range uint32(streams) {
				servetest.Check(b, framer.WriteHeaders(http2.HeadersFrameParam{StreamID: 2*i + 1, BlockFragment: head, EndHeaders: true}))
			}
			for refused := 0; refused < streams-allowed; {
				frame, err := framer.ReadFrame()
				servetest.Check(b, err)
				if frame.Header().Type == http2.FrameRSTStream {
					refused++
				}
			}
		}
	}
	checkPeak(b, cmd.Process.Pid)
}

func checkPeak(b *testing.B, pid int) {
	peak := peakOf(b, pid)
	b.ReportMetric(float64(peak), "peak-MiB")
	if peak > bombLimit {
		b.Errorf("the peak of %d MiB is over %d", peak, bombLimit)
	}
}
