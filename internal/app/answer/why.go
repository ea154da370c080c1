package answer

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"
	"unique"

	"github.com/tokwire/tokwire/internal/analysis/plan"
	"github.com/tokwire/tokwire/internal/analysis/why"
	"github.com/tokwire/tokwire/internal/app/console"
	"github.com/tokwire/tokwire/internal/history"
	"github.com/tokwire/tokwire/internal/present"
)

// ValidateWhy reports a wrong value. It opens no file.
func (o Options) ValidateWhy() error {
	s, err := o.parse()
	if err == nil && !slices.Contains([]string{"text", "markdown", "json"}, s.Format) {
		return fmt.Errorf("--format: why has no %q: use text, markdown or json", s.Format)
	}
	return err
}

// Why is "tokwire why", on the sources with these names. With an id, it explains the requests that have it.
func Why(con *console.Streams, names []string, id string, o Options) error {
	s, err := o.parse()
	if err != nil {
		return err
	}
	out, err := newOutput(con, s.Output, names)
	if err != nil {
		return err
	}
	r, err := s.open(con, names, s.bounds)
	if err != nil {
		return err
	}
	findsByID := id != "" && r.options.Filter.Period.IsZero()
	if findsByID {
		if err := r.input.NarrowTo(id); err != nil {
			return err
		}
	}
	withID := map[int]history.Entry{}         // by place
	values := map[int]unique.Handle[string]{} // of --by, by place
	var remedies plan.Trials
	report, err := r.analyse(func(e history.Entry) error {
		if id == "" && r.options.Filter.Period.Holds(e.Time) {
			remedies.Add(e.Record)
		}
		if by := r.options.By; len(by) > 0 && r.options.Filter.Chooses(e) {
			values[e.Place] = unique.Make(by.Group(e.Record))
		}
		if id != "" && (e.ID == id || e.ServerID == id) {
			withID[e.Place] = e
		}
		return nil
	})
	if err != nil {
		return err
	}
	// A stuck engine has requests that are open in the period, and none that begin in it.
	err = r.check(con, report)
	_, noneBegan := errors.AsType[emptyPeriodError](err)
	isStuck := noneBegan && !report.StillOpen.IsZero() && !report.Period.Reversed()
	lacksID := noneBegan && findsByID
	if err != nil && !isStuck && !lacksID {
		return err
	}
	if len(values) > 0 {
		chosen := r.causes.Of(func(place int) bool { return values[place] != unique.Handle[string]{} })
		report.Why.Groups = chosen.Groups(func(place int) string { return values[place].Value() })
	}

	found := present.NewCauses(report.Why)
	present.AddTrials(found.Problems, remedies.Advise)

	switch {
	case id != "":
		requests, err := r.explain(id, withID)
		if err != nil {
			return err
		}
		return out.finish(writeRequests(con, out, s.Format, requests))
	case s.Format == "json":
		warnOfSources(con, report)
		return out.finish(present.WriteJSON(out, found))
	}
	return out.finish(draw(out, s.Format, present.Why(report, found, time.Now())))
}

// explain returns those of the entries that the flags choose, the earliest first.
func (r *reading) explain(id string, entries map[int]history.Entry) ([]why.Request, error) {
	var all, chosen []why.Request
	for _, place := range slices.Sorted(maps.Keys(entries)) {
		request, isKnown := r.causes.At(place)
		if !isKnown {
			continue
		}
		all = append(all, request)
		if r.options.Filter.Chooses(entries[place]) {
			chosen = append(chosen, request)
		}
	}
	byStart := func(a, b why.Request) int { return a.Start.Compare(b.Start) }
	switch {
	case all == nil:
		return nil, fmt.Errorf("--id: no request in %s has the id %q: give the whole id or response_id of a record that has a duration_ms", r.names(), id)
	case chosen == nil:
		return nil, fmt.Errorf("--id: the other flags leave out every request with the id %q: the first began at %s UTC",
			id, slices.MinFunc(all, byStart).Start.UTC().Format(time.DateTime))
	}
	slices.SortStableFunc(chosen, byStart)
	return chosen, nil
}

// writeRequests writes only the slowest in JSON, so that the output is one object however many there are.
func writeRequests(con *console.Streams, w io.Writer, format string, requests []why.Request) error {
	if format == "json" {
		slowest := slices.MaxFunc(requests, func(a, b why.Request) int { return cmp.Compare(a.PartsMs.Total(), b.PartsMs.Total()) })
		if len(requests) > 1 {
			fmt.Fprintf(con.Err, "tokwire: %d requests have the id, and this is the slowest: choose another with --since and --until\n", len(requests))
		}
		return present.WriteJSON(w, present.NewAccount(slowest))
	}
	for i, request := range requests {
		if i > 0 {
			fmt.Fprintln(w)
		}
		if err := draw(w, format, present.WhyRequest(request)); err != nil {
			return err
		}
	}
	return nil
}
