//go:build unix

package main

import (
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/tokwire/tokwire/internal/sim"
	"github.com/tokwire/tokwire/internal/test/servetest"
)

// oneRequest is a script for runScript.
const oneRequest = runCurl + "{url}/v1/chat/completions"

// recorded returns one member of each record in the child's file named r.
func (c child) recorded(member string) []string {
	var values []string
	for line := range strings.Lines(contentOf(filepath.Join(c.dir, "r"))) {
		values = append(values, gjson.Get(line, member).String())
	}
	return values
}

func TestRunAlternatesAndTagsItsRuns(t *testing.T) {
	t.Parallel()
	shell := child{dir: t.TempDir()}
	url := runUpstream(t, simHandler(t, sim.Config{}))
	both := "--records r --upstream a=" + url + " --upstream b=" + url
	shell.runScript(t, both+" --repeat 2", oneRequest).want(t, 0, "run 1 of 4 (a)", "run 4 of 4 (b)")
	shell.runScript(t, both, oneRequest).want(t, 0, "only the last --upstream is used")
	if got := strings.Join(shell.recorded("upstream"), " "); got != "a b a b b" {
		t.Errorf("the requests went to %s", got)
	}
	runs := shell.recorded("tags.run")
	if !slices.IsSorted(runs) || len(slices.Compact(runs)) != 5 || runs[0] == "" {
		t.Errorf("the runs are %q", runs)
	}

	shell.runScript(t, "--records r --tag run=mine --upstream "+url, oneRequest).want(t, 0)
	if got := shell.recorded("tags.run")[5]; got != "mine" {
		t.Errorf("the user's tag became %q", got)
	}
}

func TestRunComparesTheSecondUpstreamWithTheFirst(t *testing.T) {
	t.Parallel()
	vllm := runUpstream(t, simHandler(t, sim.Config{}))
	sglang := runUpstream(t, simHandler(t, sim.Config{Engine: "sglang"}))
	flags := "--upstream a=" + vllm + " --upstream b=" + sglang + " --repeat 2 --skip 1us --format json"
	r := child{}.runScript(t, flags, oneRequest+"; "+oneRequest)
	const side = "[upstreams,engines,requests,warm_up_requests,reconciliation]"
	got := gjson.Get(r.out, "[baseline."+side+","+side+"]|@ugly").Raw
	if got != `[[["a"],["vllm"],2,2],[["b"],["sglang"],2,2]]` || !gjson.Get(r.out, "comparison").IsObject() {
		t.Errorf("the sides are %s in:\n%s%s", got, r.out, r.err)
	}
}

func TestRunsShareANamedPipe(t *testing.T) {
	t.Parallel()
	shell := child{dir: t.TempDir()}
	pipe := filepath.Join(shell.dir, "pipe")
	servetest.Check(t, syscall.Mkfifo(pipe, 0o600))
	read := make(chan string, 1)
	go func() { read <- contentOf(pipe) }()
	url := runUpstream(t, simHandler(t, sim.Config{}))
	shell.runScript(t, "--repeat 2 --records pipe --upstream "+url, oneRequest).want(t, 0)
	if t.Failed() {
		return // The pipe may never have been opened.
	}
	if records := <-read; strings.Count(records, "\n") != 2 {
		t.Errorf("the pipe gave:\n%s", records)
	}
}

func TestRunRepeats(t *testing.T) {
	t.Parallel()
	const failOnce = "; [ -e failed ] || { touch failed; exit 7; }"
	for _, c := range []struct {
		name, flags, script string
		status              int
		words               []string
	}{
		{"one report", "--repeat 2 --by run", oneRequest, 0, []string{"Requests 2 2 ok", "By run", "Output tokens 16 16 0"}},
		{"a failure does not end it", "--repeat 2", oneRequest + failOnce, 7, []string{"2 ok", "run 1 of 2: the command failed with status 7"}},
		{"a signal does", "--repeat 9", oneRequest + "; kill $PPID; exec sleep 30", 143, []string{"Requests 1 1 ok", "stopped (terminated) in run 1 of 9"}},
		{"a signal in the baseline", "--repeat 9 --upstream b=URL", oneRequest + "; kill $PPID; exec sleep 30", 143, []string{"Requests 1 1 ok"}},
		{
			"a signal in the third round", "--repeat 9 --upstream b=URL", oneRequest + "; printf x >>runs; [ $(cat runs) != xxxxx ] || { kill $PPID; exec sleep 30; }",
			143, []string{"rest on the 2 whole rounds", "2 of the baseline and 2 of this side"},
		},
		{"and with HTML", "--repeat 9 --upstream b=URL -o a.html", oneRequest + "; kill $PPID; exec sleep 30", 143, []string{"Requests 1 1 ok"}},
		{"an empty baseline", "--repeat 1 --upstream b=URL -o b.html", "true" + failOnce + "; " + oneRequest, 7, []string{"Requests 1 1 ok", "no request was measured"}},
		{"no side is left to gate", "--repeat 1 --upstream b=URL --where upstream=HOST --fail-if tpot.p50>5%", oneRequest, 1, []string{"leaves no request"}},
		{"a gate needs two sides", "--repeat 2 --fail-if tpot.p50>5%", oneRequest, 2, []string{"something to compare with"}},
		{"no runs", "--repeat 0", oneRequest, 2, []string{"--repeat must be from 1"}},
		{"the tag is taken", "--repeat 2 --label run=X-Run", oneRequest, 2, []string{"another name"}},
		{"three upstreams", "--repeat 2 --upstream b=URL --upstream c=URL", oneRequest, 2, []string{"there are 3"}},
		{"one name for two", "--repeat 2 --upstream URL", oneRequest, 2, []string{"name them"}},
		{"two baselines", "--repeat 2 --upstream b=URL --baseline old", oneRequest, 2, []string{"leave out --baseline"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			url := runUpstream(t, simHandler(t, sim.Config{}))
			flags := strings.ReplaceAll("--upstream URL "+c.flags, "URL", url)
			flags = strings.ReplaceAll(flags, "HOST", strings.TrimPrefix(url, "http://"))
			// The variable must give way to the flag, and not count as one more upstream.
			shell := child{dir: t.TempDir(), env: []string{"TOKWIRE_UPSTREAM=unused=" + url}}
			shell.runScript(t, flags, c.script).want(t, c.status, c.words...)
		})
	}
}
