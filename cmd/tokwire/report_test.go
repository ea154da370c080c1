package main

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/metrics"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/tokwire/tokwire/internal/test/servetest"
)

// savedRecords are in the order of their ends: the first to start, with a TTFT of 900 ms, is last.
func savedRecords() string {
	var b strings.Builder
	for _, r := range [][2]int{{2, 100}, {3, 200}, {4, 300}, {0, 900}} {
		fmt.Fprintf(&b, `{"v":1,"time":"2026-01-01T00:00:0%dZ","model":"m","outcome":"ok","ttft_ms":%d,"duration_ms":%d,"labels":{"team":"a"}}`+"\n",
			r[0], r[1], 10*r[1])
	}
	return b.String()
}

// enterFolderWith moves the test to a new folder that holds these files.
func enterFolderWith(t *testing.T, contentByName map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, content := range contentByName {
		servetest.Check(t, os.MkdirAll(filepath.Dir(name), 0o700))
		servetest.Check(t, os.WriteFile(name, []byte(content), 0o600))
	}
}

type reportCase struct {
	args   string
	status int
	words  string
}

// wantReports runs tokwire report for each case, with savedRecords on its standard input.
func wantReports(t *testing.T, cases []reportCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.args, func(t *testing.T) {
			invoke(t, strings.NewReader(savedRecords()), strings.Fields("report "+c.args)...).want(t, c.status, c.words)
		})
	}
}

func TestReportCommand(t *testing.T) {
	encoder, _ := zstd.NewWriter(nil)
	enterFolderWith(t, map[string]string{
		"r": savedRecords(), "logged": "starting\n" + savedRecords(), "empty": "", "other": "{\n}\n",
		"r.zst":    string(encoder.EncodeAll([]byte(savedRecords()), nil)),
		"infinite": strings.Replace(savedRecords(), `"ttft_ms":200`, `"ttft_ms":1e999`, 1),
		"twice":    savedRecords() + savedRecords(), "folder/r": savedRecords(), "corrupt.gz": "\x1f\x8b is not what follows",
		"timeless": savedRecords() + `{"v":1,"time":"0001-01-01T00:00:00Z","outcome":"ok"}`,
	})
	wantReports(t, []reportCase{
		{"r", 0, "TTFT (ms) 375.00 250.00"},
		{"r - logged", 0, "Left out as copies: 8 records"},
		{"r - logged", 0, "Requests 4"},
		{"twice", 0, "Requests 4"},
		{"folder", 0, "Requests 4"},
		{"r --where team=a --where ttft_ms=100 --where ttft_ms=900", 0, "Requests 2"},
		{"logged", 0, "Skipped 1 line"},
		{"r.zst --baseline r.zst --skip 3s --format markdown", 0, "| TTFT p50 (ms) | 250.00 | 250.00 | 0 |"},
		{"r infinite", 0, "infinite: skipped 1 on line 2: ttft_ms is not a finite number"},
		{"r --baseline infinite", 0, "infinite: skipped 1 on line 2"},
		{"r --skip 2s", 0, "TTFT (ms) 200.00 200.00"},
		{"- --skip 2s --format json", 0, `"warm_up_requests": 1`},
		{"timeless --skip 2s", 0, "Requests 4"},
		{"r --by team", 0, "By team"},
		{"r --by model,team --by api", 0, "m, a, none 4"},
		{"r --baseline logged --skip 3s --format markdown", 0, "| TTFT p50 (ms) | 250.00 | 250.00 | 0 |"},
		{"logged --format csv", 0, "logged: skipped 1 on line 1"},
		{"r --format html", 0, "<!doctype html>"},
		{"r --slo ttft=300ms --min-goodput 75%", 0, "75% met ttft=300ms"},
		{"r --slo ttft=300ms --min-goodput 76%", 3, "goodput is below 76%: 3 of 4"},
		{"r", 0, "Where the time went, summed over 4 requests"},
		{"- --since 00:00:02 --until 00:00:04", 0, "began from 2026-01-01 00:00:02 to 00:00:04 UTC, which leaves out 2"},
		{"r --since 2026-01-01T00:00:03Z --baseline r", 0, "Requests 4 2 -50.0%"},
		{"r --since 00:00:02 --until 00:00:04", 0, "Elapsed (s) 2.00 Request throughput (req/s) 0.50 "},
		{"r --skip 3s --until 00:00:04", 0, "Left out as warm-up: 2 requests"},
		{"timeless --until 1h", 0, "Requests 4"},
		{"- --by time:5s", 0, "2026-01-01T00:00:00Z 4 4 0.40"},
		{"r --by time:1ms", 0, "By time:100ms"},
		{"r --by time:1ms,team --format csv", 0, `"2026-01-01T00:00:02.000Z, a"`},

		{"r --since 15m", 1, "the records run from 2026-01-01 00:00:00 to 00:00:09 UTC"},
		{"r --until 5", 2, "is not a time"},
		{"r --by time:5", 2, "needs a duration"},
		{"r --by time:1s,time:1m", 2, "only one way"},
		{"r --by time", 1, "time:DURATION"},
		{"r --min-goodput 76%", 2, "add --slo"},
		{"r --slo ttft=300", 2, "ttft=500ms"},
		{"r --format yaml", 2, "use text, markdown"},
		{"r --format csv --baseline r", 2, "--baseline has no place"},
		{"r --by tema", 1, `no record has a label "tema"`},
		{"r --by model,tema", 1, `no record has a label "tema"`},
		{"r --by turn", 1, "no record has a conversation"},
		{"r --skip 1m", 1, "--skip leaves none of the 4"},
		{"missing", 1, "missing"},
		{"r --where team=b", 1, "none of the 4 requests in r has team=b"},
		{"r --where tema=a", 1, `--where: no record has a label "tema"`},
		{"r --where team", 2, "is not NAME=VALUE"},
		{"folder --output folder/o.json", 1, "holds records"},
		{"empty", 1, "it is empty"},
		{"other", 1, "a record is a JSON object"},
		{"r --baseline empty", 1, "--baseline: no records"},
		{"r --output ./r", 1, "would overwrite"},
		{"r --output no/such/folder", 1, "--output"},
	})
	if page := servetest.Unpacked(t, output(t, 0, "report r --by time:5s --format html")); !strings.Contains(page, "2026-01-01T00:00:05Z") {
		t.Error("the page lacks the intervals")
	}
	for name, start := range map[string]string{"o.json": "{", "o.md": "## ", "o.CSV": "time,", "o.html": "<!doctype", "o.txt": "tokwire report"} {
		invoke(t, nil, "report", "r", "--output", name).want(t, 0)
		good := contentOf(name)
		invoke(t, nil, "report", "empty", "--output", name).want(t, 1)
		invoke(t, nil, "report", "r", "corrupt.gz", "--output", name).want(t, 1)
		if got := contentOf(name); !strings.HasPrefix(got, start) || got != good {
			t.Errorf("%s starts with %.20q, want %q", name, got, start)
		}
		invoke(t, nil, "report", name).want(t, 1, "give the file that serve or run wrote to --records")
	}
	redirected, err := os.Open("r")
	servetest.Check(t, err)
	defer redirected.Close()
	invoke(t, redirected, "report", "-", "--output", "r").want(t, 1, "would overwrite")
	invoke(t, nil, "report", "r", "o.CSV").want(t, 0, "Requests 4", "o.CSV: skipped 5 on lines 1, 2, 3, 4, 5: not a record")
	if drafts, _ := filepath.Glob(".tokwire-*"); drafts != nil {
		t.Errorf("left behind: %q", drafts)
	}
}

