package exporter

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/tokwire/tokwire/accounting"
)

const (
	other = "other" // stands for every value that has no label of its own
	none  = "none"

	maxValue   = 128 // bytes in a label's value
	maxAliases = 8   // for one label set
	idleTime   = time.Hour

	// Wildcards in forward mode let clients make up hosts. The first few get a label on sight, so that an engine
	// that is down has its name. The other places go to hosts that have answered with success.
	upstreamsOnSight = 32
	maxUpstreams     = 100

	separator = "\xff" // never part of valid UTF-8
)

// labelValue makes any text fit to be a label: short, valid UTF-8 and free of control characters.
func labelValue(s string) string {
	if len(s) <= maxValue && !strings.ContainsFunc(s, unfit) {
		return s
	}
	var b []byte
	for _, r := range s {
		if unfit(r) {
			r = utf8.RuneError
		}
		if len(b)+utf8.RuneLen(r) > maxValue {
			break
		}
		b = utf8.AppendRune(b, r)
	}
	return string(b)
}

func unfit(r rune) bool { return r == utf8.RuneError || unicode.IsControl(r) }

// use tells whether something may make room.
type use struct {
	open int // requests
	last time.Time
}

func (u *use) touch(now time.Time) {
	if now.After(u.last) {
		u.last = now
	}
}

func (u *use) idle(now time.Time) bool { return u.open == 0 && now.Sub(u.last) >= idleTime }

// upstream holds the series of one value of the upstream label.
type upstream struct {
	group
	use
	decoding int
	fixed    bool // never makes room
	sets     map[string]*labelSet
	// aliases finds a set by the model that clients ask for, until a response names its own.
	aliases map[string]*labelSet
}

// labelSet holds the series of one upstream, API, model and value of each configured label.
type labelSet struct {
	group
	use
	counted bool // against the limit; the sets for other are not
	aliases int
	engine  string
}

// table decides which values get a label. Metrics.mu guards it, and all but the groups of what it holds.
type table struct {
	names     []string // of the configured labels
	maxSets   int
	sets      int
	upstreams map[string]*upstream
	swept     time.Time
	key       []byte // scratch
}

func (t *table) addUpstream(name string) *upstream {
	u := t.upstreams[name]
	if u == nil {
		name = strings.Clone(name)
		u = &upstream{sets: map[string]*labelSet{}, aliases: map[string]*labelSet{}}
		u.labels = []string{name}
		t.upstreams[name] = u
	}
	return u
}

// upstream returns the upstream of that name if it has or can get a label, and otherwise the one for other.
func (t *table) upstream(name string, succeeded bool, now time.Time) *upstream {
	name = labelValue(name)
	u := t.upstreams[name]
	if u == nil {
		limit := upstreamsOnSight
		if succeeded {
			limit = maxUpstreams
		}
		if len(t.upstreams) >= limit {
			t.dropIdle(now)
		}
		if len(t.upstreams) >= limit {
			name = other
		}
		u = t.addUpstream(name)
	}
	u.touch(now)
	return u
}

// stage says how far a record's model can be trusted.
type stage int

const (
	failed    stage = iota // the model is whatever the client asked for
	streaming              // the engine has accepted it, but may give its own name only in the last event
	answered
)

// set returns the record's label set. Only success makes a new one: anyone can send a request that fails.
func (t *table) set(u *upstream, r *accounting.Record, at stage, now time.Time) *labelSet {
	t.setKey(r, r.Model)
	var s *labelSet
	if at == failed || at == streaming && r.Model == r.RequestModel {
		s = u.aliases[string(t.key)]
	}
	if s == nil {
		s = u.sets[string(t.key)]
	}
	if s == nil && at != failed {
		if t.sets >= t.maxSets {
			t.dropIdle(now)
		}
		if t.sets < t.maxSets {
			s = t.addSet(u)
			s.counted = true
			t.sets++
		}
	}
	if s == nil {
		s = t.otherSet(u, r.API)
	}
	s.touch(now)
	if at == answered {
		s.engine = labelValue(r.Engine)
		t.addAlias(u, s, r)
	}
	return s
}

func (t *table) setKey(r *accounting.Record, model string) {
	t.key = append(t.key[:0], labelValue(r.API)...)
	t.addToKey(cmp.Or(labelValue(model), none))
	for _, name := range t.names {
		t.addToKey(labelValue(r.Labels[name]))
	}
}

func (t *table) addToKey(value string) { t.key = append(append(t.key, separator...), value...) }

// addSet makes the set for t.key.
func (t *table) addSet(u *upstream) *labelSet {
	key := string(t.key)
	s := new(labelSet)
	s.labels = slices.Concat(u.labels, strings.Split(key, separator))
	u.sets[key] = s
	return s
}

func (t *table) otherSet(u *upstream, api string) *labelSet {
	t.key = append(t.key[:0], labelValue(api)...)
	for range 1 + len(t.names) {
		t.addToKey(other)
	}
	if s := u.sets[string(t.key)]; s != nil {
		return s
	}
	return t.addSet(u)
}

func (t *table) addAlias(u *upstream, s *labelSet, r *accounting.Record) {
	if !s.counted || s.aliases >= maxAliases || r.RequestModel == r.Model {
		return
	}
	if t.setKey(r, r.RequestModel); u.aliases[string(t.key)] == nil {
		u.aliases[string(t.key)] = s
		s.aliases++
	}
}

// dropIdle forgets the sets and upstreams that have been idle for an hour, with their series.
func (t *table) dropIdle(now time.Time) {
	// A flood of new names must not walk the table once each.
	if since := now.Sub(t.swept); since >= 0 && since < time.Second {
		return
	}
	t.swept = now
	for name, u := range t.upstreams {
		gone := !u.fixed && u.idle(now)
		drop := func(_ string, s *labelSet) bool { return gone || s.counted && s.idle(now) }
		maps.DeleteFunc(u.aliases, drop)
		for key, s := range u.sets {
			if drop(key, s) {
				delete(u.sets, key)
				if s.counted {
					t.sets--
				}
			}
		}
		if gone {
			delete(t.upstreams, name)
		}
	}
}
