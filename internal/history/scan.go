package history

import (
	"cmp"
	"runtime"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tokwire/tokwire/accounting"
)

// maxDecoders bounds how many batches are decoded at once.
const maxDecoders = 8

// item is a record or its JSON object, a line that is skipped, what a damaged piece has lost, or records that are left unread.
type item struct {
	line   int
	object []byte
	record *accounting.Record
	err    error
	damage *Skip

	unread  int
	covered Period // by those
}

// takeBatch takes some items of a source, which stay valid. Its error ends the reading.
type takeBatch func([]item) error

// choice says which records a scan needs. It may give others too.
type choice struct {
	during Period // in which they were open
	id     string // their id, response id or conversation
}

// never is before any record. A scan of it decodes nothing, and still finds what time the records cover.
func never() Period { return Period{Until: time.Unix(0, 0)} }

// decode leaves unread what the choice does not need, which is ten times cheaper.
func (c choice) decode(batch []item) []item {
	for i := range batch {
		it := &batch[i]
		if it.object == nil {
			continue
		}
		var open Period
		if !c.during.IsZero() {
			open = openDuring(it.object)
		}
		// A log line may have a time too.
		isOutside := !open.IsZero() && !c.during.Overlaps(open) && gjson.GetBytes(it.object, "outcome").Exists()
		if isOutside || (c.id != "" && !slices.Contains(idsOf(it.object), c.id)) {
			*it = item{unread: 1, covered: open}
		} else {
			it.record, it.err = decode(it.object)
		}
	}
	return batch
}

// openDuring is when the object's request was open. It is zero unless that is sure, so decoding judges all the rest.
func openDuring(object []byte) (p Period) {
	start, _ := time.Parse(time.RFC3339, gjson.GetBytes(object, "time").Str)
	proxyMs := gjson.GetBytes(object, "proxy_ms").Num
	durationMs := gjson.GetBytes(object, "duration_ms").Num
	if isModern(start) && inRange(proxyMs) && inRange(durationMs) {
		p.Extend(&accounting.Record{Time: start, ProxyMs: &proxyMs, DurationMs: &durationMs})
	}
	return p
}

func idsOf(object []byte) (ids []string) {
	for _, member := range [...]string{"id", "response_id", "conversation"} {
		if id := gjson.GetBytes(object, member).Str; id != "" {
			ids = append(ids, id)
		}
	}
	return ids
}

// visit takes a record, which it may keep, and its index in the source.
type visit func(index int, r *accounting.Record) error

// scanned is what a scan met.
type scanned struct {
	records, unread int
	covered         Period // by both
	skips           Skips
}

// scan calls each for the chosen records, in order. Decoding is most of the work, so it runs ahead on other cores.
func scan(source Source, c choice, each visit) (s scanned, err error) {
	ahead := min(runtime.GOMAXPROCS(0), maxDecoders)
	var decoding []chan []item
	deliverAllBut := func(n int) error {
		for ; err == nil && len(decoding) > n; decoding = decoding[1:] {
			err = s.deliver(<-decoding[0], each)
		}
		return err
	}
	readErr := source.read(c, func(batch []item) error {
		decoded := make(chan []item, 1)
		decoding = append(decoding, decoded)
		go func() { decoded <- c.decode(batch) }()
		return deliverAllBut(ahead)
	})
	err = cmp.Or(deliverAllBut(0), readErr)
	return s, err
}

func (s *scanned) deliver(batch []item, each visit) error {
	for _, it := range batch {
		switch {
		case it.err != nil:
			s.skips.add(it.err, it.line)
		case it.damage != nil:
			s.skips = append(s.skips, *it.damage)
		case it.record == nil:
			s.unread += it.unread
			s.covered.Include(it.covered)
		default:
			s.covered.Extend(it.record)
			s.records++
			if err := each(s.records+s.unread-1, it.record); err != nil {
				return err
			}
		}
	}
	return nil
}
