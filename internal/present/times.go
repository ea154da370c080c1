package present

import (
	"time"

	"github.com/tokwire/tokwire/internal/history"
)

// Stamp is the layout of an answer's times, which are in UTC.
type Stamp string

const dated Stamp = time.DateTime

// StampFor leaves the day out if there is only one.
func StampFor(covered history.Period) Stamp {
	if sameDay(covered.Since, covered.Until) {
		return time.TimeOnly
	}
	return dated
}

// stampAt leaves the day out only if it is today.
func stampAt(covered history.Period, now time.Time) Stamp {
	if !sameDay(covered.Since, now) {
		return dated
	}
	return StampFor(covered)
}

func (s Stamp) of(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(string(s))
}

// between names a day once.
func (s Stamp) between(start, end time.Time) string {
	if sameDay(start, end) {
		return s.of(start) + " to " + Stamp(time.TimeOnly).of(end)
	}
	return s.of(start) + " to " + s.of(end)
}

func (s Stamp) lasting(start, end time.Time, ongoing bool) string {
	switch {
	case ongoing:
		return s.of(start) + " onwards"
	case s.of(start) == s.of(end):
		return s.of(start)
	}
	return s.between(start, end)
}

// Period gives words that can follow a verb, such as "from 2026-01-01 14:05:00 to 14:10:00 UTC".
func Period(p history.Period) string {
	switch {
	case p.IsZero():
		return "at an unknown time"
	case p.Until.IsZero():
		return "from " + dated.of(p.Since) + " UTC onwards"
	case p.Since.IsZero():
		return "before " + dated.of(p.Until) + " UTC"
	}
	return "from " + dated.between(p.Since, p.Until) + " UTC"
}

func sameDay(a, b time.Time) bool {
	return a.Truncate(24 * time.Hour).Equal(b.Truncate(24 * time.Hour))
}
