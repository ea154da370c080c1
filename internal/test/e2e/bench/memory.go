//go:build linux

package main

import (
	"context"
	"errors"
	"regexp"
	"strconv"
	"time"
)

// The names of the figures of memory.
const (
	resident     = "resident memory, MiB"
	anonymous    = "memory without the pages of files, MiB"
	peak         = "peak memory, MiB"
	heapPerToken = "live heap per token, bytes"
)

// memory is taken when the streams have had this many tokens each, on average.
func memory(load streams, tokens int) measure {
	return func(ctx context.Context, s *subject) (f figures, err error) {
		_, err = s.hold(ctx, load, func(ctx context.Context, h *heldStreams) error {
			for h.tokens.Load() < int64(tokens*load.count) && ctx.Err() == nil {
				time.Sleep(10 * time.Millisecond)
			}
			f = figures{{resident, s.residentMiB()}, {anonymous, s.anonymousMiB()}, {peak, s.peakMiB()}}
			return s.saveProfile(ctx, "heap?gc=1")
		})
		return f, err
	}
}

// furtherTokens goes by the heap after a collection, since the resident set moves by more than the tokens add.
func furtherTokens(load streams) measure {
	return func(ctx context.Context, s *subject) (f figures, err error) {
		_, err = s.hold(ctx, load, func(ctx context.Context, h *heldStreams) error {
			time.Sleep(s.window / 4) // for the first search for causes
			before, beforeErr := s.liveHeap(ctx)
			tokensBefore := h.tokens.Load()
			time.Sleep(s.window)
			after, afterErr := s.liveHeap(ctx)
			f = figures{{heapPerToken, (after - before) / float64(h.tokens.Load()-tokensBefore)}}
			return errors.Join(beforeErr, afterErr)
		})
		return f, err
	}
}

func (s *subject) liveHeap(ctx context.Context) (bytes float64, err error) {
	var text []byte
	for range 2 { // pools are emptied by the second collection
		if text, err = s.askAdmin(ctx, "/debug/pprof/heap?gc=1&debug=1"); err != nil {
			return 0, err
		}
	}
	found := regexp.MustCompile(`# HeapAlloc = (\d+)`).FindSubmatch(text)
	if found == nil {
		return 0, errors.New("the profile has no HeapAlloc")
	}
	return strconv.ParseFloat(string(found[1]), 64)
}
