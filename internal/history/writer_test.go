package history

import (
	"bytes"
	"flag"
	"fmt"
	"io/fs"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tokwire/tokwire/accounting"
)

var storeFixture = flag.String("store-fixture", "", "write a history to this new folder, for later releases to read")

const century = 100 * 365 * day

// rig is a writer of pieces of 256 KiB, with a clock that can be moved.
type rig struct {
	*Writer
	t        *testing.T
	failures atomic.Int32
	ahead    atomic.Int64
}

func startRig(t *testing.T, options WriterOptions) *rig {
	g := &rig{t: t}
	options.GiveWay = func() {}
	options.Failed = func(error) { g.failures.Add(1) }
	if options.Size == 0 {
		options.Size = 4 << 20
	}
	if options.Age == 0 {
		options.Age = century
	}
	g.Writer = newWriter(options, func() time.Time { return request(0).Time.Add(time.Duration(g.ahead.Load())) })
	return g
}

func numbered(second int) *accounting.Record {
	r := request(second)
	r.ID = fmt.Sprint("r", second)
	r.ServerID = fmt.Sprint("s", second)
	return r
}

// write adds one request for each second.
func (g *rig) write(from, to int) *rig {
	for batch := range slices.Chunk(seconds(from, to), 100) {
		var lines bytes.Buffer
		for _, second := range batch {
			fmt.Fprintln(&lines, lineOf(numbered(second)))
		}
		g.Write(lines.Bytes())
	}
	return g
}

func (g *rig) stop() { must(g.t, g.Close(g.t.Context())) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func seconds(from, to int) (all []int) {
	for i := from; i < to; i++ {
		all = append(all, i)
	}
	return all
}

func inputOf(t *testing.T, name string) *Input {
	t.Helper()
	sources, err := Open([]string{name}, nil, nil)
	must(t, err)
	return NewInput(sources, Options{})
}

func secondsIn(t *testing.T, in *Input) (found []int) {
	t.Helper()
	for _, e := range entriesOf(t, in, Period{}) {
		found = append(found, int(e.Time.Sub(request(0).Time).Seconds()))
	}
	if in.Copies > 0 {
		t.Errorf("%d records came twice", in.Copies)
	}
	return found
}

func wantSeconds(t *testing.T, in *Input, want []int) {
	t.Helper()
	if got := secondsIn(t, in); !slices.Equal(got, want) {
		t.Errorf("got %d records, %.60s; want %d, %.60s", len(got), fmt.Sprint(got), len(want), fmt.Sprint(want))
	}
}

// input reads what the writer offers to other commands.
func (g *rig) input() *Input {
	server := httptest.NewServer(g.Archive().Handler())
	g.t.Cleanup(server.Close)
	return inputOf(g.t, server.URL)
}

func filesOf(dir, pattern string) []string {
	paths, _ := filepath.Glob(filepath.Join(dir, pattern))
	return paths
}

func TestAPeriodAndAnIDAreFoundInAFolderAndInARunningProxy(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	g := startRig(t, WriterOptions{Dir: dir}).write(0, 5000)
	defer g.stop()
	server := httptest.NewServer(g.Archive().Handler())
	defer server.Close()
	for _, name := range []string{dir, server.URL} {
		in := inputOf(t, name)
		if covered, err := in.Extent(); err != nil || covered != (Period{request(0).Time, request(5000).Time}) {
			t.Errorf("%s covers %v, %v", name, covered, err)
		}
		in.Narrow(Period{request(2000).Time, request(2010).Time})
		wantSeconds(t, in, seconds(1399, 2611))

		for id, want := range map[string][]int{"r7": seconds(0, 609), "s4999": seconds(4398, 5000), "r": nil} {
			in = inputOf(t, name)
			must(t, in.NarrowTo(id))
			wantSeconds(t, in, want)
			if in.Unread+in.Records != 5000 {
				t.Errorf("%d were read, and %d not", in.Records, in.Unread)
			}
		}
	}
	for path, want := range map[string]fs.FileMode{dir: 0o700, filesOf(dir, "*.zst")[0]: 0o600, filesOf(dir, "open*")[0]: 0o600} {
		if info, _ := os.Stat(path); info.Mode().Perm() != want {
			t.Errorf("%s has the mode %v", path, info.Mode())
		}
	}
}

func TestDamageCostsOnlyTheRecordsThatItTouches(t *testing.T) {
	inFrame := frameBytes / len(lineOf(numbered(0)))
	for name, c := range map[string]struct {
		damage   func(piece []byte) []byte
		mostLost int
	}{
		"a wrong byte":     {func(b []byte) []byte { b[len(b)/3]++; return b }, inFrame},
		"a wrong start":    {func(b []byte) []byte { b[0]++; return b }, inFrame},
		"a cut":            {func(b []byte) []byte { return b[:len(b)-100] }, 2 * inFrame},
		"nothing but junk": {func([]byte) []byte { return []byte("junk") }, 4*inFrame + 4},
	} {
		dir := t.TempDir()
		startRig(t, WriterOptions{Dir: dir}).write(0, 3000).stop()
		path := filesOf(dir, "*.zst")[1]
		piece, _ := os.ReadFile(path)
		must(t, os.WriteFile(path, c.damage(piece), 0o600))
		in := inputOf(t, dir)
		lost := 3000 - len(secondsIn(t, in))
		if lost == 0 || lost > c.mostLost || in.Skips[0].Total() != lost || !strings.Contains(in.Skips[0][0].String(), filepath.Base(path)) {
			t.Errorf("%s: lost %d, and said %v", name, lost, in.Skips)
		}
	}
}

func TestAnIndexThatIsGoneOrWrongIsMadeAgain(t *testing.T) {
	dir := t.TempDir()
	startRig(t, WriterOptions{Dir: dir}).write(0, 3000).stop()
	for _, spoil := range []func(string) error{os.Remove, func(path string) error { return os.WriteFile(path, []byte("12345678"), 0o600) }} {
		indexes := filesOf(dir, "index/*")
		for _, path := range indexes {
			must(t, spoil(path))
		}
		g := startRig(t, WriterOptions{Dir: dir})
		found, err := find(g.Archive(), "r1500")
		g.stop()
		if err != nil || found.Since != request(1500).Time || len(filesOf(dir, "index/*")) != len(indexes) {
			t.Errorf("found %v, %v, with the index %v", found, err, filesOf(dir, "index/*"))
		}
	}
}

func TestTheLimitsHoldWhateverTheClockDoes(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, ".mine"), nil, 0o600))
	g := startRig(t, WriterOptions{Dir: dir, Size: LeastSize})
	// The first records are dated years ahead, and must still be the first to go.
	for _, from := range []int{1e8, 0, 1000} {
		g.write(from, from+1000)
		var size int64
		for _, path := range append(filesOf(dir, "*.json*"), filesOf(dir, "index/*")...) {
			if info, err := os.Stat(path); err == nil {
				size += info.Size()
			}
		}
		if size > LeastSize {
			t.Errorf("the folder holds %d bytes", size)
		}
	}
	g.stop()
	kept := secondsIn(t, inputOf(t, dir))
	if len(kept) < 1000 || !slices.Equal(kept, seconds(2000-len(kept), 2000)) || filesOf(dir, ".mine") == nil {
		t.Errorf("kept %d records, from %d", len(kept), kept[0])
	}

	dir = t.TempDir()
	startRig(t, WriterOptions{Dir: dir}).write(-200_000, -199_990).stop()
	g = startRig(t, WriterOptions{Dir: dir, Age: day}).write(0, 10)
	g.ahead.Store(int64(century))
	g.stop()
	wantSeconds(t, inputOf(t, dir), seconds(0, 10))
}

