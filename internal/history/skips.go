package history

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// shownLines bounds the line numbers that are kept for each reason.
const shownLines = 5

// Skip counts the lines and damaged records of one source that were skipped for one reason.
type Skip struct {
	Reason string
	Count  int

	lines    []int // the first few, counted from 1
	lastLine int
}

// String reads as "3 on lines 4, 9, 12: ttft_ms is negative or too large".
func (s Skip) String() string {
	if s.lines == nil {
		return s.Reason
	}
	var numbers []string
	for _, line := range s.lines {
		numbers = append(numbers, strconv.Itoa(line))
	}
	where := "line " + numbers[0]
	if len(numbers) > 1 {
		where = "lines " + strings.Join(numbers, ", ")
	}
	if !slices.Contains(s.lines, s.lastLine) {
		where += " and later"
	}
	return fmt.Sprintf("%d on %s: %s", s.Count, where, s.Reason)
}

// Skips has an entry for each reason, in the order in which they first came up.
type Skips []Skip

// Total counts all that was skipped.
func (s Skips) Total() int {
	total := 0
	for _, skip := range s {
		total += skip.Count
	}
	return total
}

func (s *Skips) add(reason error, line int) {
	// The objects within a broken record, and the text between them, are not lost once more.
	isPiece := errors.Is(reason, errNotRecord) || errors.Is(reason, errBroken)
	if isPiece && slices.ContainsFunc(*s, func(skip Skip) bool { return skip.lastLine == line }) {
		return
	}
	i := slices.IndexFunc(*s, func(skip Skip) bool { return skip.Reason == reason.Error() })
	if i < 0 {
		i = len(*s)
		*s = append(*s, Skip{Reason: reason.Error()})
	}
	skip := &(*s)[i]
	skip.Count++
	if line != skip.lastLine && len(skip.lines) < shownLines {
		skip.lines = append(skip.lines, line)
	}
	skip.lastLine = line
}
