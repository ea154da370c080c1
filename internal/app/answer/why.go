package answer

import (
	"cmp"
	"errors"
	"fmt"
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
	return cmp.Or(err, s.checkDocumentFormat("why"))
}

// Why is "tokwire why", on the sources with these names. With an id, it explains the requests that have it.
func Why(con *console.Streams, names []string, id string, o Options) error {
	w, err := NewWriter(con, o, names, false)
	if err != nil {
		return err
	}
	r, err := w.open(con, names, w.bounds)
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
	if id != "" {
		requests, err := r.explain(id, withID)
		if err != nil {
			return err
		}
		return w.out.finish(w.drawRequests(requests))
	}

	if len(values) > 0 {
		chosen := r.causes.Of(func(place int) bool { return values[place] != unique.Handle[string]{} })
		report.Why.Groups = chosen.Groups(func(place int) string { return values[place].Value() })
	}
	found := present.NewCauses(report.Why)
	present.AddTrials(found.Problems, remedies.Advise)
	w.warnOfSources(report)
	return w.out.finish(w.draw(found, present.Why(report, found, time.Now())))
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

// drawRequests writes only the slowest in JSON, so that the output is one object however many there are.
func (w *Writer) drawRequests(requests []why.Request) error {
	if w.Format == "json" && len(requests) > 1 {
		fmt.Fprintf(w.con.Err, "tokwire: %d requests have the id, and this is the slowest: choose another with --since and --until\n", len(requests))
		slowest := slices.MaxFunc(requests, func(a, b why.Request) int { return cmp.Compare(a.PartsMs.Total(), b.PartsMs.Total()) })
		requests = []why.Request{slowest}
	}
	for i, request := range requests {
		if i > 0 {
			fmt.Fprintln(w.out)
		}
		if err := w.draw(present.NewAccount(request), present.WhyRequest(request)); err != nil {
			return err
		}
	}
	return nil
}