func TestAQuietPieceIsClosedAfterAnHour(t *testing.T) {
	dir := t.TempDir()
	g := startRig(t, WriterOptions{Dir: dir}).write(0, 10)
	g.ahead.Store(int64(pieceAge))
	for g.renew(); ; g.renew() { // the one at the start may be in its way
		if pieces, _ := g.Archive().Pieces(); len(pieces) > 1 || !pieces[0].IsOpen() {
			break
		}
	}
	g.write(10, 20).stop()
	if closed := filesOf(dir, "*_10_*.zst"); len(closed) != 2 {
		t.Errorf("closed %v", filesOf(dir, "*"))
	}
}

func TestRecordsWaitInMemoryUntilTheFolderCanBeWritten(t *testing.T) {
	obstacle := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(obstacle, nil, 0o600))
	dir := filepath.Join(obstacle, "history")
	g := startRig(t, WriterOptions{Dir: dir, Size: 1 << 30}).write(0, 20_000)
	kept := seconds(int(g.Dropped()), 20_000)
	if g.Dropped() == 0 || g.failures.Load() != 1 {
		t.Errorf("dropped %d, and told of %d failures", g.Dropped(), g.failures.Load())
	}
	wantSeconds(t, g.input(), kept)

	must(t, os.Remove(obstacle))
	g.write(20_000, 20_001).stop()
	wantSeconds(t, inputOf(t, dir), append(kept, 20_000))
}

