package run

import (
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"github.com/tokwire/tokwire/internal/history"
	"github.com/tokwire/tokwire/internal/wire/endpoint"
)

// plan lists the runs. They go round by round, so that a machine that drifts affects every upstream or value alike.
// engines has one for each upstream, or only nil if there is none.
func (s *session) plan(engines []*endpoint.Endpoint) []*execution {
	round := s.round(engines)
	total := s.Repeat * len(round)
	var runs []*execution
	for i := range total {
		run := round[i%len(round)]
		run.first = i == 0
		run.repeated = i >= len(engines)
		if total > 1 {
			run.title = strings.TrimSpace(fmt.Sprintf("run %d of %d %s", i+1, total, run.title))
		}
		runs = append(runs, &run)
	}
	return runs
}

// round has a run for each upstream, or for each value of the sweep.
func (s *session) round(engines []*endpoint.Endpoint) []execution {
	var runs []execution
	for i, engine := range engines {
		run := execution{command: s.Command, engine: engine}
		if engine != nil {
			run.upstream = s.Upstreams[i]
		}
		if s.compares() {
			run.baseline = i == 0
			run.title = "(" + engine.Name + ")"
		}
		runs = append(runs, run)
	}
	if s.Sweep != nil {
		return s.sweepOf(runs[0])
	}
	return runs
}

func (s *session) sweepOf(base execution) []execution {
	var runs []execution
	for _, value := range s.Sweep.Values {
		run := base
		run.title = "(" + s.Sweep.Name + "=" + value + ")"
		run.value = value
		run.command = []string{base.command[0]}
		for _, arg := range base.command[1:] {
			run.command = append(run.command, strings.ReplaceAll(arg, s.Sweep.Placeholder(), value))
		}
		runs = append(runs, run)
	}
	return runs
}

// tags are for the records of a run that starts now. A user's own tag or label named run is left as it is.
func (s *session) tags(run *execution, now time.Time) map[string]string {
	tags := map[string]string{}
	_, isTag := s.Stack.Proxy.Tags[history.RunTag]
	_, isLabel := s.Stack.Proxy.Labels[history.RunTag]
	if !isTag && !isLabel {
		tags[history.RunTag] = runID(now)
	}
	if s.Sweep != nil {
		tags[s.Sweep.Name] = run.value
	}
	return tags
}

// runID starts with the time, so that runs sort in their order. The rest keeps apart those that start together.
func runID(now time.Time) string {
	return now.UTC().Format("20060102T150405.000") + "-" + strings.ToLower(rand.Text()[:6])
}
