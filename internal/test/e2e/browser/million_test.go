package browser_test

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/history"
	"github.com/tokwire/tokwire/internal/test/enginetest"
	"github.com/tokwire/tokwire/internal/test/servetest"
)

// million repeats 100 requests, with an incident, a conversation and failures among them, once a minute for a week.
func million(yield func(*accounting.Record) bool) {
	for minute := range 10_000 {
		records := slices.Concat(fleet(), conversation(0), stalledStreams(50))
		records = append(records, failed(0, accounting.HTTPError, 503), failed(1, accounting.Timeout, 504), failed(2, accounting.Cancelled, 0))
		for _, r := range records {
			r.Time = r.Time.Add(time.Duration(minute) * time.Minute)
			r.ID = fmt.Sprintf("chatcmpl-%024d-%s", minute, r.ID)
			if r.Conversation != "" {
				r.Conversation = fmt.Sprintf("%016x", minute)
			}
			if !yield(r) {
				return
			}
		}
	}
}

func TestMillionRecords(t *testing.T) {
	if !*full {
		t.Skip("needs -full")
	}
	enginetest.Alone(t)
	b := startChromium(t).use(t)
	store := new(history.Store)
	for r := range million {
		servetest.Check(t, store.Add(r))
	}
	input := history.NewInput([]history.Source{store}, history.Options{})
	b.openView(analysis.Options{}, input)
	b.follow("from=2027-01-18T08:00:00Z&to=09:00&model=m")
	b.shows("#tiles", "Requests 6,000 180 not ok")
	b.open("about:blank")

	path := b.writeReport(analysis.Options{SLO: analysis.SLO{"ttft_ms": 120}}, input)
	file, err := os.Stat(path)
	servetest.Check(t, err)
	t.Logf("%.2f MB", float64(file.Size())/1e6)
	if file.Size() >= 5e6 {
		t.Error("the file is too large")
	}
	servetest.ThreeTries(t, func() (mistimed []string) {
		b.open(fileURL(path))
		b.shows("#tiles", "1,000,000")
		ms, err := strconv.ParseFloat(b.value("new Promise(drawn => requestAnimationFrame(() => setTimeout(() => drawn(performance.now()))))"), 64)
		servetest.Check(t, err)
		t.Logf("drawn after %.0f ms", ms)
		if ms > 3000 {
			mistimed = append(mistimed, "it took over 3 s to open")
		}
		return mistimed
	})
}