func TestWritingGoesOnAfterTheFolderIsRemoved(t *testing.T) {
	dir := t.TempDir()
	g := startRig(t, WriterOptions{Dir: dir}).write(0, 10)
	must(t, os.Rename(dir, filepath.Join(t.TempDir(), "moved")))
	g.write(10, 20).stop()
	wantSeconds(t, inputOf(t, dir), seconds(10, 20))
}

func TestProxiesShareAFolderAndEachReadsItsOwn(t *testing.T) {
	dir := t.TempDir()
	old := startRig(t, WriterOptions{Dir: dir, Proxy: "8410"}).write(0, 10)
	other := startRig(t, WriterOptions{Dir: dir, Proxy: "[::1]:8410"}).write(100, 110)
	successor := startRig(t, WriterOptions{Dir: dir, Proxy: "8410"}).write(20, 30)
	other.stop() // it must leave the open pieces of the others alone
	old.write(10, 20).stop()
	wantSeconds(t, successor.write(30, 40).input(), seconds(0, 40))
	successor.stop()
	wantSeconds(t, other.input(), seconds(100, 110))
	wantSeconds(t, inputOf(t, dir), append(seconds(100, 110), seconds(0, 40)...))
}

// Each folder in testdata/stored is as a release left it: with closed pieces, and an open one that a kill has torn.
// None may ever be changed.
func TestStoredHistoriesOpenWhole(t *testing.T) {
	if *storeFixture != "" {
		startRig(t, WriterOptions{Dir: *storeFixture, Proxy: "8410"}).write(0, 1000).stop()
		torn := lineOf(numbered(1000)) + "\n" + lineOf(numbered(1001))[:50]
		must(t, os.WriteFile(filepath.Join(*storeFixture, "open_8410_3-0123456789ab.jsonl"), []byte(torn), 0o600))
	}
	folders := filesOf("testdata/stored", "*")
	if folders == nil {
		t.Fatal("there is no stored history")
	}
	for _, stored := range folders {
		wantSeconds(t, inputOf(t, stored), seconds(0, 1001))
		dir := t.TempDir()
		must(t, os.CopyFS(dir, os.DirFS(stored)))
		g := startRig(t, WriterOptions{Dir: dir, Proxy: "8410"}).write(1001, 1002)
		g.stop()
		in := g.input()
		wantSeconds(t, in, seconds(0, 1002))
		found, err := find(g.Archive(), "s500")
		if first := entriesOf(t, in, Period{})[0]; lineOf(first.Record) != lineOf(numbered(0)) || found.IsZero() || err != nil {
			t.Errorf("%s begins with %s, and has s500 at %v, %v", stored, lineOf(first.Record), found, err)
		}
		if open := filesOf(dir, "open*"); open != nil || in.Skips[0] != nil {
			t.Errorf("%s: left %v open, and skipped %v", stored, open, in.Skips)
		}
	}
}

func FuzzPiece(f *testing.F) {
	for _, path := range filesOf("testdata/stored", "*/*.json*") {
		file, _ := os.ReadFile(path)
		f.Add(filepath.Base(path), file)
	}
	f.Fuzz(func(t *testing.T, name string, file []byte) {
		p, isPiece := parsePiece(name, int64(len(file)))
		if isPiece && !filepath.IsLocal(p.Name) {
			t.Errorf("%q leaves the folder", name)
		}
		p.file = file
		for line := range p.lines(func() {}) {
			openDuring(line)
		}
	})
}

func find(a *Archive, id string) (covered Period, err error) {
	err = a.ReadID(id, func(r *accounting.Record) error {
		covered.Extend(r)
		return nil
	})
	return covered, err
}

func TestAroundTakesThePeriodAndWhatIsNearest(t *testing.T) {
	g := startRig(t, WriterOptions{Dir: t.TempDir(), Size: 4 << 20}).write(0, 3000)
	g.stop()
	for _, c := range []struct {
		since, until, most, beside int
		want                       string
	}{
		{1000, 1100, 500, 10, "994 to 1105, whole: true"},
		{1000, 1100, 5000, 3000, "399 to 1700, whole: true"},
		{1000, 2000, 500, 10, "1991 to 2000, whole: false"},
		{3100, 3200, 500, 10, "2990 to 2999, whole: true"},
	} {
		records, isWhole, err := g.Archive().Around(Period{request(c.since).Time, request(c.until).Time}, c.most, c.beside)
		must(t, err)
		first, last := int(records[0].Time.Sub(request(0).Time).Seconds()), int(records[len(records)-1].Time.Sub(request(0).Time).Seconds())
		if got := fmt.Sprintf("%d to %d, whole: %t", first, last, isWhole); got != c.want || len(records) != last-first+1 {
			t.Errorf("%d records: %s, want %s", len(records), got, c.want)
		}
	}
}
