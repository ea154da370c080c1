//go:build unix

package main

import (
	"encoding/csv"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/tokwire/tokwire/internal/sim"
)

const (
	// sweptRequest tells limitedEngine the value of c.
	sweptRequest = oneRequest + " -H 'X-Load: {c}' || true"
	// anyTime leaves only a failure to miss the objectives, so that a slow machine changes no verdict.
	anyTime = " --slo ttft=1h "
)

// limitedEngine refuses a load of 8 or 9.
func limitedEngine(t *testing.T) string {
	engine := simHandler(t, sim.Config{})
	return runUpstream(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.ContainsAny(r.Header.Get("X-Load"), "89") {
			http.Error(w, "busy", http.StatusTooManyRequests)
			return
		}
		engine.ServeHTTP(w, r)
	}))
}

func TestRunSweeps(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, flags, script string
		status              int
		words               []string
	}{
		{"capacity", "c=1,4,8" + anyTime, sweptRequest, 0, []string{
			"run 2 of 3 (c=4)", "The capacity is c=4, with", "did not end ok: 1 http_error (429).", "100% capacity", "0% fails", "Output tokens 16 16 0",
		}},
		{"markdown", "c=1,8 --format md --min-goodput 1" + anyTime, sweptRequest, 0, []string{"The capacity is c=1", "| 100% | capacity |"}},
		{"none met", "c=8,9 --min-goodput 99%" + anyTime, sweptRequest, 3, []string{"No value met", "no value reached a goodput of 99%"}},
		{"no objectives", "c=1,2", sweptRequest, 0, []string{"Throughput was highest", "add --slo"}},
		{"a failed step", "c=1,2,4 -o sweep.html" + anyTime, "[ {c} != 2 ] || exit 7; " + sweptRequest, 7, []string{
			"at least c=4", "not judged", "c=2: no request was measured: the command failed with status 7",
		}},
		{"a signal", "c=1,2,4" + anyTime, sweptRequest + "; [ {c} = 1 ] || { kill $PPID; exec sleep 30; }", 143, []string{
			"at least c=1", "c=2: interrupted", "stopped at c=2",
		}},
		{"warm-up in each step", "c=1,2 --skip 1us", sweptRequest + "; " + sweptRequest, 0, []string{"warm-up: 2 requests"}},
		{"no request at all", "c=1,2", "true {c}", 1, []string{"no request was measured"}},

		{"no values", "c", sweptRequest, 2, []string{"--sweep: give a name and its values"}},
		{"no placeholder", "n=1,2", sweptRequest, 2, []string{"the command has no {n}", "env N={n}"}},
		{"a name of ours", "port=1,2", sweptRequest, 2, []string{"choose another name"}},
		{"a name of the user's", "c=1,2 --tag c=x", sweptRequest, 2, []string{"choose another name"}},
		{"two upstreams", "c=1,2 --repeat 2 --upstream b=127.0.0.1:1", sweptRequest, 2, []string{"one --upstream"}},
		{"two sweeps", "d=1,2 --sweep c=1,2", sweptRequest, 2, []string{"one thing at a time"}},
		{"a baseline", "c=1,2 --baseline old", sweptRequest, 2, []string{"--baseline does not go"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			child{dir: t.TempDir()}.runScript(t, "--upstream "+limitedEngine(t)+" --sweep "+c.flags, c.script).want(t, c.status, c.words...)
		})
	}
	invoke(t, nil, "run", "--upstream", "127.0.0.1:1", "--format", "svg", "--", "true").want(t, 2, "curve of a sweep")
	invoke(t, nil, "report", "testdata/records.jsonl", "--format", "svg").want(t, 2, "curve of a sweep")
}

func TestSweepFormats(t *testing.T) {
	t.Parallel()
	shell := child{dir: t.TempDir()}
	flags := "--engine-metrics off --upstream " + limitedEngine(t) + anyTime + "--sweep c=client,4,8 "

	r := shell.runScript(t, flags+"--format json --repeat 2 --records r", sweptRequest)
	const want = `["c",4,["client",4,8],[2,2,2],[true,true,false],"ok"]`
	if got := gjson.Get(r.out, "sweep.[name,capacity,points.#.value,points.#.requests,points.#.met,fails_next.objective]").Raw; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got := strings.Join(shell.recorded("tags.c"), " "); got != "client 4 8 client 4 8" {
		t.Errorf("the records have the values %s", got)
	}
	shell.invoke(t, "report", "r", "--by", "c").want(t, 0, "By c", "4 2 2", "8 2 0")

	rows, err := csv.NewReader(strings.NewReader(shell.runScript(t, flags+"--format csv", sweptRequest).out)).ReadAll()
	if err != nil || len(rows) != 4 || rows[2][1] != "4" || rows[2][slices.Index(rows[0], "capacity")] != "true" {
		t.Errorf("the rows are %q: %v", rows, err)
	}

	shell.runScript(t, flags+"--output curve.svg", sweptRequest).want(t, 0, "The capacity is c=4")
	if svg := contentOf(filepath.Join(shell.dir, "curve.svg")); !strings.HasPrefix(svg, "<svg") || !strings.Contains(svg, "The capacity is c=4") {
		t.Errorf("the curve is %s", svg)
	}
}
