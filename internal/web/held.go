package web

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/history"
	"github.com/tokwire/tokwire/internal/present"
)

// holder keeps the earliest requests for each reason that a saved page has to hold some, beyond those of its views.
type holder struct {
	page *page
	tops map[reason]*analysis.Top
}

// reason has one of its fields.
type reason struct{ trouble, id, conversation string }

func newHolder(p *page, threads analysis.Threads) *holder {
	h := &holder{p, map[reason]*analysis.Top{}}
	for name := range p.troubles {
		h.tops[reason{trouble: name}] = &analysis.Top{Limit: heldPerTrouble}
	}
	for _, problem := range p.problems[:min(len(p.problems), present.PageIncidents)] {
		for _, id := range slices.Concat(problem.Worst.Culprits, problem.Worst.Victims) {
			h.tops[reason{id: id}] = &analysis.Top{Limit: 1}
		}
	}
	for _, thread := range threads.Costliest(conversationsShown) {
		h.tops[reason{conversation: thread.ID}] = &analysis.Top{Limit: mostTurns}
	}
	return h
}

func (h *holder) add(e history.Entry) {
	reasons := []reason{{id: e.ID}, {conversation: e.Conversation}}
	for _, name := range present.Troubles(e.Record, h.page.options.SLO) {
		reasons = append(reasons, reason{trouble: name})
	}
	for _, reason := range reasons {
		if top := h.tops[reason]; top != nil && h.page.options.Filter.Matches(e) {
			top.Offer(e, -analysis.EpochMs(e.Record))
		}
	}
}

// entries lists the chosen requests, the earliest first.
func (h *holder) entries(views []readyView) []history.Entry {
	whole := views[0].viewer
	if whole.list.top.Offered <= heldWhole {
		return whole.list.top.Entries()
	}
	tops := slices.AppendSeq([]*analysis.Top{&whole.latest}, maps.Values(h.tops))
	for _, ready := range views {
		tops = slices.AppendSeq(tops, maps.Values(ready.viewer.slowest))
		if ready.Choices["from"] != "" {
			tops = append(tops, &ready.viewer.list.top)
		}
	}
	var entries []history.Entry
	for _, top := range tops {
		entries = append(entries, top.Entries()...)
	}
	slices.SortFunc(entries, func(a, b history.Entry) int { return cmp.Or(a.Time.Compare(b.Time), a.Place-b.Place) })
	return slices.CompactFunc(entries, func(a, b history.Entry) bool { return a.Place == b.Place })
}

func (h *holder) fill(file *saved, views []readyView) {
	p := h.page
	entries := h.entries(views)
	file.Partial = present.Only("This file holds only %s.", len(entries), views[0].viewer.list.top.Offered)
	file.Requests = []heldRequest{}
	turns := map[string][]present.Request{}
	for i, r := range p.requests(entries, true) {
		held := heldRequest{
			Bar: r.Bar(), Row: r.Row(p.labelled(), p.stamp()), Sheet: r.Sheet(min(heldPoints/len(entries), curvePoints)),
			IDs: []string{history.Clip(r.ID), r.ServerID}, Values: valuesOf(r.Record),
			Troubles: present.Troubles(r.Record, p.options.SLO), Text: present.Searchable(r.Record, p.options.SLO),
		}
		if p.options.Filter.Chooses(entries[i]) {
			held.Dot = new(p.dot(entries[i]))
		}
		file.Requests = append(file.Requests, held)
		if r.Conversation != "" && (file.Partial == "" || h.tops[reason{conversation: r.Conversation}] != nil) {
			turns[r.Conversation] = append(turns[r.Conversation], r)
		}
	}
	file.Conversations = map[string]*present.Sheet{}
	for id, held := range turns {
		all := len(held)
		if top := h.tops[reason{conversation: id}]; top != nil {
			all = top.Offered
		}
		file.Conversations[id] = present.ConversationSheet(held, all)
	}
}
