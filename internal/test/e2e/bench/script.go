//go:build linux

package main

import (
	"bytes"
	"fmt"
	"strconv"
	"time"
)

// script tells the engine how to answer. It travels in a header, so that the engine need not parse the body.
type script struct {
	tokens int           // 0 is until the engine is told to finish
	pace   time.Duration // 0 is as fast as they can be written
	phase  time.Duration // where in each interval of the pace the tokens fall

	eventSize int // if set, every second token has this many bytes
}

func (s script) String() string {
	return fmt.Sprint(s.tokens, int64(s.pace), int64(s.phase), s.eventSize)
}

func parseScript(value []byte) script {
	next := func() int64 {
		var field []byte
		field, value, _ = bytes.Cut(value, []byte(" "))
		n, _ := strconv.ParseInt(string(field), 10, 64)
		return n
	}
	return script{int(next()), time.Duration(next()), time.Duration(next()), int(next())}
}
