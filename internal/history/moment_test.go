package history

import (
	"strings"
	"testing"
	"time"
)

// january reads "2 14:05" as that time on 2 January 2026, and "" as an open end.
func january(t *testing.T, text string) time.Time {
	t.Helper()
	if text == "" {
		return time.Time{}
	}
	at, err := time.Parse("2006-01 2 15:04", "2026-01 "+text)
	if err != nil {
		t.Fatal(err)
	}
	return at
}

func TestBoundsTakeTheirDatesFromTheRecords(t *testing.T) {
	now := january(t, "20 12:00")
	for _, c := range []struct{ name, covered, since, until, want string }{
		{"last week", "2 14:00-2 15:00", "14:05", "14:10:00", "2 14:05-2 14:10"},
		{"an offset", "2 14:00-2 15:00", "16:05+02:00", "09:10-0500", "2 14:05-2 14:10"},
		{"an offset into another day", "2 23:00-2 23:50", "08:30+09", "", "2 23:30-"},
		{"long before the records", "2 20:00-2 21:00", "01:00", "23:00", "2 01:00-2 23:00"},
		{"after the records", "2 14:00-2 15:00", "15:30", "", "2 15:30-"},
		{"over midnight", "2 23:00-3 01:00", "23:55", "00:05", "2 23:55-3 00:05"},
		{"over midnight, past the records", "2 23:00-2 23:59", "23:55", "00:05", "2 23:55-3 00:05"},
		{"before records that span midnight", "2 23:00-3 01:00", "22:00", "", "2 22:00-"},
		{"after records that span midnight", "2 23:00-3 01:00", "", "02:00", "-3 02:00"},
		{"the last of several days", "2 00:00-5 14:07", "14:05", "14:10", "5 14:05-5 14:10"},
		{"not yet on the last day", "2 00:00-5 09:00", "14:05", "", "4 14:05-"},
		{"a long night", "2 00:00-5 12:00", "18:00", "09:00", "4 18:00-5 09:00"},
		{"swapped", "2 14:00-2 15:00", "14:10", "14:05", "2 14:10-2 14:05"},
		{"a date in since", "2 00:00-5 12:00", "2026-01-03 14:05", "14:10", "3 14:05-3 14:10"},
		{"a date in until", "2 00:00-5 12:00", "14:05", "2026-01-03t15:10:00+01:00", "3 14:05-3 14:10"},
		{"dates", "2 00:00-5 12:00", "2026-01-03", "2026-01-04 06:00:00 UTC", "3 00:00-4 06:00"},
		{"ages", "2 00:00-5 12:00", "1d2h", "15m", "19 10:00-20 11:45"},
	} {
		period := func(text string) Period {
			since, until, _ := strings.Cut(text, "-")
			return Period{january(t, since), january(t, until)}
		}
		since, sinceErr := ParseMoment(c.since, now)
		until, untilErr := ParseMoment(c.until, now)
		got := Bounds{since, until}.Period(period(c.covered))
		if want := period(c.want); got != want || sinceErr != nil || untilErr != nil {
			t.Errorf("%s: %v, want %v: %v, %v", c.name, got, want, sinceErr, untilErr)
		}
	}
}

func TestParseMomentRefuses(t *testing.T) {
	for _, text := range []string{"15", "d", "-15m", "1d-1h", "25:00", "14:05 CET", "yesterday", "999999d", "0001-01-01T00:00:00Z"} {
		if _, err := ParseMoment(text, time.Now()); err == nil {
			t.Errorf("%q was taken for a time", text)
		}
	}
}

func FuzzParseMoment(f *testing.F) {
	for _, seed := range []string{"14:05", "14:05:29.5-07:00", "2026-01-02T14:05:00Z", "2026-01-02", "1.5d3h", "15m"} {
		f.Add(seed)
	}
	now := time.Unix(1_800_000_000, 0)
	covered := Period{now.Add(-30 * time.Hour), now}
	f.Fuzz(func(t *testing.T, text string) {
		m, err := ParseMoment(text, now)
		if err != nil || text == "" {
			return
		}
		at := Bounds{Since: m}.Period(covered).Since
		_, isAge := ParseLength(text)
		switch {
		case at.IsZero():
			t.Error("it became an open end")
		case isAge && at.After(now):
			t.Errorf("an age is in the future: %v", at)
		case m.lacksDate && (at.After(now) || now.Sub(at) >= day):
			t.Errorf("%v is not in the records' last day", at)
		}
	})
}
