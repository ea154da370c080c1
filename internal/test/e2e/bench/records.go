//go:build linux

package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/note"
)

// warmUpID marks the requests before a trial. The first may come before tokwire knows the engine, and go unforced.
const warmUpID = "warm-up"

func (s *subject) recordsFile() string   { return filepath.Join(s.dir, "records.jsonl") }
func (s *subject) accessLogFile() string { return filepath.Join(s.dir, "access.log") }

// eachLine stops the contender and reads its log, which must have a line for every request.
func (s *subject) eachLine(file string, use func(line []byte) error) error {
	s.stop()
	text, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	var count int64
	for line := range bytes.Lines(text) {
		if err := use(line); err != nil {
			return fmt.Errorf("%w: %s", err, bytes.TrimSpace(line))
		}
		count++
	}
	if count != s.answered.Load() {
		return fmt.Errorf("%s has %d lines for %d requests", filepath.Base(file), count, s.answered.Load())
	}
	return nil
}

// eachRecord stops tokwire and reads the trial's records. It fails unless every answer was forced and measured.
func (s *subject) eachRecord(use func(*accounting.Record)) error {
	return s.eachLine(s.recordsFile(), func(line []byte) error {
		var r accounting.Record
		if err := json.Unmarshal(line, &r); err != nil {
			return err
		}
		if r.ID == fillerID || r.ID == warmUpID {
			return nil
		}
		if !wasMeasured(&r) {
			return errors.New("a request was not measured")
		}
		use(&r)
		return nil
	})
}

func (s *subject) checkRecords() error { return s.eachRecord(func(*accounting.Record) {}) }

func (s *subject) checkAccessLog() error {
	return s.eachLine(s.accessLogFile(), func(line []byte) error {
		if !json.Valid(line) {
			return errors.New("the access log is not JSON")
		}
		return nil
	})
}

func wasMeasured(r *accounting.Record) bool {
	switch {
	case r.Outcome != accounting.OK, r.HasNote(note.EventTooLarge):
		return false
	case r.HasNote(note.BodyTooLarge):
		return true // such a request goes on unchanged, so it may have no count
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
