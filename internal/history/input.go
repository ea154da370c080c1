package history

import (
	"cmp"
	"hash/maphash"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tokwire/tokwire/accounting"
)

const (
	// RunTag is the tag that tells the records of one execution of a load test from those of all others.
	RunTag = "run"
	// MaxRuns bounds how many runs are kept apart. All that come later count as one.
	MaxRuns = 10_000
	// Margin is read on each side of a period. It holds culprits, and shows how fast the engine usually is.
	Margin = 10 * time.Minute
)

// Run names one execution of a load test: by its tag where it has one, and otherwise by its source.
type Run struct {
	Tag    string
	Source int
}

// Entry is a record of an input.
type Entry struct {
	*accounting.Record
	Place      int // among the input's records, from 0; it is the same in every scan
	Source     int // among the input's sources
	SourceName string
	Run        Run
	WarmUp     bool // it is in no figure, but may have held up the requests after it
}

// Options say how an input's records fall into runs.
type Options struct {
	// Skip is the warm-up of each run. Records without a run's tag share one, since their files may be of one log.
	Skip time.Duration
	// SourcesAreRuns takes each source for one run, whatever the tags say.
	SourcesAreRuns bool
	// NewJoin, if set, gives the join of each reading.
	NewJoin func() Join
}

// Input reads several sources as one set of records, in which a record that came twice counts once.
// Only once it has been kept may it be used by several goroutines.
type Input struct {
	// These hold once it has been read.
	Records int     // less the copies
	Copies  int     // records that had come before
	Unread  int     // records that Narrow kept it from reading
	Skips   []Skips // by source
	Covered Period  // from the first start to the last end
	Missing []Missing

	sources   []Source
	options   Options
	near      Period // all that is decoded
	isRead    bool
	runStarts map[Run]time.Time
	ends      []int // the place after the last record of each source
	keeps     bool
	kept      *Store // nil until a reading has filled it

	gatheredBytes atomic.Int64
}

// NewInput returns an input that has read nothing yet.
func NewInput(sources []Source, options Options) *Input {
	return &Input{sources: sources, options: options}
}

// Names lists the names of the sources.
func (in *Input) Names() []string {
	names := make([]string, len(in.sources))
	for i, s := range in.sources {
		names[i] = s.Name()
	}
	return names
}

// Survey reads the input, if nothing has yet, and leaves it ready for a scan. Records are written as their requests end,
// so only the whole of them shows what time they cover.
func (in *Input) Survey() (Period, error) {
	var err error
	switch {
	case in.isRead:
	case in.keeps || slices.ContainsFunc(in.sources, isPipe):
		err = in.readAndKeep(func(Entry) error { return nil })
	default:
		err = in.read(func(Entry) error { return nil })
	}
	return in.Covered, err
}

// Extent is Survey without decoding. It takes an archive's word for what it covers, to the second.
func (in *Input) Extent() (covered Period, err error) {
	if slices.ContainsFunc(in.sources, isPipe) {
		return in.Survey()
	}
	return in.look(choice{during: never()}, func(int, *accounting.Record) error { return nil })
}

// look scans the sources for a few records, and returns the time that it met.
func (in *Input) look(c choice, each visit) (covered Period, err error) {
	in.gather(Piece.IsOpen)
	for _, source := range in.sources {
		s, err := scan(source, c, each)
		if err != nil {
			return covered, err
		}
		covered.Include(s.covered)
	}
	return covered, in.noteMissing()
}

// Narrow says that only this period matters, so that little else is decoded. It must come before the first scan.
// A warm-up is counted from the first record of all, so with one it does nothing.
func (in *Input) Narrow(period Period) {
	if in.options.Skip == 0 && !in.isRead {
		in.near = period.Widened(Margin)
	}
}

// NarrowTo is Narrow for the time of the requests with this id.
func (in *Input) NarrowTo(id string) error {
	if slices.ContainsFunc(in.sources, isPipe) {
		return nil
	}
	var period Period
	_, err := in.look(choice{id: id}, func(_ int, r *accounting.Record) error {
		period.Extend(r)
		return nil
	})
	in.Narrow(cmp.Or(period, never()))
	return err
}

func isPipe(s Source) bool {
	f, isFile := s.(*file)
	return isFile && f.isPipe
}

