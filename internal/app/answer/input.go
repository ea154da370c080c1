package answer

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/analysis/fleet"
	"github.com/tokwire/tokwire/internal/app/console"
	"github.com/tokwire/tokwire/internal/app/s3"
	"github.com/tokwire/tokwire/internal/history"
	"github.com/tokwire/tokwire/internal/present"
)

// Fields names, for messages, what --by and --where take apart from labels and tags.
const Fields = "a field of the record such as model, upstream or outcome, time:DURATION in --by"

// reading is one input, with what is asked of it and what the analysis has kept of it.
type reading struct {
	input   *history.Input
	options analysis.Options
	causes  *analysis.Causes
}

// open prepares the sources with these names, for the requests that the flags choose.
func (s *settings) open(con *console.Streams, names []string, bounds history.Bounds) (*reading, error) {
	sources, err := history.Open(names, con.In, s3.Open)
	if err != nil {
		return nil, err
	}
	r := s.read(history.NewInput(sources, history.Options{Skip: s.Skip, NewJoin: fleet.NewJoin}))
	var covered history.Period
	if bounds.NeedRecords() {
		covered, err = r.input.Extent()
	}
	r.options.Filter.Period = bounds.Period(covered)
	r.input.Narrow(r.options.Filter.Period)
	r.causes = analysis.NewCauses(r.options.Filter.Period)
	return r, err
}

func (s *settings) read(input *history.Input) *reading {
	return &reading{input: input, options: s.analysis, causes: analysis.NewCauses(history.Period{})}
}

// analyse also gives every entry to each, which may be nil.
func (r *reading) analyse(each func(history.Entry) error) (*analysis.Report, error) {
	return analysis.Analyse(r.input, r.options, r.causes, each)
}

// check fails if the flags chose no request, or named what no request has. Otherwise it says on standard error what was skipped.
func (r *reading) check(con *console.Streams, report *analysis.Report) error {
	if err := r.checkRecords(con); err != nil {
		return err
	}
	if r.input.Records == 0 {
		return emptyPeriodError{report.Period, r.input.Covered}
	}
	for _, name := range report.UnknownNames {
		flag := "--by"
		if r.options.Filter.Where[name] != nil {
			flag = "--where"
		}
		switch {
		case name == "conversation" || name == "turn":
			return fmt.Errorf("%s %s: no record has a conversation: they come from APIs such as chat, unless --no-conversations is set", flag, name)
		case !history.IsField(name):
			return fmt.Errorf("%s: no record has a label %q, or a tag of that name: use %s, or the NAME of a --label or --tag", flag, name, Fields)
		}
	}
	switch {
	case report.Requests > 0:
		return nil
	case report.WarmUpRequests > 0:
		return fmt.Errorf("--skip leaves none of the %d requests in %s: give a shorter time", report.WarmUpRequests, r.names())
	case report.OutsidePeriodRequests > 0:
		return emptyPeriodError{report.Period, r.input.Covered}
	}
	return fmt.Errorf("--where: none of the %d requests in %s has %s", report.OtherRequests, r.names(), strings.Join(report.Where.Conditions(), " and "))
}

// checkRecords is the part of check that needs no report.
func (r *reading) checkRecords(con *console.Streams) error {
	var skipped []string
	for i, name := range r.input.Names() {
		for _, skip := range r.input.Skips[i] {
			skipped = append(skipped, fmt.Sprintf("%s: skipped %s", name, skip))
		}
	}
	for _, missing := range r.input.Missing {
		fmt.Fprintln(con.Err, "tokwire: left out", missing.Error)
	}
	switch {
	case r.input.Unread > 0:
	case r.input.Records == 0 && skipped == nil:
		return errors.New("no records in " + r.names() + ": it is empty")
	case r.input.Records == 0:
		lead := "no records in " + r.names() + ": a record is a JSON object, so give the file that serve or run wrote to --records"
		return errors.New(strings.Join(slices.Insert(skipped, 0, lead), "\n  "))
	}
	for _, line := range skipped {
		fmt.Fprintln(con.Err, "tokwire:", line)
	}
	return nil
}

func (r *reading) names() string { return strings.Join(r.input.Names(), ", ") }

// emptyPeriodError explains a period in which no request began.
type emptyPeriodError struct{ period, covered history.Period }

func (e emptyPeriodError) Error() string {
	switch {
	case e.covered.IsZero():
		return "--since and --until need records that say when they began, and these do not"
	case e.period.Reversed():
		return fmt.Sprintf("--since, %s UTC, is not before --until, %s UTC: the records run %s",
			e.period.Since.Format(time.DateTime), e.period.Until.Format(time.DateTime), present.Period(e.covered))
	}
	return fmt.Sprintf("no request began %s: the records run %s", present.Period(e.period), present.Period(e.covered))
}
