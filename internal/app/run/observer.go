package run

import (
	"cmp"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis/reconcile"
	"github.com/tokwire/tokwire/internal/explain"
	"github.com/tokwire/tokwire/internal/history"
)

// observer queues the records of a run, so that no request waits for them to be stored.
type observer struct {
	tags map[string]string // for every record
	load Load              // nil with a command

	mu                  sync.Mutex
	first               time.Time // the earliest start
	open                int
	queue               []*accounting.Record
	unmeasured, tunnels int
	missed              []string // why traffic that looks like inference was not measured

	// Only the goroutine that calls flush uses the rest.
	title                 string // of the run, if there are several
	records               *history.Store
	err                   error // the first failure to store one
	skip                  time.Duration
	tally                 reconcile.Tally // of the earlier runs too
	ended, failed, warmUp int
	abandoned, stalled    int // ended in a long wait for the first token, and after the last
	outputTokens          int
	lastTTFTMs, lastTPS   *float64
}

func (o *observer) Started(r *accounting.Record) {
	// The proxy's own tags would not do, since they take a value such as "client" for the name of a source.
	if r.Tags == nil {
		r.Tags = map[string]string{}
	}
	maps.Copy(r.Tags, o.tags)
	if o.load != nil {
		o.load.Observe(r)
	}

	o.mu.Lock()
	defer o.mu.Unlock()
	o.open++
	if o.first.IsZero() || r.Time.Before(o.first) {
		o.first = r.Time
	}
}

func (o *observer) Ended(r *accounting.Record) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.open--
	o.queue = append(o.queue, r)
}

func (o *observer) Unmeasured(_, reason string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if reason == "tunnel" {
		o.tunnels++
	} else {
		o.unmeasured++
	}
}

// Missed implements measure.MissObserver.
func (o *observer) Missed(sentence string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.missed = append(o.missed, sentence)
}

func (*observer) Arrived(*accounting.Record, int) {}
func (*observer) Retried(_, _ string)             {}

// flush moves the queued records into the store.
func (o *observer) flush() {
	o.mu.Lock()
	records := o.queue
	first := o.first
	o.queue = nil
	o.mu.Unlock()
	for _, r := range records {
		o.tally.Add(r)
		o.ended++
		if r.Outcome != accounting.OK {
			o.failed++
		}
		if explain.LeastTTFTMs(r) != nil {
			o.abandoned++
		}
		if explain.FinalStallMs(r) != nil {
			o.stalled++
		}
		if r.OutputTokens != nil {
			o.outputTokens += *r.OutputTokens
		}
		o.lastTTFTMs = cmp.Or(r.TTFTMs, o.lastTTFTMs)
		o.lastTPS = cmp.Or(r.DecodeTPS, o.lastTPS)
		if r.Time.Sub(first) < o.skip {
			o.warmUp++
		}
		o.err = cmp.Or(o.err, o.records.Add(r))
	}
}

// progress returns the text of the progress line. It is ASCII, so that its length is its width.
func (o *observer) progress(now time.Time) string {
	o.mu.Lock()
	open := o.open
	first := o.first
	o.mu.Unlock()
	line := "tokwire"
	if o.title != "" {
		line += " | " + strings.Trim(strconv.QuoteToASCII(o.title), `"`)
	}
	if first.IsZero() {
		return line + " | waiting for the first request"
	}
	line += fmt.Sprintf(" | %v | %d done", now.Sub(first).Round(time.Second), o.ended)
	if o.failed > 0 {
		line += fmt.Sprintf(" (%d not ok)", o.failed)
	}
	line += fmt.Sprintf(", %d open", open)
	if o.abandoned > 0 {
		line += fmt.Sprintf(" | %d gave up waiting", o.abandoned)
	}
	if o.stalled > 0 {
		line += fmt.Sprintf(" | %d stalled", o.stalled)
	}
	if o.outputTokens > 0 {
		line += fmt.Sprintf(" | %d tokens", o.outputTokens)
	}
	if o.lastTTFTMs != nil {
		line += fmt.Sprintf(" | last: TTFT %.0f ms", *o.lastTTFTMs)
	}
	if o.lastTPS != nil {
		line += fmt.Sprintf(", %.1f tok/s", *o.lastTPS)
	}
	return line
}
