package analysis

import (
	"slices"
	"strings"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/history"
)

func intervalStep(name string) (step time.Duration, ok bool) {
	text, isTime := strings.CutPrefix(name, timePrefix)
	if !isTime {
		return 0, false
	}
	step, ok = history.ParseLength(text)
	return step, ok && step >= time.Millisecond
}

// intervalName is the start of the interval that holds t. The names of one step have one length, so they sort as text.
func intervalName(t time.Time, step time.Duration) string {
	layout := time.RFC3339
	if step%time.Second != 0 {
		layout = "2006-01-02T15:04:05.000Z07:00"
	}
	return t.Truncate(step).UTC().Format(layout)
}

// widenedStep returns the step itself, or the least round one that cuts the period into so many intervals at most.
func widenedStep(step time.Duration, covered history.Period, most int) time.Duration {
	const s, m, h = time.Second, time.Minute, time.Hour
	round := []time.Duration{
		s / 100, s / 10, s / 2, s, 2 * s, 5 * s, 10 * s, 15 * s, 30 * s, m, 2 * m, 5 * m, 10 * m, 15 * m, 30 * m,
		h, 2 * h, 3 * h, 6 * h, 12 * h, 24 * h,
	}
	for int64(covered.Until.Add(-1).Sub(covered.Since.Truncate(step))/step) >= int64(most) {
		if i := slices.IndexFunc(round, func(d time.Duration) bool { return d > step }); i >= 0 {
			step = round[i]
		} else {
			step *= 2
		}
	}
	return step
}

// shortDuration writes 10m, where time.Duration writes 10m0s.
func shortDuration(d time.Duration) string {
	text := d.String()
	if d%time.Minute == 0 {
		text = strings.TrimSuffix(text, "0s")
	}
	if d%time.Hour == 0 {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// startIntervals makes the intervals longer if there would be too many.
func (b *Builder) startIntervals() {
	position := b.by.timePosition()
	asked, _ := intervalStep(b.by[position])
	b.groups.limit = maxIntervalGroups
	b.intervals = grid{b.options.Covered, widenedStep(asked, b.options.Covered, MaxNames)}
	if b.intervals.step != asked {
		b.askedInterval = b.by[position]
		b.by[position] = timePrefix + shortDuration(b.intervals.step)
	}
	if len(b.by) > 1 {
		return
	}
	// An outage must show, so an interval in which nothing happened has a group too.
	for interval := range b.intervals.over(b.options.Covered) {
		if !interval.Reversed() {
			b.intervalGroup([]string{""}, interval)
		}
	}
}

// intervalGroup returns the group of an interval and of the other values.
func (b *Builder) intervalGroup(values []string, interval history.Period) *group {
	values = slices.Clone(values)
	values[b.by.timePosition()] = intervalName(interval.Since, b.intervals.step)
	g := b.groups.at(values)
	if g.values != nil {
		g.interval = interval
	}
	return g
}

// spread shares a request's tokens and open time among the intervals in which they fell.
func (b *Builder) spread(r *accounting.Record) {
	values := b.by.values(r)
	for interval := range b.intervals.during(r) {
		b.intervalGroup(values, interval).during.add(r, interval, b.options.SLO)
	}
}

// addToPeriod counts what a request did within the filter's period. The requests that began in a short one go on long after
// it, so rates over their own time would be too low.
func (b *Builder) addToPeriod(r *accounting.Record) {
	period := b.options.Filter.Period
	if period.IsZero() || !history.HasTime(r) {
		return
	}
	b.matchedTime.Extend(r)
	b.inPeriod.addDuring(r, period, b.options.SLO)
}

// addDuring is add for a period whose ends may be open, and that the request need not touch.
func (a *activity) addDuring(r *accounting.Record, period history.Period, slo SLO) {
	if period.Since.IsZero() {
		period.Since = r.Time
	}
	if period.Until.IsZero() {
		period.Until = history.End(r).Add(time.Nanosecond)
	}
	if !period.Reversed() && touches(r, period) {
		a.add(r, period, slo)
	}
}

// setRates replaces the figures of s that are over time with those of an interval, less the pauses between runs.
func (b *Builder) setRates(s *Summary, a *activity, interval history.Period, pauses []history.Period) {
	s.Start = interval.Since.UTC()
	s.setRates(a, msWithout(interval, pauses), &b.all)
}
