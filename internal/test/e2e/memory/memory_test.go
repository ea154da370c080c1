//go:build linux

// Package memory_test measures tokwire's peak memory with every limit at its default and every budget full at once.
package memory_test

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tokwire/tokwire/internal/test/enginetest"
	"github.com/tokwire/tokwire/internal/test/script"
	"github.com/tokwire/tokwire/internal/test/servetest"
)

const (
	mib = 1 << 20
	// chartLimit and chartHeap are the Helm chart's memory limit and GOMEMLIMIT.
	chartLimit = 1536
	chartHeap  = "640MiB"
	rounds     = 3
)

// load is a number of clients that together ask for more than one budget has.
type load struct {
	name, path string
	clients    int
	request    int  // the size of each one's body, if it is large
	unread     bool // they do not read until the round ends
	// The engine sends start, waits for the round to end, and then sends end. With endless, it repeats start.
	start, end string
	endless    bool
	note       string // shows that the budget was full
}

func loads() []load {
	sse := func(items ...any) string { return script.Of(items...).String() }
	ending := sse(script.Fin, script.U(7, 100_000), script.Done)
	big := strings.Repeat("x", 15*mib)
	return []load{
		{name: "arrivals", clients: 60, start: strings.Repeat(sse(script.T("a")), 100_000), end: ending, note: "arrivals_merged"},
		{name: "backlogs", clients: 100, unread: true, start: sse(script.T(big[:8<<10])), end: ending, endless: true, note: "slow_client"},
		{name: "events", clients: 20, unread: true, start: `data: {"x":"` + big, end: "\"}\n\n" + ending, note: "event_too_large"},
		{name: "responses", path: "/v1/embeddings", clients: 60, start: `{"data":"` + big, end: `"}`, note: "event_too_large"},
		{name: "large bodies", clients: 16, request: 60 * mib, end: ending, note: "body_too_large"},
		{name: "other bodies", clients: 300, request: mib, end: ending, note: "body_too_large"},
	}
}

// round is one filling of all the budgets.
type round struct {
	filled sync.WaitGroup // of the engine's handlers, until each has sent its start or is held up
	over   chan struct{}
}

func (r *round) serve(w http.ResponseWriter, req *http.Request, l *load) {
	io.Copy(io.Discard, req.Body)
	w.Header().Set("Content-Type", "text/event-stream")
	if l.path != "" {
		w.Header().Set("Content-Type", "application/json")
	}
	done := sync.OnceFunc(r.filled.Done)
	heldUp := time.AfterFunc(time.Hour, done)
	defer heldUp.Stop()
	for more := l.start != ""; more; {
		if l.unread {
			heldUp.Reset(2 * time.Second)
		}
		io.WriteString(w, l.start)
		http.NewResponseController(w).Flush()
		select {
		case <-r.over:
			more = false
		default:
			more = l.endless
		}
	}
	done()
	<-r.over
	io.WriteString(w, l.end)
}

func (r *round) ask(b *testing.B, addr string, l *load, padding []byte) {
	ctx, cancel := context.WithTimeout(b.Context(), 5*time.Minute)
	defer cancel()
	const head, tail = `{"stream":true,"x":"`, `"}`
	body := io.MultiReader(strings.NewReader(head), bytes.NewReader(padding[:l.request]), strings.NewReader(tail))
	req, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+addr+cmp.Or(l.path, script.ChatPath), body)
	req.ContentLength = int64(len(head) + l.request + len(tail))
	req.Header.Set("X-Load", l.name)
	req.Close = true
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		b.Errorf("%s: %v", l.name, err)
		return
	}
	defer resp.Body.Close()
	if l.unread {
		<-r.over
	}
	if _, err := io.Copy(io.Discard, resp.Body); err != nil || resp.StatusCode != http.StatusOK {
		b.Errorf("%s: %s, %v", l.name, resp.Status, err)
	}
}

func BenchmarkEveryBudgetFull(b *testing.B) {
	binary := enginetest.Tokwire(b)
	for _, heap := range []string{chartHeap, "off"} {
		b.Run("GOMEMLIMIT="+heap, func(b *testing.B) {
			peak := 0
			for b.Loop() {
				peak = max(peak, peakMiB(b, binary, heap))
			}
			b.ReportMetric(float64(peak), "peak-MiB")
			b.ReportMetric(0, "ns/op")
			if peak >= chartLimit {
				b.Errorf("the peak of %d MiB is over the chart's limit of %d", peak, chartLimit)
			}
		})
	}
}

func peakMiB(b *testing.B, binary, heap string) int {
	all := loads()
	var current atomic.Pointer[round]
	engine := servetest.Listen(b, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if i := slices.IndexFunc(all, func(l load) bool { return l.name == req.Header.Get("X-Load") }); i >= 0 {
			current.Load().serve(w, req, &all[i])
		}
	}))
	// Nobody reads the records, so they fill their queue too.
	blocked, records, err := os.Pipe()
	servetest.Check(b, err)
	defer blocked.Close()
	defer records.Close()
	cmd := servetest.Command(binary, engine, "--engine", "vllm", "--arrivals")
	cmd.Env = append(os.Environ(), "GOMEMLIMIT="+heap)
	cmd.Stdout = records
	s := servetest.Serve(b, cmd)
	fillRecordQueue(b, s)

	padding := bytes.Repeat([]byte("x"), 60*mib)
	for range rounds {
		r := &round{over: make(chan struct{})}
		current.Store(r)
		var clients sync.WaitGroup
		for i := range all {
			r.filled.Add(all[i].clients)
			for range all[i].clients {
				clients.Go(func() { r.ask(b, s.Listen[0], &all[i], padding) })
			}
		}
		r.filled.Wait()
		close(r.over)
		clients.Wait()
	}

	_, metrics := s.Admin(b, "/metrics")
	for _, l := range all {
		if !regexp.MustCompile(`note="` + l.note + `".*} [1-9]`).MatchString(metrics) {
			b.Errorf("%s: no record has the note %s, so its budget was not full", l.name, l.note)
		}
	}
	return peakOf(b, cmd.Process.Pid)
}

// peakOf returns the most memory that a process has had, in MiB.
func peakOf(b *testing.B, pid int) int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	servetest.Check(b, err)
	kib, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))
	servetest.Check(b, err)
	return kib >> 10
}

// fillRecordQueue sends short requests until records are dropped.
func fillRecordQueue(b *testing.B, s *servetest.Server) {
	const batch, maxBatches = 5000, 40
	request := "POST /v1/embeddings HTTP/1.1\r\nHost: x\r\nX-Request-Id: " + strings.Repeat("x", 250) + "\r\nContent-Length: 2\r\n\r\n{}"
	for range maxBatches {
		conn, err := net.Dial("tcp", s.Listen[0])
		servetest.Check(b, err)
		conn.SetDeadline(time.Now().Add(time.Minute))
		go io.WriteString(conn, strings.Repeat(request, batch)+"GET / HTTP/1.0\r\n\r\n")
		io.Copy(io.Discard, conn)
		conn.Close()
		if _, metrics := s.Admin(b, "/metrics"); !strings.Contains(metrics, "tokwire_records_dropped_total 0\n") {
			return
		}
	}
	b.Fatal("the queue of records did not fill")
}
