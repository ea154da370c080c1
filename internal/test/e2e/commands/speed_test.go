//go:build unix

package commands

import (
	"bufio"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/history"
	"github.com/tokwire/tokwire/internal/test/enginetest"
	"github.com/tokwire/tokwire/internal/test/recordtest"
	"github.com/tokwire/tokwire/internal/test/servetest"
)

var (
	manyRecords = flag.Int("records", 300_000, "how many the large file of BenchmarkAnswers has")
	recording   = flag.String("recording", "release-mixed", "the recording in internal/test/causes that BenchmarkAnswers repeats")
)

// BenchmarkAnswers times each command from its start to its end, beside DuckDB on the same file.
func BenchmarkAnswers(b *testing.B) {
	tokwire, duckdb := enginetest.Tokwire(b), enginetest.Tool(b, "duckdb")
	for _, count := range []int{100, *manyRecords} {
		file, middle := repeatRecording(b, count)
		since, until := middle.Time.Add(-5*time.Minute).Format(time.RFC3339), middle.Time.Add(5*time.Minute).Format(time.RFC3339)
		for _, c := range []struct {
			name    string
			command []string
		}{
			{"DuckDB", []string{duckdb, "-c", `SELECT count(*), sum(prompt_tokens), sum(output_tokens),
				quantile_cont(COLUMNS(['ttft_ms', 'decode_tps', 'duration_ms']), [0.5, 0.9, 0.99]) FROM '` + file + `'`}},
			{"report", []string{tokwire, "report", file}},
			{"why", []string{tokwire, "why", file, "--by", "team"}},
			{"ten minutes", []string{tokwire, "why", file, "--since", since, "--until", until}},
			{"one id", []string{tokwire, "why", file, "--id", middle.ID}},
			{"csv", []string{tokwire, "report", file, "--format", "csv"}},
			{"html", []string{tokwire, "report", file, "--format", "html"}},
			{"mooncake", []string{tokwire, "report", file, "--format", "mooncake"}},
			{"view", []string{tokwire, "view", file, "--web.listen-address", "127.0.0.1:0"}},
		} {
			b.Run(fmt.Sprint(count, "/", c.name), func(b *testing.B) {
				var used *os.ProcessState
				for b.Loop() {
					cmd := exec.CommandContext(b.Context(), c.command[0], c.command[1:]...)
					if c.name == "view" {
						viewOnce(b, cmd)
					} else {
						servetest.Check(b, cmd.Run())
					}
					used = cmd.ProcessState
				}
				b.ReportMetric((used.UserTime() + used.SystemTime()).Seconds(), "cpu-s")
				b.ReportMetric(float64(used.SysUsage().(*syscall.Rusage).Maxrss)/1024, "peak-MiB") // Linux counts KiB
			})
		}
	}
}

// viewOnce stops the command once it has given its first view.
func viewOnce(b *testing.B, cmd *exec.Cmd) {
	out, err := cmd.StdoutPipe()
	servetest.Check(b, err)
	servetest.Check(b, cmd.Start())
	line, err := bufio.NewReader(out).ReadString('\n')
	servetest.Check(b, err)
	req, err := http.NewRequestWithContext(b.Context(), http.MethodGet, regexp.MustCompile(`http://\S+`).FindString(line)+"?ask=view", nil)
	servetest.Check(b, err)
	status, view, err := servetest.Do(http.DefaultClient, req)
	if status != http.StatusOK {
		b.Fatalf("%d, %v: %.300s", status, err, view)
	}
	servetest.Check(b, cmd.Process.Signal(syscall.SIGTERM))
	servetest.Check(b, cmd.Wait())
}

// repeatRecording writes the recording again and again, each time later and with other ids. It also returns the middle record.
func repeatRecording(b *testing.B, count int) (path string, middle accounting.Record) {
	records, err := recordtest.Read(filepath.Join(enginetest.Root(), "internal/test/causes/testdata", *recording, "records.jsonl.zst"), nil)
	servetest.Check(b, err)
	var covered history.Period
	for _, r := range records {
		covered.Extend(r)
	}

	path = filepath.Join(b.TempDir(), "records.jsonl")
	file, err := os.Create(path)
	servetest.Check(b, err)
	out := bufio.NewWriter(file)
	for i := range count {
		r, round := *records[i%len(records)], i/len(records)
		r.Time = r.Time.Add(time.Duration(round) * covered.Length())
		r.ID = fmt.Sprint(r.ID, "-", round)
		if r.Conversation != "" {
			r.Conversation = fmt.Sprint(r.Conversation, "-", round)
		}
		servetest.Check(b, json.NewEncoder(out).Encode(&r))
		if i == count/2 {
			middle = r
		}
	}
	servetest.Check(b, out.Flush())
	servetest.Check(b, file.Close())
	return path, middle
}
