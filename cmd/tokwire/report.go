package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/tokwire/tokwire/internal/report"
)

type reportCmd struct {
	Files  []string    `arg:"" name:"file" help:"Records as JSON Lines, plain or gzip. - is standard input."`
	Report reportFlags `embed:""`
}

func (*reportCmd) Help() string {
	return `Lines that are not records, such as log lines, are skipped and counted. ITL percentiles and token timelines need records that were made with --arrivals, or by "tokwire run".

Examples:

	tokwire report records.jsonl
	tokwire report records.jsonl --by model --skip 10s
	tokwire report new.jsonl --baseline old.jsonl --format markdown
	tokwire report records.jsonl --slo ttft=500ms,tpot=50ms --min-goodput 99%
	tokwire report records.jsonl.gz --output report.html`
}

func (c *reportCmd) Run(con *console) error {
	w, err := newReportWriter(con, &c.Report, c.Files)
	if err != nil {
		return err
	}
	defer w.out.Close()
	r, err := summariseFiles(con, c.Files, c.Report.Skip, w.builder, w.add)
	if err != nil {
		return err
	}
	if !report.IsField(r.By) && len(r.Groups) == 1 && r.Groups[0].Name == report.None {
		return fmt.Errorf("--by: no record has a label %q: use %s, or the NAME of a --label", r.By, groupFields)
	}
	if err := w.write(r); err != nil {
		return err
	}
	return w.judge(r)
}

// errNoRecords explains an input that gave nothing to report.
func errNoRecords(files []string, skipped, warmUp int) error {
	names := strings.Join(files, ", ")
	if names == "-" {
		names = "standard input"
	}
	switch {
	case warmUp > 0:
		return fmt.Errorf("--skip leaves none of the %d requests in %s: give a shorter time", warmUp, names)
	case skipped > 0:
		return fmt.Errorf("no records in %s, only %d other lines: a record is one line of JSON, as serve and run write to --records "+
			"(jq -c puts indented records back on one line)", names, skipped)
	}
	return errors.New("no records in " + names + ": it is empty")
}
