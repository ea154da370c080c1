package engines

import (
	"encoding/json"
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
				m.Learn("m", Result{Profile: Generic, Tried: Tokens, Accepted: Tokens}, now)
			case 'r':
				m.Learn("m", Result{Profile: Generic, Tried: Tokens, Accepted: Usage}, now)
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
	// In capitals it came unasked, and otherwise not: final usage to a silent client, to a declining one, a running count.
	evidence := map[rune]Evidence{
		'S': {Shown: FinalToSilent, Sent: FinalToSilent}, 's': {Shown: FinalToSilent},
		'D': {Shown: FinalToDeclining, Sent: FinalToDeclining}, 'd': {Shown: FinalToDeclining},
		'R': {Shown: Everything, Sent: Everything}, 'r': {Shown: RunningToAll},
	}
	for _, c := range []struct {
		engine          *Profile
		page, history   string
		sends, doubtful Unasked
	}{
		{Generic, "{}", "", 0, Everything},
		{Generic, "{}", "Sd", FinalToSilent, RunningToAll},
		{Generic, "{}", "SDrs", 0, 0},
		{Ollama, "{}", "", 0, 0},
		{VLLM, "{}", "r", 0, FinalToDeclining},
		{VLLM, `{"version":"0.1.dev7"}`, "r", 0, FinalToDeclining},
		{VLLM, `{"version":"0.10.2"}`, "", 0, FinalToDeclining},
		{VLLM, `{"version":"0.11.1rc2"}`, "r", 0, FinalToAll},
		{VLLM, `{"version":"0.29.0"}`, "r", 0, 0},
		{VLLM, `{"version":"1.0.0"}`, "R", Everything, 0},
		{VLLM, `{"version":"0.29.0"}`, "Rs", 0, 0},
		{SGLang, `{"workers":[]}`, "", 0, FinalToAll},
		{SGLang, `{"model_path":"m"}`, "", 0, 0},
		{SGLang, `{"stream_response_default_include_usage":true}`, "", FinalToAll, 0},
		{SGLang, `{"stream_response_default_include_usage":true}`, "s", 0, 0},
	} {
		probed := Probed{Engine: c.engine}
		if err := json.Unmarshal([]byte(c.page), &probed.Settings); err != nil {
			t.Fatal(err)
		}
		m := NewMemory(nil, Tokens)
		m.Reset(probed)
		for _, step := range c.history {
			m.Learn("m", Result{Profile: c.engine, Evidence: evidence[step]}, time.Time{})
		}
		state := m.Recall("m", time.Time{})
		if sends, doubtful := state.Unasked(); sends != c.sends || doubtful != c.doubtful {
			t.Errorf("%s %s %q: it sends %03b, and may send %03b", c.engine.Name, c.page, c.history, sends, doubtful)
		}
	}
}

func TestOneTrialAtATime(t *testing.T) {
	m := NewMemory(nil, Tokens)
	m.Learn("m", Result{Profile: Generic, Evidence: Evidence{Form: OddUsage}}, time.Time{})
	first := m.StartTrial("m", FinalToSilent)
	second := m.StartTrial("m", FinalToSilent)
	m.EndTrial("m")
	if !first || second || !m.StartTrial("m", FinalToSilent) || m.StartTrial("other", FinalToSilent) {
		t.Errorf("first %v, second %v", first, second)
	}
}
