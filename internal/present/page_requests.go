package present

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/analysis/why"
	"github.com/tokwire/tokwire/internal/explain"
	"github.com/tokwire/tokwire/internal/history"
	"github.com/tokwire/tokwire/internal/note"
)

// Request is a record on the page.
type Request struct {
	*accounting.Record
	N   int // which a link opens it by
	Why why.Request
}

// Bar is a request's timeline.
type Bar struct {
	N        int              `json:"n"`
	ID       string           `json:"id,omitempty"`
	Upstream string           `json:"upstream"`
	From     float64          `json:"from"`
	To       float64          `json:"to"`
	Title    string           `json:"title"`
	Phases   []analysis.Phase `json:"phases"`
	Failed   bool             `json:"failed,omitempty"`
	Pale     bool             `json:"pale,omitempty"` // it only shares the engine with those that were chosen
}

// Bar lays the request out in time.
func (r Request) Bar() Bar {
	from := analysis.EpochMs(r.Record)
	return Bar{
		N: r.N, ID: history.Clip(r.ID), Upstream: history.Clip(history.Replica(r.Record)), From: from, To: from + history.OpenMs(r.Record),
		Title:  joined(r.ID, labels(r.Labels, r.Tags), r.ttftWords(), duration(r.DurationMs), r.ending()),
		Phases: analysis.Phases(r.Record, r.Why.PartsMs), Failed: r.Outcome != accounting.OK,
	}
}

// Strip is a bar in a list.
type Strip struct {
	Bar
	Name    string `json:"name"`
	Figures string `json:"figures"`
}

// Strip gives the longest gap in place of the TTFT if that is what the request was chosen by, or if it hung.
func (r Request) Strip(byGap bool, stamp Stamp) Strip {
	worst := r.ttftWords()
	if byGap || explain.FinalStallMs(r.Record) != nil {
		worst = "gap " + duration(explain.LongestGapMs(r.Record))
	}
	size := r.Outcome
	if r.Outcome == accounting.OK && r.OutputTokens != nil {
		size = whole(*r.OutputTokens) + " tok"
	}
	return Strip{r.Bar(), joined(stamp.of(r.Time), history.Replica(r.Record), r.Model), joined(worst, size, duration(r.DurationMs))}
}

func (r Request) ttft() string {
	if ms := explain.LeastTTFTMs(r.Record); ms != nil {
		return marked(analysis.Value{Number: ms, Limit: analysis.AtLeast}, duration)
	}
	if r.HasNote(note.Buffered) || r.HasNote(note.TTFTUpperBound) {
		return marked(analysis.Value{Number: r.TTFTMs, Limit: analysis.AtMost}, duration)
	}
	return duration(r.TTFTMs)
}

func (r Request) ttftWords() string {
	if r.ttft() == absent {
		return ""
	}
	return "TTFT " + r.ttft()
}

func (r Request) decodeRate(show format) string {
	if r.HasNote(note.Buffered) || r.Attribution == accounting.Estimated {
		return marked(analysis.Value{Number: r.DecodeTPS, Limit: analysis.Roughly}, show)
	}
	return show(r.DecodeTPS)
}

func (r Request) ending() string {
	if r.Outcome == accounting.OK {
		return cmp.Or(r.FinishReason, r.Outcome)
	}
	return r.Outcome
}

func (r Request) status() string {
	if r.Status == 0 {
		return absent
	}
	return strconv.Itoa(r.Status)
}

func labels(sets ...map[string]string) string {
	var pairs []string
	for _, set := range sets {
		for _, name := range slices.Sorted(maps.Keys(set)) {
			pairs = append(pairs, name+"="+set[name])
		}
	}
	return strings.Join(pairs, " ")
}

