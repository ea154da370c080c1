package history

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/test/servetest"
)

// memoryBucket counts what is asked of it.
type memoryBucket struct {
	sync.Mutex
	objects    map[string][]byte
	isDown     bool
	puts, gets int
}

func (*memoryBucket) Name() string { return "s3://memory" }

func (b *memoryBucket) List(_ context.Context, each func(string, int64)) error {
	b.Lock()
	defer b.Unlock()
	for _, name := range slices.Sorted(maps.Keys(b.objects)) {
		each(name, int64(len(b.objects[name])))
	}
	return nil
}

func (b *memoryBucket) Get(_ context.Context, name string) (io.ReadCloser, error) {
	b.Lock()
	defer b.Unlock()
	b.gets++
	return io.NopCloser(bytes.NewReader(b.objects[name])), nil
}

func (b *memoryBucket) Put(_ context.Context, name string, data []byte) error {
	b.Lock()
	defer b.Unlock()
	if b.isDown {
		return errors.New("down")
	}
	b.puts++
	b.objects[name] = data
	return nil
}

func countRecords(t *testing.T, in *Input) int {
	t.Helper()
	must(t, in.Scan(Period{}, func(Entry) error { return nil }))
	return in.Records
}

func TestUploadCatchesUpAndSendsEachPieceOnce(t *testing.T) {
	bucket := &memoryBucket{objects: map[string][]byte{}, isDown: true}
	dir := t.TempDir()
	run := func(from, to int) error {
		g := startRig(t, WriterOptions{Dir: dir})
		upload := g.Upload(bucket, func(error) {})
		g.write(from, to).stop()
		return upload.Close(t.Context())
	}
	if run(0, 10_000) == nil {
		t.Error("a stop said nothing of the store being down")
	}
	bucket.isDown = false
	must(t, run(10_000, 15_000))
	must(t, run(15_000, 20_000))
	if n := countRecords(t, NewInput([]Source{openBucket(bucket)}, Options{})); n != 20_000 || bucket.puts != len(bucket.objects) {
		t.Errorf("%d records in %d objects, after %d uploads", n, len(bucket.objects), bucket.puts)
	}

	bucket.gets = 0
	in := NewInput([]Source{openBucket(bucket)}, Options{})
	covered, err := in.Extent()
	must(t, err)
	in.Narrow(Period{Since: covered.Until.Add(-time.Minute)})
	countRecords(t, in)
	if bucket.gets > 2 || len(bucket.objects) < 6 || in.Records+in.Unread != 20_000 {
		t.Errorf("the last minute took %d of %d pieces, with %d records and %d unread", bucket.gets, len(bucket.objects), in.Records, in.Unread)
	}
}

func TestNameInBucket(t *testing.T) {
	dir := t.TempDir()
	g := startRig(t, WriterOptions{Dir: dir, Proxy: "8410"})
	g.Write([]byte(`{"v":1,"time":"2026-03-01T10:00:00.5Z","instance":"pod_7/a","duration_ms":2000}` + "\n"))
	g.stop()
	pieces, err := g.Archive().Pieces()
	must(t, err)
	p, err := fetch(g.Archive(), pieces[0])
	must(t, err)
	if got, want := nameInBucket(p), "20260301T100003Z_20260301T100000Z_1_pod-7-a.8410_"+p.id+".jsonl.zst"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestSourcesThatFailAreNamedAndTheRestAnswer(t *testing.T) {
	t.Parallel()
	g := startRig(t, WriterOptions{Dir: t.TempDir()}).write(0, 100)
	defer g.stop()
	good := g.Archive().Handler()
	silent := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	onlyLists := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != Route {
			panic(http.ErrAbortHandler)
		}
		good.ServeHTTP(w, r)
	})
	var names []string
	for _, handler := range []http.Handler{silent, good, onlyLists, good, silent} {
		names = append(names, "http://"+servetest.Listen(t, handler))
	}
	sources, err := Open(names, nil, nil)
	must(t, err)
	in := NewInput(sources, Options{})
	_, err = in.Extent()
	must(t, err)
	records := countRecords(t, in)
	var missing []string
	for _, m := range in.Missing {
		missing = append(missing, m.Source)
	}
	if records != 100 || in.Copies != 100 || !slices.Equal(missing, []string{names[0], names[2], names[4]}) {
		t.Errorf("%d records, %d copies, and missing %v of %v", records, in.Copies, in.Missing, names)
	}
	if _, err := inputOf(t, names[2]).Survey(); err == nil || !strings.Contains(err.Error(), names[2]) {
		t.Errorf("with no source left: %v", err)
	}
}

func TestANameStandsForEachOfItsAddresses(t *testing.T) {
	port := "0"
	for i, host := range []string{"127.0.0.1", "127.0.0.2"} {
		ln, err := net.Listen("tcp", net.JoinHostPort(host, port))
		if err != nil {
			t.Skip("this system has one loopback address:", err)
		}
		_, port, _ = net.SplitHostPort(ln.Addr().String())
		g := startRig(t, WriterOptions{Dir: t.TempDir()}).write(10*i, 10*i+10)
		defer g.stop()
		server := &httptest.Server{Listener: ln, Config: &http.Server{Handler: g.Archive().Handler()}}
		server.Start()
		defer server.Close()
	}
	sources, err := openRunning("http://user:secret@fleet.invalid:"+port, func(context.Context, string, string) ([]netip.Addr, error) {
		return []netip.Addr{netip.MustParseAddr("127.0.0.2"), netip.IPv6Loopback(), netip.MustParseAddr("::ffff:127.0.0.1")}, nil
	})
	must(t, err)
	in := NewInput(sources, Options{})
	want := []string{"http://fleet.invalid:" + port + " (127.0.0.1)", "http://fleet.invalid:" + port + " (127.0.0.2)"}
	if n := countRecords(t, in); n != 20 || !slices.Equal(in.Names(), want) {
		t.Errorf("%d records from %v", n, in.Names())
	}
}

// countingJoin writes into each record how many were added.
type countingJoin struct{ added int }

func (j *countingJoin) Add(*accounting.Record)     { j.added++ }
func (j *countingJoin) Amend(r *accounting.Record) { r.Turn = j.added }

func TestAJoinSeesAllBeforeAnyAndKeepsTheOrder(t *testing.T) {
	t.Parallel()
	records := make([]*accounting.Record, heldWhole+100)
	for i := range records {
		records[i] = &accounting.Record{V: accounting.Version, Outcome: accounting.OK, InFlight: i + 1}
		if i%2 == 1 {
			records[i].Fingerprints = &accounting.Fingerprints{Words: "w"}
		}
	}
	next := 0
	in := NewInput([]Source{Of(records...)}, Options{NewJoin: func() Join { return &countingJoin{} }})
	must(t, in.Scan(Period{}, func(e Entry) error {
		if e.Place != next || e.InFlight != next+1 || e.Turn != next%2*len(records)/2 {
			t.Fatalf("entry %d has the place %d: %+v", next, e.Place, e.Record)
		}
		next++
		return nil
	}))
	if next != len(records) {
		t.Errorf("%d of %d records came", next, len(records))
	}
}
