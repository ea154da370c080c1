// Package answer is the commands that answer from records: report, why, view and plan, and the report of run. Each reads
// its input through package history, has package analysis work it out, and writes what package present makes of that.
package answer

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/analysis/compare"
	"github.com/tokwire/tokwire/internal/history"
)

// Options are the flags of these commands, as they were given. Each command has some of them.
type Options struct {
	Since, Until string
	Where        []string
	Skip         time.Duration

	By         []string
	SLO        string
	MinGoodput string
	Baseline   []string
	FailIf     []string
	Behind     []string

	Format string
	Output string
}

// settings are Options that have been parsed and checked.
type settings struct {
	Options
	bounds     history.Bounds
	analysis   analysis.Options // its filter lacks the period, which may depend on the records
	minGoodput analysis.MinGoodput
	gates      []compare.Gate
}

// Validate reports a wrong value or combination for a report. It opens no file.
func (o Options) Validate(sweeps bool) error {
	s, err := o.parse()
	switch {
	case err != nil:
		return err
	case !slices.Contains([]string{"text", "markdown", "json", "csv", "html", "svg", "mooncake"}, s.Format):
		return fmt.Errorf("--format: there is no %q: use text, markdown, json, csv, html or mooncake, or svg for a sweep", s.Format)
	case !sweeps && s.Format == "svg":
		return errors.New("svg is the curve of a sweep: use it with tokwire run --sweep, or choose html for the charts of one run")
	case sweeps && len(s.Baseline) > 0:
		return errors.New("--baseline does not go with --sweep: keep --records of each sweep, and compare them with tokwire report --by NAME")
	case s.Format == "mooncake" && len(s.Baseline)+len(s.Behind)+len(s.FailIf)+len(s.MinGoodput) > 0:
		return errors.New("mooncake only lists requests: leave out --baseline, --behind, --fail-if and --min-goodput")
	case len(s.Baseline) > 0 && s.Format == "csv":
		return errors.New("--baseline has no place in csv, which lists the requests of one run: use another --format")
	case len(s.Behind) > 0 && s.Format == "csv":
		return errors.New("--behind has no place in csv, which lists the requests of one side: use another --format")
	}
	return nil
}

// ValidateRun is Validate for the report of a load that is still to be sent.
func (o Options) ValidateRun(sweeps bool) error {
	if o.format() == "mooncake" {
		return errors.New("mooncake is made from saved records: add --records FILE, and then use tokwire report FILE --format mooncake")
	}
	return o.Validate(sweeps)
}

// checkDocumentFormat is for a command that has only a document and its JSON.
func (s *settings) checkDocumentFormat(command string) error {
	if slices.Contains([]string{"text", "markdown", "json"}, s.Format) {
		return nil
	}
	return fmt.Errorf("--format: %s has no %q: use text, markdown or json", command, s.Format)
}

func (o Options) parse() (s settings, err error) {
	s.Options = o
	s.Baseline = namedFiles(o.Baseline)
	s.Behind = namedFiles(o.Behind)
	s.Format = o.format()
	if o.Output == "-" {
		s.Output = ""
	}
	now := time.Now()
	if s.bounds.Since, err = history.ParseMoment(o.Since, now); err != nil {
		return s, fmt.Errorf("--since: %w", err)
	}
	if s.bounds.Until, err = history.ParseMoment(o.Until, now); err != nil {
		return s, fmt.Errorf("--until: %w", err)
	}
	if s.analysis.Filter.Where, err = history.ParseWhere(o.Where); err != nil {
		return s, fmt.Errorf("--where: %w", err)
	}
	if o.Skip < 0 {
		return s, errors.New("--skip cannot be negative")
	}
	if s.analysis.By, err = analysis.ParseBy(o.By...); err != nil {
		return s, fmt.Errorf("--by: %w", err)
	}
	return s, s.parseObjectives()
}

func (s *settings) parseObjectives() (err error) {
	const addSLO = "needs bounds to meet: add --slo, such as --slo ttft=500ms"
	if s.analysis.SLO, err = analysis.ParseSLO(s.SLO); err != nil {
		return fmt.Errorf("--slo: %w", err)
	}
	for _, rule := range s.FailIf {
		gate, err := compare.ParseGate(rule)
		if err != nil {
			return fmt.Errorf("--fail-if: %w", err)
		}
		if gate.NeedsSLO() && len(s.analysis.SLO) == 0 {
			return errors.New("--fail-if: goodput " + addSLO)
		}
		s.gates = append(s.gates, gate)
	}
	// Without the flag only a sweep has a use for it, to judge its values by.
	if s.minGoodput, err = analysis.ParseMinGoodput(cmp.Or(s.MinGoodput, "99%")); err != nil {
		return fmt.Errorf("--min-goodput: %w", err)
	}
	if s.MinGoodput != "" && len(s.analysis.SLO) == 0 {
		return errors.New("--min-goodput " + addSLO)
	}
	return nil
}

// format is the format that was named, in full or by its extension, or else the one that suits the output's name.
func (o Options) format() string {
	byExtension := map[string]string{"md": "markdown", "markdown": "markdown", "json": "json", "csv": "csv", "html": "html", "htm": "html", "svg": "svg"}
	if o.Format != "" {
		return cmp.Or(byExtension[o.Format], o.Format)
	}
	extension := strings.TrimPrefix(strings.ToLower(filepath.Ext(o.Output)), ".")
	return cmp.Or(byExtension[extension], "text")
}

// namedFiles drops an empty name, which is how a script or a variable says that there is no file.
func namedFiles(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == "" })
}
