package answer

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis/plan"
	"github.com/tokwire/tokwire/internal/analysis/traffic"
	"github.com/tokwire/tokwire/internal/app/console"
	"github.com/tokwire/tokwire/internal/history"
)

// mostHeld bounds the records of the commands that need them all in memory.
const mostHeld = 1_000_000

// Traffic returns the requests that the options choose from the sources with these names.
func Traffic(con *console.Streams, names []string, o Options) (*traffic.Traffic, error) {
	s, err := o.parse()
	if err != nil {
		return nil, err
	}
	chosen, _, err := s.hold(con, names)
	if err != nil {
		return nil, err
	}
	t := traffic.New(chosen)
	if len(t.Requests) == 0 {
		return nil, errors.New("no request has a time and the server's counts of its prompt and output: see what tokwire check says of the engine")
	}
	return t, nil
}

// hold returns the chosen records, and the others of the period.
func (s *settings) hold(con *console.Streams, names []string) (chosen, others []*accounting.Record, err error) {
	r, err := s.open(con, names, s.bounds)
	if err != nil {
		return nil, nil, err
	}
	r.causes = nil
	report, err := r.analyse(func(e history.Entry) error {
		if !r.options.Filter.Period.Holds(e.Time) {
			return nil
		}
		if len(chosen)+len(others) == mostHeld {
			return fmt.Errorf("there are more than %d requests: choose a period with --since and --until", mostHeld)
		}
		if r.options.Filter.Chooses(e) {
			chosen = append(chosen, plan.WithoutArrivals(e.Record))
		} else {
			others = append(others, plan.WithoutArrivals(e.Record))
		}
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	return chosen, others, r.check(con, report)
}

func (w *Writer) writeMooncake(names []string) error {
	t, err := Traffic(w.con, names, w.Options)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriter(w.out)
	lines := json.NewEncoder(buffered)
	leftOut := t.LeftOut + len(t.Requests)
	for row := range t.Mooncake() {
		err = cmp.Or(err, lines.Encode(row))
		leftOut--
	}
	if leftOut > 0 {
		fmt.Fprintf(w.con.Err, "tokwire: the trace leaves out the requests with no count of their prompt or output: %d\n", leftOut)
	}
	return w.out.finish(cmp.Or(err, buffered.Flush()))
}
