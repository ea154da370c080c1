package engines

import (
	"testing"
	"time"
)

func TestLevelIsRemembered(t *testing.T) {
	// w is a request that worked as it was, r one that worked only with less, and . five minutes and a bit.
	for history, want := range map[string]Level{
		"": Tokens, "r": Usage, "r.": Usage, "r..": Tokens, "r..r": Usage,
		"wrr": Tokens, "wrrr": Usage, "wrrwrr": Tokens,
	} {
		m, now := NewMemory(nil, Tokens), time.Unix(0, 0)
		for _, step := range history {
			m.Recall("m", now)
			switch step {
			case 'w':
				m.Learn("m", Result{Tried: Tokens, Accepted: Tokens}, now)
			case 'r':
				m.Learn("m", Result{Tried: Tokens, Accepted: Usage}, now)
			default:
				now = now.Add(301 * time.Second)
			}
		}
		if got, other := m.Recall("m", now).Level, m.Recall("other", now).Level; got != want || other != Tokens {
			t.Errorf("%q: %s, and %s for another model", history, got, other)
		}
	}
}

func TestHabitIsRemembered(t *testing.T) {
	// u is a usage event, o usage in an odd place, c counts that nobody asked for, and n none for that.
	evidence := map[rune]Evidence{'u': UsageEvent, 'o': OddUsage, 'c': CountsUnasked, 'n': NoCountsUnasked}
	for history, want := range map[string]Habit{
		"uuu": FollowsOptions, "cn": FollowsOptions, "o": NeedsTrial, "oou": NeedsTrial,
		"oc": SendsAlways, "oco": SendsAlways, "ocn": FollowsOptions, "on": SendsWhenAsked, "ono": SendsWhenAsked,
	} {
		m := NewMemory(nil, Tokens)
		for _, step := range history {
			m.Learn("m", Result{Profile: Generic, Evidence: evidence[step]}, time.Time{})
		}
		if got := m.Recall("m", time.Time{}).Habit; got != want {
			t.Errorf("%q: %d, want %d", history, got, want)
		}
	}
}

func TestOneTrialAtATime(t *testing.T) {
	m := NewMemory(nil, Tokens)
	m.Learn("m", Result{Profile: Generic, Evidence: OddUsage}, time.Time{})
	first := m.StartTrial("m")
	second := m.StartTrial("m")
	m.EndTrial("m")
	if !first || second || !m.StartTrial("m") || m.StartTrial("other") {
		t.Errorf("first %v, second %v", first, second)
	}
}
