package history

import (
	"time"

	"github.com/tokwire/tokwire/accounting"
)

// Period runs from Since up to, and not including, Until. A zero end is open.
type Period struct {
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
}

// IsZero reports whether both ends are open.
func (p Period) IsZero() bool { return p.Since.IsZero() && p.Until.IsZero() }

// Holds reports whether t is in the period. An unknown time is only in the period that has no ends.
func (p Period) Holds(t time.Time) bool {
	if t.IsZero() {
		return p.IsZero()
	}
	beforeEnd := p.Until.IsZero() || t.Before(p.Until)
	return beforeEnd && !t.Before(p.Since)
}

// Reversed reports whether the period does not end after it begins.
func (p Period) Reversed() bool { return !p.Until.IsZero() && !p.Since.Before(p.Until) }

// Within returns the part of the period that lies in the other one, which is Reversed if there is none.
func (p Period) Within(other Period) Period {
	if other.Since.After(p.Since) {
		p.Since = other.Since
	}
	endsSooner := p.Until.IsZero() || other.Until.Before(p.Until)
	if endsSooner && !other.Until.IsZero() {
		p.Until = other.Until
	}
	return p
}

// Extend widens the period to the time for which a request was open.
func (p *Period) Extend(r *accounting.Record) {
	if HasTime(r) {
		p.Include(Period{r.Time, End(r)})
	}
}

// Include widens the period to hold another, which has both its ends or none.
func (p *Period) Include(other Period) {
	if other.IsZero() {
		return
	}
	if p.Since.IsZero() || other.Since.Before(p.Since) {
		p.Since = other.Since
	}
	if other.Until.After(p.Until) {
		p.Until = other.Until
	}
}

// Reaching is Extend for a period whose open ends stay open.
func (p Period) Reaching(r *accounting.Record) Period {
	if r.Time.Before(p.Since) {
		p.Since = r.Time
	}
	if end := End(r); !p.Until.IsZero() && end.After(p.Until) {
		p.Until = end
	}
	return p
}

// Widened moves each end that the period has outwards.
func (p Period) Widened(margin time.Duration) Period {
	if !p.Since.IsZero() {
		p.Since = p.Since.Add(-margin)
	}
	if !p.Until.IsZero() {
		p.Until = p.Until.Add(margin)
	}
	return p
}

// Length needs both ends.
func (p Period) Length() time.Duration { return p.Until.Sub(p.Since) }

// Overlaps reports whether the other period, which has both its ends, touches this one.
func (p Period) Overlaps(other Period) bool {
	beginsInTime := p.Until.IsZero() || !other.Since.After(p.Until)
	return beginsInTime && !other.Until.Before(p.Since)
}

// HasTime reports whether the record says when its request began. A record straight from an accounting.Meter does not.
func HasTime(r *accounting.Record) bool { return !r.Time.IsZero() }

// OpenMs is how long the request was open, from its Time.
func OpenMs(r *accounting.Record) (ms float64) {
	if r.ProxyMs != nil {
		ms += *r.ProxyMs
	}
	if r.DurationMs != nil {
		ms += *r.DurationMs
	}
	return ms
}

// End is when the request ended.
func End(r *accounting.Record) time.Time {
	return r.Time.Add(time.Duration(OpenMs(r) * float64(time.Millisecond)))
}
