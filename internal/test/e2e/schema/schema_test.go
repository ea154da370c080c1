package schema_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	validator "github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/tokwire/tokwire/internal/sim"
	"github.com/tokwire/tokwire/internal/test/enginetest"
	"github.com/tokwire/tokwire/internal/test/servetest"
)

var update = flag.Bool("update", false, "rewrite the files in docs/schema")

func TestSchemasAreCurrent(t *testing.T) {
	r := newReflector(t)
	r.AllowAdditionalProperties = true // a later release may add members
	for name, f := range formats {
		want, err := json.MarshalIndent(f.schema(r), "", "  ")
		servetest.Check(t, err)
		want = append(want, '\n')
		path := "docs/schema/" + name + ".json"
		if *update {
			servetest.Check(t, os.WriteFile(path, want, 0o644))
		}
		if got, _ := os.ReadFile(path); !bytes.Equal(got, want) {
			t.Errorf("%s is stale: run go -C internal/test/e2e test ./schema -update", path)
		}
	}
}

func TestEveryFieldOfARecordIsDescribed(t *testing.T) {
	for name, field := range formats["record"].schema(newReflector(t)).Properties.FromOldest() {
		if field.Description == "" {
			t.Errorf("the field %s of accounting.Record needs a comment, which is its documentation", name)
		}
	}
}

// Unlike the published schemas, those here refuse a member that they do not know.
func TestOutputsFitTheirSchemas(t *testing.T) {
	tokwire := enginetest.Tokwire(t)
	curl := enginetest.Tool(t, "curl")
	r := newReflector(t)
	records := filepath.Join(t.TempDir(), "records.jsonl")
	fill := strings.NewReplacer(
		"ENGINE", servetest.Sim(t, sim.Config{Engine: "llamacpp"}),
		"RECORDS", records,
		"LOAD", "-- "+curl+` -sS {url}/v1/chat/completions -d {"stream":true,"max_tokens":4,"messages":[{"role":"user","content":"Hi"}]}`,
	)
	fits := func(name, source string, output []byte) {
		value, err := validator.UnmarshalJSON(bytes.NewReader(output))
		if err == nil {
			err = compile(t, formats[name].schema(r)).Validate(value)
		}
		if err != nil {
			t.Errorf("%s: %v", source, err)
		}
	}

	for _, c := range []struct{ name, args string }{
		{"report", "report @mixed-arrivals --by team,time:20s --slo ttft=2s --since 2000-01-01 --where api=chat"},
		{"report", "report cmd/tokwire/testdata/records.jsonl"},
		{"plan", "plan @burst --replicas 2 --by team --slo ttft=2s"},
		{"plan", "plan cmd/tokwire/testdata/records.jsonl"},
		{"report", "report @router --behind @sidecar-1"},
		{"report", "report @burst-32 --baseline @burst --by team --fail-if ttft.p50>5%"},
		{"report", "run --upstream ENGINE --records RECORDS --tag user=client --sweep c=1,many --slo ttft=1ms LOAD -A {c}"},
		{"why", "why @burst @router"},
		{"why-id", "why @burst --id n-chat103"},
		{"check", "check --upstream ENGINE"},
	} {
		args := regexp.MustCompile(`@(\S+)`).ReplaceAllString(c.args, "cmd/tokwire/testdata/traffic/$1.jsonl.gz")
		command, rest, _ := strings.Cut(fill.Replace(args), " ")
		var log strings.Builder
		cmd := exec.CommandContext(t.Context(), tokwire, strings.Fields(command+" --format json "+rest)...)
		cmd.Stderr = &log
		output, err := cmd.Output()
		if len(output) == 0 { // a gate or a check that fails still gives its answer
			t.Fatalf("%s: %v\n%s", c.args, err, &log)
		}
		fits(c.name, c.args, output)
	}

	lines, err := os.ReadFile(records)
	servetest.Check(t, err)
	for line := range bytes.SplitSeq(bytes.TrimSpace(lines), []byte("\n")) {
		fits("record", string(line), line)
	}
}

func compile(t *testing.T, schema json.Marshaler) *validator.Schema {
	t.Helper()
	text, err := schema.MarshalJSON()
	servetest.Check(t, err)
	document, err := validator.UnmarshalJSON(bytes.NewReader(text))
	servetest.Check(t, err)
	c := validator.NewCompiler()
	servetest.Check(t, c.AddResource("schema.json", document))
	compiled, err := c.Compile("schema.json")
	servetest.Check(t, err)
	return compiled
}
