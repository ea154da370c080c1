package web

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/history"
	"github.com/tokwire/tokwire/internal/present"
)

// holder chooses the requests of a saved page.
type holder struct {
	page     *page
	views    []readyView
	first    analysis.Top
	troubled map[string]*analysis.Top
	around   map[*viewer]*analysis.Top
	turns    map[string]*analysis.Top
	named    map[string]*analysis.Top // by id
}

func newHolder(p *page, views []readyView, threads analysis.Threads) *holder {
	h := &holder{
		page: p, views: views, first: analysis.Top{Limit: heldWhole},
		troubled: map[string]*analysis.Top{}, around: map[*viewer]*analysis.Top{}, turns: map[string]*analysis.Top{},
	}
	for name := range p.troubles {
		h.troubled[name] = &analysis.Top{Limit: heldPerTrouble}
	}
	for _, ready := range views {
		if ready.Choices["from"] != "" {
			h.around[ready.viewer] = &analysis.Top{Limit: heldPerPeriod}
		}
	}
	h.named = map[string]*analysis.Top{}
	for _, incident := range p.incidents(present.PageIncidents) {
		for _, id := range slices.Concat(present.Named(incident.Culprits), present.Named(incident.Victims)) {
			h.named[id] = &analysis.Top{Limit: 1}
		}
	}
	for _, thread := range threads.Costliest(conversationsShown) {
		h.turns[thread.ID] = &analysis.Top{Limit: mostTurns}
	}
	return h
}

func (h *holder) add(e history.Entry) {
	if !h.page.options.Filter.Matches(e) {
		return
	}
	earliness := -analysis.EpochMs(e.Record)
	h.first.Offer(e, earliness)
	for _, name := range present.Troubles(e.Record, h.page.options.SLO) {
		if top := h.troubled[name]; top != nil {
			top.Offer(e, earliness)
		}
	}
	for v, top := range h.around {
		if openDuring(e, v.filter.Period) && v.filter.Matches(e) {
			top.Offer(e, earliness)
		}
	}
	if top := h.named[e.ID]; top != nil {
		top.Offer(e, earliness)
	}
	if turns := h.turns[e.Conversation]; turns != nil {
		offerTurn(turns, e.Conversation, e)
	}
}

// entries lists the chosen requests, the earliest first.
func (h *holder) entries() []history.Entry {
	if h.first.Offered <= heldWhole {
		return h.first.Entries()
	}
	tops := []*analysis.Top{&h.views[0].viewer.latest}
	tops = slices.AppendSeq(tops, maps.Values(h.troubled))
	tops = slices.AppendSeq(tops, maps.Values(h.around))
	tops = slices.AppendSeq(tops, maps.Values(h.turns))
	tops = slices.AppendSeq(tops, maps.Values(h.named))
	for _, ready := range h.views {
		tops = slices.AppendSeq(tops, maps.Values(ready.viewer.slowest))
	}
	var entries []history.Entry
	for _, top := range tops {
		entries = append(entries, top.Entries()...)
	}
	slices.SortFunc(entries, func(a, b history.Entry) int { return cmp.Or(a.Time.Compare(b.Time), a.Place-b.Place) })
	return slices.CompactFunc(entries, func(a, b history.Entry) bool { return a.Place == b.Place })
}

func (h *holder) fill(file *saved) {
	p := h.page
	entries := h.entries()
	file.Partial = present.Only("This file holds only %s.", len(entries), h.first.Offered)
	file.Requests = []heldRequest{}
	turns := map[string][]present.Request{}
	for i, r := range p.requests(entries, true) {
		held := heldRequest{
			Bar: r.Bar(), Row: p.row(entries[i]), Sheet: r.Sheet(min(heldPoints/len(entries), curvePoints)),
			IDs: []string{history.Clip(r.ID), r.ServerID}, Values: valuesOf(r.Record),
			Troubles: present.Troubles(r.Record, p.options.SLO), Text: present.Searchable(r.Record, p.options.SLO),
		}
		if p.options.Filter.Chooses(entries[i]) {
			held.Dot = new(p.dot(entries[i]))
		}
		file.Requests = append(file.Requests, held)
		if r.Conversation != "" && (file.Partial == "" || h.turns[r.Conversation] != nil) {
			turns[r.Conversation] = append(turns[r.Conversation], r)
		}
	}
	file.Conversations = []heldConversation{}
	for _, id := range slices.Sorted(maps.Keys(turns)) {
		all := len(turns[id])
		if top := h.turns[id]; top != nil {
			all = top.Offered
		}
		file.Conversations = append(file.Conversations, heldConversation{id, present.ConversationSheet(turns[id], all)})
	}
}
