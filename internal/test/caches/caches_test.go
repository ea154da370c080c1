// Package caches_test plays conversations against the rules of well-known prefix caches, through the measuring core,
// and checks the misses that it calls. Each run has a new core, so the first turns count too.
package caches_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tokwire/tokwire/accounting"
)

var (
	firstSeed = flag.Uint64("seed", 1001, "the first seed; judge a change on seeds that it was not tuned on")
	seeds     = flag.Uint64("seeds", 2, "how many seeds to play")
	listWrong = flag.Bool("wrong", false, "list each turn that was judged wrongly")
)

const (
	conversationsPerRun = 30
	// A fault that costs fewer tokens than this need not be called a miss.
	clearLoss = 256
)

// share counts some turns, and those of them of which something holds.
type share struct{ part, whole int }

func (s share) percent() float64 { return 100 * float64(s.part) / float64(s.whole) }

func (s share) String() string { return fmt.Sprintf("%d of %d (%.2f%%)", s.part, s.whole, s.percent()) }

// shares has one for each name, and one for all under the empty name.
type shares map[string]share

func (s shares) add(holds bool, names ...string) {
	for _, name := range append(names, "") {
		one := s[name]
		one.whole++
		if holds {
			one.part++
		}
		s[name] = one
	}
}

func (s shares) log(t *testing.T, title string) {
	t.Helper()
	t.Logf("%s: %s", title, s[""])
	for _, name := range slices.Sorted(maps.Keys(s))[1:] {
		t.Logf("    %s: %s", name, s[name])
	}
}

// playAll gives judge every later turn of every cache. It reports whether the turn was judged rightly.
func playAll(t *testing.T, seen sight, planted trouble, judge func(r *rules, o *outcome) bool) {
	t.Helper()
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		rng := rand.New(rand.NewPCG(seed, uint64(len(seen))))
		for _, r := range allRules(rng) {
			if planted == roundRobin && !r.hasPeers() {
				continue
			}
			for i, o := range newRun(rng, &r, seen, planted).play(conversationsPerRun) {
				if o.record.Outcome != accounting.OK || o.record.PromptTokens == nil || o.record.Turn == 0 {
					t.Fatalf("%s gave the record %+v", r.name, o.record)
				}
				o.seen = seen
				if o.record.Turn == 1 && o.cost == 0 || judge(&r, &o) || !*listWrong {
					continue
				}
				t.Logf("seed %d, %s, request %d: %s", seed, r.name, i, &o)
			}
		}
	}
}

func TestHealthyTurnsAreNoMisses(t *testing.T) {
	for _, seen := range []sight{direct, gateway, alias} {
		t.Run(string(seen), func(t *testing.T) {
			t.Parallel()
			called := shares{}
			playAll(t, seen, none, func(r *rules, o *outcome) bool {
				called.add(o.got() != "", r.name)
				return o.got() == ""
			})
			called.log(t, "later turns called a miss")
			if !(called[""].percent() < 0.5) {
				t.Error("the goal is under 0.5%")
			}
		})
	}
}

func TestPlantedFaultsGetTheirCause(t *testing.T) {
	for _, c := range []struct {
		name    string
		seen    []sight
		planted trouble
		least   float64 // in percent
	}{
		{"with and without the host name", []sight{direct, gateway}, inClients, 95},
		// Nothing then says how long a provider keeps a prefix, or that it needs markers.
		{"no name", []sight{alias}, inClients, 70},
		// The first misses come before any count shows several caches, and blocks longer than a turn seldom show them.
		{"round robin", []sight{direct}, roundRobin, 75},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			right, wrong, alarms := shares{}, shares{}, shares{}
			judge := func(r *rules, o *outcome) bool {
				switch {
				case o.fault == twoFaults:
				case o.cost >= clearLoss && o.want != "":
					right.add(o.got() == o.want, r.name, "fault: "+o.fault, "seen: "+string(o.seen))
					wrong.add(o.got() != o.want && o.got() != "")
					return o.got() == o.want
				case o.cost <= 0 && (o.want == "" || c.planted == roundRobin):
					alarms.add(o.got() != "")
					return o.got() == ""
				}
				return true
			}
			for _, seen := range c.seen {
				playAll(t, seen, c.planted, judge)
			}
			right.log(t, "planted misses with the right cause and part")
			wrong.log(t, "with a wrong one")
			alarms.log(t, "healthy turns among them called a miss")
			if !(right[""].percent() >= c.least && alarms[""].percent() < 0.5) {
				t.Errorf("at least %v%% of planted misses must be named, with under 0.5%% of false alarms", c.least)
			}
		})
	}
}
