package answer

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tokwire/tokwire/internal/analysis/plan"
	"github.com/tokwire/tokwire/internal/app/console"
	"github.com/tokwire/tokwire/internal/present"
)

// ValidatePlan reports a wrong value. It opens no file.
func (o Options) ValidatePlan(change plan.Change) error {
	s, err := o.parse()
	return cmp.Or(err, s.checkDocumentFormat("plan"), s.question(change).Check())
}

func (s *settings) question(change plan.Change) plan.Question {
	return plan.Question{Change: change, SLO: s.analysis.SLO, MinGoodput: s.minGoodput.Share(), By: s.analysis.By}
}

// Plan is "tokwire plan", on the sources with these names. otherTraffic names those to play in their place.
func Plan(con *console.Streams, names, otherTraffic []string, change plan.Change, o Options) error {
	if err := checkStdin(names, otherTraffic); err != nil {
		return err
	}
	w, err := NewWriter(con, o, slices.Concat(names, otherTraffic), false)
	if err != nil {
		return err
	}
	q := w.question(change)
	otherTraffic = namedFiles(otherTraffic)
	if len(otherTraffic) > 0 {
		if q.Traffic, err = Traffic(con, otherTraffic, Options{By: o.By}); err != nil {
			return fmt.Errorf("--traffic: %w", err)
		}
		w.analysis.By = nil // The groups are those of the other traffic.
	}
	chosen, others, err := w.hold(con, names)
	if err != nil {
		return err
	}
	answer := present.NewPlan(plan.OfChosen(chosen, others, q), q.Traffic != nil)
	return w.out.finish(w.draw(answer, answer.Document()))
}
