package answer

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/analysis/plan"
	"github.com/tokwire/tokwire/internal/app/console"
	"github.com/tokwire/tokwire/internal/present"
)

// ValidatePlan reports a wrong value. It opens no file.
func (o Options) ValidatePlan() error {
	s, err := o.parse()
	switch {
	case err != nil:
		return err
	case !slices.Contains([]string{"text", "markdown", "json"}, s.Format):
		return fmt.Errorf("--format: plan has no %q: use text, markdown or json", s.Format)
	case s.analysis.SLO.Limit(analysis.FirstContent)+s.analysis.SLO.Limit(analysis.MaxGap) > 0:
		return errors.New("--slo: plan predicts only ttft, tpot and duration")
	case s.minGoodput.Share() == 0:
		return errors.New("--min-goodput: plan needs a share of the requests, such as 99%")
	case s.analysis.By.HasTime():
		return errors.New("--by: plan cannot split by time: choose a period with --since and --until")
	}
	return nil
}

// Plan is "tokwire plan", on the sources with these names. otherTraffic names those to play in their place.
func Plan(con *console.Streams, names, otherTraffic []string, change plan.Change, o Options) error {
	if readersOfStdin(names, otherTraffic) > 1 {
		return console.Exit(console.StatusUsage, errors.New("standard input can be only one side: give a file for the other"))
	}
	s, err := o.parse()
	if err != nil {
		return err
	}
	out, err := newOutput(con, s.Output, slices.Concat(names, otherTraffic))
	if err != nil {
		return err
	}
	q := plan.Question{Change: change, SLO: s.analysis.SLO, MinGoodput: s.minGoodput.Share(), By: s.analysis.By}
	otherTraffic = namedFiles(otherTraffic)
	if len(otherTraffic) > 0 {
		if q.Traffic, err = Traffic(con, otherTraffic, Options{By: o.By}); err != nil {
			return fmt.Errorf("--traffic: %w", err)
		}
		s.analysis.By = nil // The groups are those of the other traffic.
	}
	chosen, others, err := s.hold(con, names)
	if err != nil {
		return err
	}
	records := plan.WithNeighbours(chosen, others)
	if len(records) > len(chosen) {
		isChosen := map[*accounting.Record]bool{}
		for _, r := range chosen {
			isChosen[r] = true
		}
		q.Chooses = func(r *accounting.Record) bool { return isChosen[r] }
	}
	answer := present.NewPlan(plan.New(records, q), q.Traffic != nil)
	if s.Format == "json" {
		return out.finish(present.WriteJSON(out, answer))
	}
	return out.finish(draw(out, s.Format, answer.Document()))
}
