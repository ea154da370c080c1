//go:build linux

package main

import (
	"context"
	"errors"
	"io"
	"net"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// The names of the figures of memory.
const (
	resident     = "resident memory, MiB"
	anonymous    = "memory without the pages of files, MiB"
	peak         = "peak memory, MiB"
	heapPerToken = "live heap per token, bytes"
	growth       = "peak growth of memory, MiB"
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

// unreadPolls has browsers ask for the page and its answers, and read nothing. Each asks many times, since the sockets'
// buffers would take a single answer whole.
func unreadPolls(browsers int) measure {
	var requests string
	for _, path := range []string{"/", "/?ask=present", "/?ask=view", "/?ask=list"} {
		requests += "GET " + path + " HTTP/1.1\r\nHost: localhost\r\nAccept-Encoding: gzip\r\n\r\n"
	}
	requests = strings.Repeat(requests, 50)
	return func(ctx context.Context, s *subject) (figures, error) {
		if err := pollPage(ctx, s); err != nil {
			return nil, err
		}
		before := s.residentMiB()
		for range browsers {
			conn, err := net.Dial("tcp", s.admin)
			if err != nil {
				return nil, err
			}
			defer conn.Close()
			if _, err := io.WriteString(conn, requests); err != nil {
				return nil, err
			}
		}
		err := s.wait(ctx)
		return figures{{growth, s.peakMiB() - before}, {peak, s.peakMiB()}}, err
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
