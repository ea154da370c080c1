package answer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/analysis/compare"
	"github.com/tokwire/tokwire/internal/analysis/sweep"
	"github.com/tokwire/tokwire/internal/app/console"
	"github.com/tokwire/tokwire/internal/explain"
	"github.com/tokwire/tokwire/internal/present"
)

// statusTooSlow lets CI tell a slow server from a failure to measure it.
const statusTooSlow = 3

// Check applies --fail-if and --min-goodput. A figure that cannot be checked is a failure to measure, and has that status.
func (w *Writer) Check(a *present.Answer) error {
	gatesThat := func(outcome compare.Outcome) error {
		if a.Comparison == nil || a.Comparison.GatesThat(outcome) == "" {
			return nil
		}
		return errors.New(explain.Printable(a.Comparison.GatesThat(outcome)))
	}
	// Whoever reads only the log of a CI job must not take these for a pass.
	if err := gatesThat(compare.Undecided); err != nil && w.Format != "text" {
		fmt.Fprintln(w.con.Err, "tokwire:", err)
	}
	if err := cmp.Or(gatesThat(compare.Failed), w.checkGoodput(a)); err != nil {
		return console.Exit(statusTooSlow, err)
	}
	return gatesThat(compare.Unknown)
}

func (w *Writer) checkGoodput(a *present.Answer) error {
	met := func(p sweep.Point) bool { return p.Met != nil && *p.Met }
	switch {
	case w.MinGoodput == "":
		return nil
	case a.Sweep != nil && !slices.ContainsFunc(a.Sweep.Points, met):
		return fmt.Errorf("no value reached a goodput of %s", w.minGoodput)
	case a.Sweep != nil: // A sweep is meant to go past the limit.
		return nil
	case w.minGoodput.ReachedBy(a.Goodput.Requests, &a.Summary):
		return nil
	case a.Goodput.Unknown == a.Requests:
		return fmt.Errorf("goodput is not shown to reach %s, since no request has the figures that --slo bounds", w.minGoodput)
	}
	return fmt.Errorf("goodput is below %s: %d of %d requests met the SLO, %.2f a second",
		w.minGoodput, a.Goodput.Requests, a.Requests, analysis.OrZero(a.Goodput.PerSecond))
}