func TestCommandsWithNoTemporaryFolder(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing")
	t.Setenv("TMPDIR", missing)
	t.Setenv("TMP", missing)
	invoke(t, strings.NewReader(savedRecords()), "report", "-", "--skip", "1s").want(t, 0, "Requests 3")
	invoke(t, nil, "run", "--intercept", "engine.invalid", "--", "go", "version").want(t, 1, "--intercept", "set TMPDIR")
}

func TestOutputKeepsItsLinkAndItsMode(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("links and modes are Unix's")
	}
	enterFolderWith(t, map[string]string{"r": savedRecords(), "old.txt": "old"})
	servetest.Check(t, os.Symlink("old.txt", "link.txt"))
	invoke(t, nil, "report", "r", "--output", "link.txt").want(t, 0)
	if info, err := os.Stat("old.txt"); err != nil || info.Mode().Perm() != 0o600 || !strings.HasPrefix(contentOf("old.txt"), "tokwire report") {
		t.Errorf("the file has %q and %v: %v", contentOf("old.txt"), info, err)
	}
}

// run makes its report in the process that measures.
func TestManyRecordsLeaveTheCollectorsPaceAlone(t *testing.T) {
	t.Parallel()
	pace := func() uint64 {
		sample := []metrics.Sample{{Name: "/gc/gogc:percent"}}
		metrics.Read(sample)
		return sample[0].Value.Uint64()
	}
	var records strings.Builder
	for i := range 100_001 {
		fmt.Fprintf(&records, `{"v":1,"time":"2026-01-01T00:00:00.%06dZ","outcome":"ok"}`+"\n", i)
	}
	before := pace()
	invoke(t, strings.NewReader(records.String()), "report", "-").want(t, 0, "Requests 100,001")
	if after := pace(); after != before {
		t.Errorf("GOGC went from %d to %d", before, after)
	}
}
