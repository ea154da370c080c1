package web

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/history"
	"github.com/tokwire/tokwire/internal/present"
)

// The bounds of a saved page.
const (
	readyGroups    = 60 // the commonest values of each facet in turn
	readyIncidents = 20 // the costliest

	heldWhole      = 2000 // an input of no more requests is held whole; the rest apply to a larger one
	heldPerTrouble = 100
	heldPerPeriod  = 150     // around an incident
	heldPoints     = 200_000 // of all curves together
)

// saved is the data of a saved page.
type saved struct {
	Command []string `json:"command"` // that serves the same input, but for these three flags
	Since   string   `json:"since,omitempty"`
	Until   string   `json:"until,omitempty"`
	By      string   `json:"by,omitempty"`

	Result *present.Illustrated `json:"result,omitempty"`
	Views  []readyView          `json:"views"` // the whole comes first
	List   *list                `json:"list"`
	Listed int                  `json:"listed"`

	Partial       string                    `json:"partial,omitempty"` // says so, if it holds only some requests
	Requests      []heldRequest             `json:"requests"`
	Conversations map[string]*present.Sheet `json:"conversations"` // by id
}

type readyView struct {
	Choices present.Choices `json:"choices"`
	Implied present.Choices `json:"implied"` // the filters that all its requests pass
	View    *view           `json:"view"`

	viewer *viewer
}

type heldRequest struct {
	Bar   present.Bar    `json:"bar"`
	Row   present.Row    `json:"row"`
	Dot   *present.Dot   `json:"dot,omitempty"`
	Sheet *present.Sheet `json:"sheet"`

	// The page picks requests by these.
	IDs      []string          `json:"ids"`
	Values   map[string]string `json:"values"`
	Troubles []string          `json:"troubles,omitempty"`
	Text     string            `json:"text"`
}

// Save writes the answer as one HTML file that needs nothing else. The causes and the options are those that gave the
// answer. It scans the input twice, so one from a pipe must have been kept.
func Save(w io.Writer, input *history.Input, causes *analysis.Causes, answer *present.Answer, options analysis.Options) error {
	p := newPage(input, options)
	p.causes = causes
	p.answer = answer
	p.problems = present.ProblemSums(answer.Why)
	threads := analysis.Threads{}
	err := input.Scan(history.Period{}, func(e history.Entry) error {
		if options.Filter.Chooses(e) {
			threads.Add(e.Record)
		}
		return p.survey(e)
	})
	if err != nil {
		return err
	}
	file, err := p.saved(threads)
	if err != nil {
		return err
	}
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	if err := cmp.Or(json.NewEncoder(packer).Encode(file), packer.Close()); err != nil {
		return err
	}
	return writeDocument(w, reportKind, packed.Bytes())
}

func (p *page) saved(threads analysis.Threads) (*saved, error) {
	views, err := p.readyViews()
	if err != nil {
		return nil, err
	}
	h := newHolder(p, threads)
	err = p.scan(context.Background(), p.options.Filter.Period, func(e history.Entry) {
		for _, ready := range views {
			ready.viewer.add(e)
		}
		h.add(e)
	})
	if err != nil {
		return nil, err
	}
	for i, ready := range views {
		views[i].View = ready.viewer.view()
		views[i].Implied = ready.viewer.facets.shared(ready.viewer.latest.Offered)
		if ready.Choices["from"] != "" { // its incidents and charts also cover requests that began before it
			views[i].Implied = views[0].Implied
		}
	}

	own := present.PeriodChoices(p.options.Filter.Period)
	file := &saved{
		Command: p.command(), Since: own["from"], Until: own["to"], By: strings.Join(p.options.By, ","),
		Result: p.answer.Result(), Views: views, List: p.emptyList(), Listed: firstListed,
	}
	h.fill(file, views)
	return file, nil
}

// readyViews chooses the whole, the commonest groups and the costliest incidents. A group has only the usual grouping.
func (p *page) readyViews() ([]readyView, error) {
	var groups, incidents []present.Choices
	values := map[string][]string{}
	for _, facet := range p.facets.names() {
		values[facet] = p.facets.commonest(facet, p.answer.Requests, readyGroups)
	}
	for rank := range readyGroups {
		for _, facet := range p.facets.names() {
			if rank < len(values[facet]) && len(groups) < readyGroups {
				groups = append(groups, present.Choices{facet: values[facet][rank]})
			}
		}
	}
	for _, problem := range p.problems[:min(len(p.problems), readyIncidents)] {
		incidents = append(incidents, problem.Worst.Link)
	}

	var views []readyView
	for i, choices := range slices.Concat([]present.Choices{{}}, incidents, groups) {
		query := url.Values{}
		for name, value := range choices {
			query.Set(name, value)
		}
		var groupings []string
		if i == 0 || query.Has("from") {
			groupings = p.groupings()
		}
		v, err := p.newViewer(query, groupings...)
		if err != nil {
			return nil, err
		}
		v.latest.Limit = clockRequests
		v.list.top.Limit = heldPerPeriod
		views = append(views, readyView{Choices: choices, viewer: v})
	}
	views[0].viewer.list.top.Limit = heldWhole
	return views, nil
}

func (p *page) command() []string {
	command := []string{"tokwire", "view"}
	for _, name := range p.input.Names() {
		if _, err := os.Stat(name); err != nil { // a pipe, or the memory of a run
			name = "RECORDS"
		}
		command = append(command, name)
	}
	if skip := p.input.AfterWarmUp().Since.Sub(p.input.Covered.Since); skip > 0 {
		command = append(command, "--skip", skip.String())
	}
	if len(p.options.SLO) > 0 {
		command = append(command, "--slo", p.options.SLO.String())
	}
	for _, condition := range p.options.Filter.Where.Conditions() {
		command = append(command, "--where", condition)
	}
	return command
}
