package history

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

// Moment is one end of a period, as a user gave it. The zero value is an open end.
type Moment struct {
	at        time.Time // only its clock and zone count if it lacks a date
	lacksDate bool
}

// ParseMoment reads a time in RFC 3339, a time of day, or an age that counts back from now. Without an offset a time is UTC.
func ParseMoment(text string, now time.Time) (Moment, error) {
	if text == "" {
		return Moment{}, nil
	}
	if age, ok := ParseLength(text); ok {
		return Moment{at: now.Add(-age)}, nil
	}
	// Reports print times as "2026-01-01 14:05:29 UTC", and RFC 3339 allows small letters.
	standard := strings.TrimSuffix(strings.ToUpper(text), " UTC")
	standard = strings.Replace(standard, " ", "T", 1)
	for _, zone := range []string{"", "Z07:00", "Z0700", "Z07"} {
		for _, clock := range []string{"15:04", "15:04:05"} {
			if at, err := time.Parse(clock+zone, standard); err == nil {
				return Moment{at: at, lacksDate: true}, nil
			}
			if at, err := time.Parse(time.DateOnly+"T"+clock+zone, standard); err == nil && at.Year() >= 1970 {
				return Moment{at: at}, nil
			}
		}
	}
	if at, err := time.Parse(time.DateOnly, text); err == nil && at.Year() >= 1970 {
		return Moment{at: at}, nil
	}
	return Moment{}, fmt.Errorf("%q is not a time: use a form such as 14:05, 14:05:29+02:00, 2026-01-31T14:05:00Z, or an age such as 15m, 2h or 1d", text)
}

var daysAndRest = regexp.MustCompile(`^(?:(\d+(?:\.\d+)?)d)?([\d.].*)?$`)

// ParseLength is time.ParseDuration with days, as in 1d12h, and without signs.
func ParseLength(text string) (length time.Duration, ok bool) {
	match := daysAndRest.FindStringSubmatch(text)
	if match == nil || text == "" {
		return 0, false
	}
	if match[2] != "" {
		var err error
		if length, err = time.ParseDuration(match[2]); err != nil {
			return 0, false
		}
	}
	days, _ := strconv.ParseFloat(match[1], 64) // 0 if there are none
	if days*float64(day) >= float64(math.MaxInt64-length) {
		return 0, false
	}
	return length + time.Duration(days*float64(day)), true
}

// Bounds are the ends of a period, as a user gave them.
type Bounds struct{ Since, Until Moment }

// NeedRecords reports whether an end is a time of day, whose date depends on the records.
func (b Bounds) NeedRecords() bool { return b.Since.lacksDate || b.Until.lacksDate }

// Period gives each time of day a date, from the time that the records cover. The result may be Reversed.
func (b Bounds) Period(covered Period) Period {
	p := Period{b.Since.at, b.Until.at}
	if b.Since.lacksDate {
		if !b.Until.lacksDate {
			covered = covered.Within(Period{Until: p.Until})
		}
		p.Since = b.Since.latestIn(covered)
	}
	if b.Until.lacksDate && p.Since.IsZero() {
		p.Until = b.Until.latestIn(covered)
	} else if b.Until.lacksDate {
		p.Until = b.Until.firstAfter(p.Since, covered)
	}
	return Period{p.Since.UTC(), p.Until.UTC()}
}

// onDayOf returns the time of day on the date that t has in the moment's own zone.
func (m Moment) onDayOf(t time.Time) time.Time {
	_, offset := m.at.Zone()
	zone := time.FixedZone("", offset) // Parse may have chosen the local zone, whose offset changes with the date.
	year, month, date := t.In(zone).Date()
	return time.Date(year, month, date, m.at.Hour(), m.at.Minute(), m.at.Second(), m.at.Nanosecond(), zone)
}

// latestIn returns the last time that the clock showed m in the period, or else the nearest one on a day that the period touches.
func (m Moment) latestIn(covered Period) time.Time {
	onLastDay := m.onDayOf(covered.Until)
	dayBefore := onLastDay.Add(-day)
	if !onLastDay.After(covered.Until) || dayBefore.Before(m.onDayOf(covered.Since)) {
		return onLastDay
	}
	if covered.Since.Sub(dayBefore) < onLastDay.Sub(covered.Until) {
		return dayBefore
	}
	return onLastDay
}

// firstAfter lets a period run over midnight. Ends that look swapped stay on one day, so that they give an error.
func (m Moment) firstAfter(since time.Time, covered Period) time.Time {
	sameDate := m.onDayOf(since)
	if !sameDate.Before(since) {
		return sameDate
	}
	nextDate := sameDate.Add(day)
	if nextDate.Sub(since) > day/2 && nextDate.After(covered.Until) {
		return sameDate
	}
	return nextDate
}
