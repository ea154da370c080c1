package model

// This file serves an engine that gives each prompt only a chunk of a step, and so reads several side by side.

// areOvertaken reports whether streams often get their first token before an earlier one. They do if the engine limits
// what one prompt takes of a step, or has priorities.
func (s *Schedule) areOvertaken() bool {
	var waited, overtaken float64
	var before *Request // of the earlier streams, the last to get its first token
	for _, r := range s.Requests {
		if r.Sight != Timed {
			continue
		}
		if before != nil && r.Reached > before.Reached+s.tuning.IdleMs && r.Reached < before.First {
			waited++
			overtaken += oneIf(r.First < before.First-s.tuning.IdleMs)
		}
		if before == nil || r.First > before.First {
			before = r
		}
	}
	return overtaken > s.tuning.Overtaken*waited
}

// fitChunkTokens takes the steps that left their only prompt half read, if the engine reads prompts side by side.
func (s *Schedule) fitChunkTokens() int {
	var chunks []float64
	for i := 0; i < len(s.Steps) && s.Model.Preempts && !s.inOrder; i++ {
		if step := &s.Steps[i]; len(step.Reads) == 1 && s.isFine(step) && s.leavesHalfRead(step) {
			chunks = append(chunks, float64(step.readTokens))
		}
	}
	chunk := Quantile(chunks, 0.5)
	if len(chunks) < s.tuning.Evidence || Quantile(chunks, 0.25) < s.tuning.Most*chunk {
		return 0
	}
	return int(chunk)
}

// dueMs is what a prompt takes of a step that has the time: all that is left of it, or else its last chunk.
func (w *sweeper) dueMs(r *reader) float64 {
	m, cached := w.Model, int(w.Requests[r.request].Cached)
	if m.ChunkTokens == 0 {
		return r.owedMs
	}
	chunks := m.promptTokens(cached, r.owedMs) / float64(m.ChunkTokens)
	if r.begun { // whole chunks are left, but for the model's error
		chunks -= w.tuning.CountError
	}
	return r.owedMs - m.PromptMs(cached, cached+int(max(chunks, 0))*m.ChunkTokens)
}
