//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"
)

// chosenParts are those that the flags ask for, with only the trials and the rounds that they ask for.
func (o options) chosenParts() (chosen []part) {
	for _, p := range parts() {
		p.rounds = cmp.Or(o.Rounds, p.rounds)
		p.trials = slices.DeleteFunc(p.trials, func(t trial) bool {
			return !strings.Contains(strings.ToLower(t.name), strings.ToLower(o.Trial))
		})
		isNamed := len(o.Parts) == 0 || slices.Contains(o.Parts, p.name)
		if isNamed && len(p.trials) > 0 {
			chosen = append(chosen, p)
		}
	}
	return chosen
}

func (b *bench) runPart(ctx context.Context, p part) {
	for round := range p.rounds {
		for _, t := range p.trials {
			for _, name := range b.Contenders {
				if name != tokwire && !slices.Contains(t.others, name) {
					continue
				}
				ours, theirs, err := b.runRound(ctx, t, name, round)
				switch {
				case ctx.Err() != nil:
					return
				case err != nil:
					b.results.fail(t.name, name, err)
					fmt.Fprintf(os.Stderr, "round %d, %s, %s: %v\n", round+1, t.name, name, err)
				default:
					ours = ours.against(theirs)
					b.results.add(t.name, name, ours)
					b.results.add(t.name, b.yardstick(), theirs)
					fmt.Fprintf(os.Stderr, "round %d, %s, %s: %v\n", round+1, t.name, name, ours)
				}
			}
		}
	}
}

// runRound measures a contender, and the yardstick if the trial has one. The two change places from round to round.
func (b *bench) runRound(ctx context.Context, t trial, name string, round int) (ours, theirs figures, err error) {
	if t.method == alone {
		got, err := b.runAtOnce(ctx, t, name)
		return got[0], nil, err
	}
	place := round % 2
	names := []string{b.yardstick(), b.yardstick()}
	names[place] = name
	var got []figures
	if t.method == together {
		got, err = b.runAtOnce(ctx, t, names...)
	} else {
		first, firstErr := b.runAtOnce(ctx, t, names[0])
		second, secondErr := b.runAtOnce(ctx, t, names[1])
		got = slices.Concat(first, second)
		err = errors.Join(firstErr, secondErr)
	}
	return got[place], got[1-place], err
}

// runAtOnce starts each contender with an engine of its own, and then gives them all the trial's load at the same time.
func (b *bench) runAtOnce(ctx context.Context, t trial, names ...string) ([]figures, error) {
	window := cmp.Or(time.Duration(b.Seconds*float64(time.Second)), t.window)
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute+window)
	defer cancel()
	got := make([]figures, len(names))
	var subjects []*subject
	for place, name := range names {
		s, err := b.startSubject(ctx, name, t.setup)
		if err != nil {
			return got, err
		}
		defer s.remove()
		s.window = window
		s.place = place
		subjects = append(subjects, s)
	}
	runtime.GC() // so that this trial's load does not stop to collect the last one's garbage

	errs := make([]error, len(names))
	var running sync.WaitGroup
	for i, s := range subjects {
		running.Go(func() { got[i], errs[i] = t.run(ctx, s) })
	}
	running.Wait()
	for i, s := range subjects {
		if errs[i] == nil {
			errs[i] = s.checkWork()
		}
	}
	return got, errors.Join(errs...)
}
