package answer

import (
	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis/plan"
	"github.com/tokwire/tokwire/internal/analysis/why"
	"github.com/tokwire/tokwire/internal/present"
)

// The bounds on trying remedies keep why quick and small. Beyond them, plan still answers.
const (
	mostTriedRecords = 20_000
	mostTriedEngines = 3
)

// trials plays the remedies of problems, on the records of their period.
type trials struct {
	records []*accounting.Record
	tooMany bool
}

func (t *trials) add(r *accounting.Record) {
	t.tooMany = t.tooMany || len(t.records) == mostTriedRecords
	if t.tooMany {
		t.records = nil
		return
	}
	t.records = append(t.records, withoutArrivals(r))
}

func (t *trials) try(problems []present.Problem) {
	advisers := map[*why.Engine]*plan.Adviser{}
	for i := range problems {
		evidence := problems[i].Worst.Evidence
		lever, isPlayable := plan.LeverFor(evidence.Advice)
		// An engine that is known by its file has records that cannot be told from another's here.
		if !isPlayable || evidence.Engine.File != "" {
			continue
		}
		adviser, known := advisers[evidence.Engine]
		if !known && len(advisers) < mostTriedEngines {
			adviser = plan.NewAdviser(t.recordsOf(evidence.Engine))
			advisers[evidence.Engine] = adviser
		}
		if adviser != nil {
			problems[i].AddTrial(adviser.Advise(lever))
		}
	}
}

// recordsOf takes those of every model, since another model's requests may have shared the engine.
func (t *trials) recordsOf(e *why.Engine) (records []*accounting.Record) {
	for _, r := range t.records {
		if r.Upstream == e.Upstream {
			records = append(records, r)
		}
	}
	return records
}
