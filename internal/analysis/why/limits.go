package why

import (
	"fmt"
	"slices"

	"github.com/tokwire/tokwire/internal/explain"
)

// limits counts what the records could not show.
type limits struct {
	requests, opaque, undetailed int
	leastExplained               *request
	mostUnexplainedMs            float64
	engines                      []*engine
}

func (l *limits) add(e *engine, a *account) {
	r := a.request
	if a.parts[Unexplained] > l.mostUnexplainedMs {
		l.leastExplained = r
		l.mostUnexplainedMs = a.parts[Unexplained]
	}
	l.requests++
	if r.sight == opaque {
		l.opaque++
	}
	if r.sight == streamed && r.decodeMs > 0 {
		l.undetailed++
	}
	if len(l.engines) == 0 || l.engines[len(l.engines)-1] != e {
		l.engines = append(l.engines, e)
	}
}

// sentences leaves out what concerns under a tenth of the requests.
func (l *limits) sentences(parts Parts) (all []string) {
	if 10*l.opaque > l.requests {
		all = append(all, fmt.Sprintf("%s had no first token to time, as when an answer is not streamed, so that time is unexplained.",
			counted(l.opaque, "request")))
	}
	if 10*l.undetailed > l.requests {
		all = append(all, fmt.Sprintf("%s had no slow stretches listed, as in older records, so pauses, preemptions and chunked prompts do not show.",
			counted(l.undetailed, "stream")))
	}
	if len(all) == 0 && l.leastExplained != nil && parts[Unexplained] > parts.Total()/5 {
		all = append(all, fmt.Sprintf("The records show no cause for %s of the time. The most, %s, is in %s.",
			percent(parts[Unexplained], parts.Total()), roughly(l.mostUnexplainedMs), nameOf(l.leastExplained)))
	}
	for _, e := range l.engines {
		if s := e.limit(); s != "" && !slices.Contains(all, s) {
			all = append(all, s)
		}
	}
	return all
}

func (e *engine) limit() string {
	name := explain.Printable(e.upstream)
	switch {
	case e.routed:
		return fmt.Sprintf("The streams of %s do not stall together, so it seems to be several engines. Put tokwire in front of each.", name)
	case e.areCommon(e.strays):
		return fmt.Sprintf("%s stalled %s with no prompt to account for it. It may be short of CPU, or have traffic that does not pass through tokwire.",
			name, counted(e.strays, "time"))
	}
	return ""
}
