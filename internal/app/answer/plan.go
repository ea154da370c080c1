package answer

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tokwire/tokwire/internal/analysis/plan"
	"github.com/tokwire/tokwire/internal/app/console"
	"github.com/tokwire/tokwire/internal/present"
)

// ValidatePlan reports a wrong value. It opens no file.
func (o Options) ValidatePlan(change plan.Change) error {
	s, err := o.parse()
	switch {
	case err != nil:
		return err
	case !slices.Contains([]string{"text", "markdown", "json"}, s.Format):
		return fmt.Errorf("--format: plan has no %q: use text, markdown or json", s.Format)
	}
	return s.question(change).Check()
}

func (s *settings) question(change plan.Change) plan.Question {
	return plan.Question{Change: change, SLO: s.analysis.SLO, MinGoodput: s.minGoodput.Share(), By: s.analysis.By}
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
	q := s.question(change)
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
	answer := present.NewPlan(plan.OfChosen(chosen, others, q), q.Traffic != nil)
	if s.Format == "json" {
		return out.finish(present.WriteJSON(out, answer))
	}
	return out.finish(draw(out, s.Format, answer.Document()))
}
