package causes

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis/why"
)

func judgeHalves(t *testing.T, recordings []*Recording) {
	var ofRequests, ofIncidents share
	for _, r := range recordings {
		for _, victim := range r.requests {
			for _, culprit := range victim.Culprits {
				innocent := !r.truthOf(t, culprit).delayed(r.truthOf(t, victim.ID))
				ofRequests.add(innocent)
				if innocent && r.ListMisses {
					t.Logf("%s: %s is innocent of %s: %s", r.name, culprit, victim.ID, listParts(victim.PartsMs))
				}
			}
		}
		for _, incident := range r.incidents {
			for _, culprit := range incident.Culprits {
				innocent := !r.delayedAnyone(t, culprit, incident)
				ofIncidents.add(innocent)
				if innocent && r.ListMisses {
					t.Logf("%s: %s is innocent of %s", r.name, culprit, describe(incident))
				}
			}
		}
	}
	t.Logf("innocent, in %d loads: %s of the culprits of requests, and %s of those of incidents", len(recordings), ofRequests, ofIncidents)
	for _, innocent := range []share{ofRequests, ofIncidents} {
		if innocent.of > 0 && innocent.percent() >= 0.6 {
			t.Errorf("%s are innocent", innocent)
		}
	}
	if ofRequests.of == 0 {
		t.Error("no culprit was named, so nothing was tested")
	}
}

// delayedAnyone looks at all recorded requests that were open during an incident, since it lists only a few victims.
func (r *Recording) delayedAnyone(t *testing.T, culprit string, incident why.Incident) bool {
	suspect := r.truthOf(t, culprit)
	return slices.ContainsFunc(r.records, func(victim *accounting.Record) bool {
		return lifeOf(victim).touches(spanOf(incident)) && suspect.delayed(r.truthOf(t, victim.ID))
	})
}

func judgeCalm(t *testing.T, recordings []*Recording) {
	for _, r := range recordings {
		setAside := 0
		for _, incident := range r.incidents {
			if r.pausedDuring(incident) {
				setAside++
				t.Logf("%s: set aside: %s", r.name, describe(incident))
				continue
			}
			t.Errorf("%s: a false alarm: %s", r.name, describe(incident))
		}
		t.Logf("%s: %d requests in %s gave %d incidents, and %d more during the machine's %d pauses",
			r.name, len(r.records), r.About, len(r.incidents)-setAside, setAside, len(r.Pauses))
	}
}

// pausedDuring reports whether the machine itself paused during an incident.
func (r *Recording) pausedDuring(incident why.Incident) bool {
	return slices.ContainsFunc(r.Pauses, spanOf(incident).touches)
}

// judgeFleets takes an incident that blames an upstream's own pace as naming it slow.
func judgeFleets(t *testing.T, recordings []*Recording) {
	for _, r := range recordings {
		r.logIncidents(t)
		named := false
		for _, incident := range r.incidents {
			switch {
			case incident.Cause != why.Decode && incident.Cause != why.Prefill:
			case incident.Upstream == r.Slow:
				named = true
			default:
				t.Errorf("%s: %s is as fast as its peers, yet: %s", r.name, incident.Upstream, describe(incident))
			}
		}
		if r.Slow != "" && !named {
			t.Errorf("%s: %s is not named as slow", r.name, r.Slow)
		}
	}
}

func (r *Recording) truthOf(t *testing.T, id string) truth {
	t.Helper()
	u, ok := r.truths[id]
	if !ok {
		t.Fatalf("%s: the scheduler knows no request %q", r.name, id)
	}
	return u
}

func listParts(parts why.Parts) string {
	var text strings.Builder
	for part, ms := range parts {
		if ms != 0 {
			fmt.Fprintf(&text, "%s %.0f, ", why.Part(part), ms)
		}
	}
	return text.String()
}
