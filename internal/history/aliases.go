package history

import "github.com/tokwire/tokwire/accounting"

// mostAliases bounds the names that clients can make up, since some engines answer to any.
const mostAliases = 10_000

// Aliases knows what the names by which clients ask for a model stand for. A request that got no answer has only its alias,
// and would otherwise seem to be of another model, on which every request fails.
type Aliases map[alias]meaning

type alias struct{ instance, upstream, name string }

type meaning struct {
	model  string
	varies bool // the answer before named another, as a router's may
}

func aliasOf(r *accounting.Record) alias { return alias{r.Instance, r.Upstream, r.RequestModel} }

func isAnswered(r *accounting.Record) bool {
	return r.Outcome == accounting.OK || r.Model != r.RequestModel
}

// Learn takes any record.
func (a Aliases) Learn(r *accounting.Record) {
	if r.RequestModel == "" || !isAnswered(r) {
		return
	}
	before, isKnown := a[aliasOf(r)]
	if isKnown || len(a) < mostAliases {
		a[aliasOf(r)] = meaning{r.Model, isKnown && before.model != r.Model}
	}
}

// Model is the record's own, or else the one that answered the others that asked by the same name.
func (a Aliases) Model(r *accounting.Record) string {
	if isAnswered(r) {
		return r.Model
	}
	if known := a[aliasOf(r)]; known.model != "" && !known.varies {
		return known.model
	}
	return r.Model
}

// Resolve learns from a record, and returns it or a copy that has its Model.
func (a Aliases) Resolve(r *accounting.Record) *accounting.Record {
	a.Learn(r)
	model := a.Model(r)
	if model == r.Model {
		return r
	}
	named := *r
	named.Model = model
	return &named
}
