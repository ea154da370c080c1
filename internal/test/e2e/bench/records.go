//go:build linux

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/history"
	"github.com/tokwire/tokwire/internal/note"
	"github.com/tokwire/tokwire/internal/test/enginetest"
	"github.com/tokwire/tokwire/internal/test/recordtest"
)

// warmUpID marks the requests before a trial. The first may come before tokwire knows the engine, and go unforced.
const warmUpID = "warm-up"

// pastInstance marks the records that were in the history before the start.
const pastInstance = "past"

func (s *subject) historyDir() string    { return filepath.Join(s.dir, "tokwire") }
func (s *subject) accessLogFile() string { return filepath.Join(s.dir, "access.log") }

// checkWork stops the contender, and fails unless it has logged every request. A cost means nothing otherwise.
func (s *subject) checkWork() error {
	switch {
	case s.isTokwire():
		return s.eachRecord(func(*accounting.Record) {})
	case s.name == nginx && s.accessLog:
		s.stop()
		text, err := os.ReadFile(s.accessLogFile())
		if err != nil {
			return err
		}
		return s.checkCount(bytes.Count(text, []byte("}\n")))
	}
	return nil
}

func (s *subject) checkCount(logged int) error {
	if int64(logged) != s.answered.Load() {
		return fmt.Errorf("%d of %d requests were logged", logged, s.answered.Load())
	}
	return nil
}

// eachRecord stops tokwire and reads the trial's records from its history. It fails unless every answer was forced and measured.
func (s *subject) eachRecord(use func(*accounting.Record)) error {
	s.stop()
	sources, err := history.Open([]string{s.historyDir()}, nil, nil)
	if err != nil {
		return err
	}
	count := 0
	err = history.NewInput(sources, history.Options{}).Scan(history.Period{}, func(e history.Entry) error {
		r := e.Record
		switch {
		case r.Instance == pastInstance:
			return nil
		case r.ID == warmUpID:
		case wasMeasured(r):
			use(r)
		default:
			return fmt.Errorf("request %s was not measured: %s %v", r.ID, r.Outcome, r.Notes)
		}
		count++
		return nil
	})
	if err != nil {
		return err
	}
	return s.checkCount(count)
}

// writePast starts the history with a few minutes of a real scheduler's records, again and again up to now, at the rate of
// a day that has dayRecords.
func (s *subject) writePast(ctx context.Context) error {
	traffic, err := recordtest.Read(filepath.Join(enginetest.Root(), "internal/test/e2e/browser/testdata/mixed.jsonl.gz"), nil)
	if err != nil {
		return err
	}
	var covered history.Period
	for _, r := range traffic {
		covered.Extend(r)
	}
	_, port, _ := net.SplitHostPort(s.addr)
	w := history.NewWriter(history.WriterOptions{
		Dir: s.historyDir(), Proxy: port, Size: 1 << 30, Age: 48 * time.Hour, Failed: func(failure error) { err = failure }, GiveWay: func() {},
	})
	every := max(share(24*time.Hour, len(traffic), dayRecords), covered.Length())
	for left := s.past / len(traffic); left > 0; left-- {
		shift := time.Since(covered.Since) - time.Duration(left)*every
		var lines bytes.Buffer
		for i, model := range traffic {
			r := *model
			r.Time = r.Time.Add(shift)
			r.ID = strconv.Itoa(left*len(traffic) + i)
			r.Instance = pastInstance
			_ = json.NewEncoder(&lines).Encode(&r) // it came from JSON
		}
		_, _ = w.Write(lines.Bytes())
	}
	closeErr := w.Close(ctx)
	return errors.Join(err, closeErr)
}

func wasMeasured(r *accounting.Record) bool {
	switch {
	case r.Outcome != accounting.OK, r.HasNote(note.EventTooLarge):
		return false
	case r.Stream && r.Forced != "tokens" && r.Transport != accounting.WebSocket:
		return false
	}
	return r.OutputTokens != nil
}

// recordsOf stops tokwire, and returns its record of each exchange.
func (s *subject) recordsOf(exchanges []exchange) ([]accounting.Record, error) {
	byID := map[string]accounting.Record{}
	if err := s.eachRecord(func(r *accounting.Record) { byID[r.ID] = *r }); err != nil {
		return nil, err
	}
	var records []accounting.Record
	for _, x := range exchanges {
		r := byID[x.id]
		if r.TTFTMs == nil || *r.OutputTokens != len(x.tokens) {
			return nil, fmt.Errorf("request %s has no record with a TTFT and its %d tokens", x.id, len(x.tokens))
		}
		records = append(records, r)
	}
	return records, nil
}
