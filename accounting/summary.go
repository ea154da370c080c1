package accounting

import "time"

// summary is text that retells reasoning. It is written and delivered at a pace of its own, so it gives no rate.
// It does show that the first token had been made.
type summary struct {
	size   int // in bytes
	endsAt time.Duration
}

// afterSummary returns the events that follow the last piece of the summary. Its first piece keeps the TTFT.
func (c *choice) afterSummary(pending []output) []output {
	if c.first.tokens == 0 {
		c.first = arrival{at: pending[0].at, tokens: 1}
	}
	for len(pending) > 0 && pending[0].at <= c.summary.endsAt {
		pending = pending[1:]
	}
	return pending
}

// placeSummarised has the reasoning, and any other output before the summary's end, arrive with the first event after
// it. It returns the events and the tokens that are left to share.
func (c *choice) placeSummarised(pending []output, tokens, reasoning, room int) (later []output, left int) {
	later = c.afterSummary(pending)
	c.placedReasoning += reasoning
	if len(later) == 0 {
		return nil, tokens
	}
	laterSize := totalSize(later)
	otherSize := max(totalSize(pending)-float64(c.summary.size), laterSize)
	left = int(float64(tokens-reasoning) * (laterSize / otherSize))
	c.arrive(later[0].at, tokens-left, room)
	return later, left
}

func totalSize(events []output) (size float64) {
	for _, o := range events {
		size += float64(o.size)
	}
	return size
}