// RequestsTable is the list of requests, without its rows.
func RequestsTable(labelled bool) *Section {
	l := &Section{Head: []string{"start (UTC)", "id", "upstream", "model"}}
	if labelled {
		l.Head = append(l.Head, "labels and tags")
	}
	l.Styles = slices.Concat([]string{"short"}, slices.Repeat([]string{"words"}, len(l.Head)-1), []string{"words trouble"})
	l.Head = append(l.Head, "ending", "status", "prompt", "cached", "output", "TTFT", "tok/s", "longest gap", "duration")
	return l
}

// Row is a row of that list.
func (r Request) Row(labelled bool, stamp Stamp) Row {
	cells := []string{cmp.Or(stamp.of(r.Time), fmt.Sprint("#", r.N)), r.ID, history.Replica(r.Record), r.Model}
	if labelled {
		cells = append(cells, labels(r.Labels, r.Tags))
	}
	ending := r.ending()
	if r.Verdict == accounting.Disagrees {
		ending += ", disagrees" + r.claimAndWire()
	}
	if r.CacheMiss != "" {
		ending += ", cache miss"
	}
	cells = append(cells, ending, r.status(), tokens(asFloat(r.PromptTokens)), tokens(asFloat(r.CachedTokens)), tokens(asFloat(r.OutputTokens)),
		r.ttft(), r.decodeRate(tokens), duration(explain.LongestGapMs(r.Record)), duration(r.DurationMs))
	for i, text := range cells {
		cells[i] = cmp.Or(history.Clip(text), absent)
	}
	return Row{Cells: cells, N: r.N, Bad: r.Outcome != accounting.OK || ending != r.ending()}
}

// claimAndWire has the two decode times of a request that disagrees, if it has them.
func (r Request) claimAndWire() string {
	if !slices.Contains(r.Findings, note.DecodeTime) || r.Claimed == nil {
		return ""
	}
	return " (claims " + duration(r.Claimed.DecodeMs) + ", took " + duration(r.ExpectedDecodeMs) + ")"
}

const (
	troubleNotOK     = "not ok"
	troubleDisagrees = "engine disagrees"
)

// Troubles names what went wrong with a request. The list offers each name as a choice.
func Troubles(r *accounting.Record, slo analysis.SLO) (names []string) {
	add := func(name string, holds bool) {
		if holds {
			names = append(names, name)
		}
	}
	switch {
	case r.Outcome == accounting.HTTPError && r.Status != 0:
		names = append(names, troubleNotOK, fmt.Sprint(r.Outcome, " ", r.Status))
	case r.Outcome != accounting.OK:
		names = append(names, troubleNotOK, history.Clip(cmp.Or(r.Outcome, "no outcome")))
	}
	add("abandoned wait", explain.LeastTTFTMs(r) != nil)
	add("stalled", len(r.Stalls) > 0)
	add("hung", explain.FinalStallMs(r) != nil)
	add(troubleDisagrees, r.Verdict == accounting.Disagrees)
	add("cache miss", r.CacheMiss != "")
	add("missed the SLO", len(slo) > 0 && slo.Judge(r) == analysis.Missed)
	return names
}

// Searchable is the text in which every word of a search must be.
func Searchable(r *accounting.Record, slo analysis.SLO) string {
	return strings.ToLower(joined(append(Troubles(r, slo),
		r.ID, r.ServerID, r.Upstream, r.Instance, history.Replica(r), r.Engine, r.Model, r.API, Request{Record: r}.status(), r.Outcome, r.FinishReason,
		r.Conversation, r.CacheMiss, r.Changed)...) + " " + labels(r.Labels, r.Tags))
}

// Shown says how much of a list is on the page.
func Shown(listed, matching, beganEarlier int, remark string) string {
	words := whole(listed) + " of " + whole(matching) + " shown."
	if beganEarlier > 0 {
		words += " The figures leave out the " + whole(beganEarlier) + " that began before the period."
	}
	return sentences(words, remark)
}

// Only says that something has only some of the requests, in words with a place for "5 of 9 requests". It is empty if that is all.
func Only(words string, some, all int) string {
	if some >= all {
		return ""
	}
	return fmt.Sprintf(words, outOf(some, all))
}
