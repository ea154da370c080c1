package history

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"github.com/tokwire/tokwire/accounting"
)

// nearLine is a record that has not been decoded, with its distance from a period.
type nearLine struct {
	object   []byte
	end      time.Time
	distance time.Duration
}

// Around returns the records that were open during the period, and up to beside more within the Margin, the nearest first.
// If the period has more than most, it returns only the latest beside of those. They come in the order of their ends.
func (a *Archive) Around(period Period, most, beside int) (records []*accounting.Record, isWhole bool, err error) {
	lines, within, err := a.nearest(period, most, beside)
	if within > most {
		lines = lines[:beside]
	}
	slices.SortStableFunc(lines, func(a, b nearLine) int { return a.end.Compare(b.end) })
	const linesInAStep = 64
	for step := range slices.Chunk(lines, linesInAStep) {
		for _, line := range step {
			if r, err := decode(line.object); err == nil {
				records = append(records, r)
			}
		}
		a.folder.pause()
	}
	return records, within <= most, err
}

// nearest takes the pieces by their distance, and stops when the rest can change nothing. Of equals, the latest comes first.
func (a *Archive) nearest(period Period, most, beside int) (lines []nearLine, within int, err error) {
	pieces, err := a.Pieces()
	slices.Reverse(pieces)
	slices.SortStableFunc(pieces, func(a, b Piece) int { return cmp.Compare(period.distance(a.Covered), period.distance(b.Covered)) })
	reach := Margin
	for _, p := range pieces {
		if within > most || period.distance(p.Covered) > reach {
			break
		}
		p, err := fetch(a, p)
		if err != nil {
			return nil, 0, err
		}
		for line := range p.lines(a.folder.pause) {
			open := openDuring(line)
			if distance := period.distance(open); !open.IsZero() && distance <= reach {
				lines = append(lines, nearLine{bytes.Clone(line), open.Until, distance})
			}
		}
		slices.SortFunc(lines, func(a, b nearLine) int { return cmp.Or(cmp.Compare(a.distance, b.distance), b.end.Compare(a.end)) })
		within, _ = slices.BinarySearchFunc(lines, 1, func(l nearLine, d time.Duration) int { return cmp.Compare(l.distance, d) })
		if len(lines) > within+beside {
			lines = lines[:within+beside]
			reach = lines[len(lines)-1].distance
		}
	}
	return lines, within, err
}

// distance is the time between the period and another, which has both its ends. It is 0 if the other has none.
func (p Period) distance(other Period) time.Duration {
	switch {
	case other.IsZero() || p.Overlaps(other):
		return 0
	case other.Until.Before(p.Since):
		return p.Since.Sub(other.Until)
	}
	return other.Since.Sub(p.Until)
}
