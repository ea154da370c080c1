package main

import (
	"os"
	"strings"
	"testing"

	"github.com/tokwire/tokwire/internal/test/servetest"
)

func TestWhyCommand(t *testing.T) {
	t.Chdir(t.TempDir())
	records := savedRecords()
	for _, id := range []string{"twice", "twice", "once"} {
		records = strings.Replace(records, `{"v":1,`, `{"id":"`+id+`","v":1,`, 1)
	}
	for name, content := range map[string]string{"r": records, "logged": "starting\n" + records, "empty": ""} {
		servetest.Check(t, os.WriteFile(name, []byte(content), 0o600))
	}
	run := func(args string) finished {
		return invoke(t, strings.NewReader(records), append([]string{"why"}, strings.Fields(args)...)...)
	}
	for _, c := range []struct {
		args   string
		status int
		words  string
	}{
		{"r", 0, "requests from 2026-01-01 00:00:00 to 00:00:09 UTC Where the time went, summed over 4 requests"},
		{"r - logged", 0, "logged: skipped 1 on line 1"},
		{"r - logged", 0, "Left out as copies: 8 records. Each of those requests counts once. Where the time went, summed over 4"},
		{"r --where id=twice --skip 3s", 0, "with id=twice Where the time went, summed over 1 request"},
		{"- --since 00:00:03 --until 00:00:04", 0, "requests from 2026-01-01 00:00:03 to 00:00:05 UTC"},
		{"r --since 00:00:08.5", 0, "to 00:00:09 UTC"}, // a request is open, and none begins
		{"r --format markdown", 0, "### Where the time went"},
		{"r --format json", 0, `"incidents": [`},
		{"r --id once", 0, "once · 2026-01-01 00:00:04.000 UTC Where its 3.00 s went"},
		{"r --id twice", 0, "Where its 1.00 s went"},
		{"r --id twice --format md", 0, "### Where its 2.00 s went"},
		{"r --id twice --format json", 0, "2 requests have the id"},
		{"r --id twice --format json", 0, `"start": "2026-01-01T00:00:03Z"`},
		{"r --id twice --format json --until 00:00:03", 0, `"start": "2026-01-01T00:00:02Z"`},

		{"r --id never", 1, `no request in r has the id "never"`},
		{"r --id once --until 00:00:03", 1, "the first began at 2026-01-01 00:00:04"},
		{"r --since 14:05", 1, "no request began from 2026-01-01 14:05:00 UTC onwards: the records run from 2026-01-01 00:00:00 to 00:00:09"},
		{"r --since 00:00:04 --until 00:00:02", 1, "is not before --until"},
		{"r --since noon", 2, "--since: \"noon\" is not a time"},
		{"r --format csv", 2, "use text, markdown or json"},
		{"r --output r", 1, "would overwrite"},
		{"empty --since 14:05", 1, "it is empty"},
	} {
		t.Run(c.args, func(t *testing.T) { run(c.args).want(t, c.status, c.words) })
	}
	run("r --output o.md").want(t, 0)
	if got := contentOf("o.md"); !strings.HasPrefix(got, "## tokwire why") {
		t.Errorf("o.md holds %q", got)
	}
}

func TestEveryFormatThatIsCompletedWorks(t *testing.T) {
	t.Parallel()
	script := output(t, 0, "completion bash")
	for _, command := range []string{"why", "report"} {
		_, rest, _ := strings.Cut(script, `"`+command+` --format "*) words='`)
		formats, _, found := strings.Cut(rest, "'")
		if !found {
			t.Errorf("no formats are offered for %s", command)
		}
		for format := range strings.FieldsSeq(formats) {
			output(t, 0, command+" testdata/records.jsonl --format "+format)
		}
	}
}