// Keep has the next reading keep the input in memory. It can then be scanned any number of times, and quickly for a short period.
func (in *Input) Keep() { in.keeps = true }

func (in *Input) readAndKeep(each func(Entry) error) error {
	store := &Store{room: heldWhole}
	err := in.readJoined(func(e Entry) error { return cmp.Or(store.Add(e.Record), each(e)) })
	if err != nil {
		return err
	}
	store.Seal()
	in.kept = store
	for _, r := range in.remotes() {
		r.pieces = nil
	}
	return nil
}

// Scan calls each for the records, in order. It may leave out those that were not open during the period.
// A pipe can be scanned only once, unless Survey or Keep came first.
func (in *Input) Scan(during Period, each func(Entry) error) error {
	if in.options.Skip > 0 {
		if _, err := in.Survey(); err != nil {
			return err
		}
	}
	switch {
	case in.kept == nil && in.keeps:
		return in.readAndKeep(each)
	case in.kept == nil:
		return in.readJoined(each)
	}
	_, err := scan(in.kept, choice{during: during}, func(place int, r *accounting.Record) error { return each(in.entry(r, place)) })
	return err
}

// read goes through the sources themselves.
func (in *Input) read(each func(Entry) error) error {
	in.Records = 0
	in.Copies = 0
	in.Unread = 0
	in.Skips = nil
	in.ends = nil
	in.gather(func(p Piece) bool { return p.MayHold(in.near) })
	seen := newSeen()
	aliases := Aliases{}
	for _, source := range in.sources {
		s, err := scan(source, choice{during: in.near}, func(_ int, r *accounting.Record) error {
			if seen.before(r) {
				in.Copies++
				return nil
			}
			e := in.entry(aliases.Resolve(r), in.Records)
			in.Records++
			in.noteStart(e)
			return each(e)
		})
		if err != nil {
			return err
		}
		in.Unread += s.unread
		in.Covered.Include(s.covered)
		in.Skips = append(in.Skips, s.skips)
		in.ends = append(in.ends, in.Records)
	}
	in.isRead = true
	return in.noteMissing()
}

func (in *Input) entry(r *accounting.Record, place int) Entry {
	source, _ := slices.BinarySearch(in.ends, place+1)
	e := Entry{Record: r, Place: place, Source: source, SourceName: in.sources[source].Name(), Run: Run{Source: source}}
	if tag := r.Tags[RunTag]; tag != "" && !in.options.SourcesAreRuns {
		e.Run = Run{Tag: Clip(tag)}
	}
	if in.options.Skip > 0 && HasTime(r) {
		start, known := in.runStarts[e.Run]
		if !known {
			start = in.Covered.Since
		}
		e.WarmUp = r.Time.Before(start.Add(in.options.Skip))
	}
	return e
}

func (in *Input) noteStart(e Entry) {
	hasOwnWarmUp := e.Run.Tag != "" || in.options.SourcesAreRuns
	if !hasOwnWarmUp || !HasTime(e.Record) {
		return
	}
	if in.runStarts == nil {
		in.runStarts = map[Run]time.Time{}
	}
	start, known := in.runStarts[e.Run]
	hasRoom := !known && len(in.runStarts) < MaxRuns
	if hasRoom || e.Time.Before(start) {
		in.runStarts[e.Run] = e.Time
	}
}

// AfterWarmUp is the time that the records cover, from the end of the first warm-up.
func (in *Input) AfterWarmUp() Period {
	return in.Covered.Within(Period{Since: in.Covered.Since.Add(in.options.Skip)})
}

// seen recognises a record that has come before, by a hash of what no two requests have in common.
type seen struct {
	seed   maphash.Seed
	hashes map[uint64]struct{}
}

func newSeen() seen { return seen{maphash.MakeSeed(), map[uint64]struct{}{}} }

func (s seen) before(r *accounting.Record) bool {
	if !HasTime(r) {
		return false
	}
	type identity struct {
		start               int64
		openMs              float64
		inFlight            int
		id, upstream, model string
	}
	hash := maphash.Comparable(s.seed, identity{r.Time.UnixMicro(), OpenMs(r), r.InFlight, r.ID, r.Upstream, r.Model})
	_, found := s.hashes[hash]
	s.hashes[hash] = struct{}{}
	return found
}
