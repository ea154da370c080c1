package why_test

import (
	"slices"
	"testing"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis/why"
)

func TestHalfOfTheTrafficUnseen(t *testing.T) {
	longTest(t)
	judgeHalves(t, recordLoads(t, len(families), func(t *testing.T, l *load, engine upstream) string {
		g := newRig(t, "half-"+l.folder(), engine)
		order := newDice(l.seed, 1).Perm(len(l.calls))
		l.play(t, func(i int) string {
			if order[i]%2 == 0 {
				return engine.URL
			}
			return g.url(0)
		})
		return g.finish(t, plan{Kind: kindHalf, About: l.String()})
	}))
}

func judgeHalves(t *testing.T, recordings []*recording) {
	var ofRequests, ofIncidents share
	for _, r := range recordings {
		for _, victim := range r.requests {
			for _, culprit := range victim.Culprits {
				innocent := !r.truthOf(t, culprit).delayed(r.truthOf(t, victim.ID))
				ofRequests.add(innocent)
				if innocent && *listMisses {
					t.Logf("%s: %s is innocent of %s: %s", r.name, culprit, victim.ID, listParts(victim.PartsMs))
				}
			}
		}
		for _, incident := range r.incidents {
			for _, culprit := range incident.Culprits {
				innocent := !r.delayedAnyone(t, culprit, incident)
				ofIncidents.add(innocent)
				if innocent && *listMisses {
					t.Logf("%s: %s is innocent of %s", r.name, culprit, describe(incident))
				}
			}
		}
	}
	t.Logf("innocent, in %d loads: %s of the culprits of requests, and %s of those of incidents", len(recordings), ofRequests, ofIncidents)
	for _, innocent := range []share{ofRequests, ofIncidents} {
		if innocent.of > 0 && innocent.atLeast(2) {
			t.Errorf("%s are innocent", innocent)
		}
	}
	if ofRequests.of == 0 {
		t.Error("no culprit was named, so nothing was tested")
	}
}

// delayedAnyone looks at all recorded requests that were open during an incident, since it lists only a few victims.
func (r *recording) delayedAnyone(t *testing.T, culprit string, incident why.Incident) bool {
	suspect := r.truthOf(t, culprit)
	return slices.ContainsFunc(r.records, func(victim *accounting.Record) bool {
		return lifeOf(victim).touches(spanOf(incident)) && suspect.delayed(r.truthOf(t, victim.ID))
	})
}
