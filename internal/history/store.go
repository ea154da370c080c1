package history

import (
	"bytes"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/klauspost/compress/zstd"

	"github.com/tokwire/tokwire/accounting"
)

// blockBytes of records are compressed together, and are the least that a scan of a period reads.
const blockBytes = 256 << 10

// heldWhole records of a fleet, about 150 MB, are not compressed, since decoding them again would be most of the work.
const heldWhole = 100_000

// Store is a source that keeps its records in memory, compressed to about a fifth of their lines.
// Add must not run beside a scan.
type Store struct {
	name    string
	records int
	// Its first records are kept whole, and not copied, while there is room. Stores may share that, and nil is none.
	room    *int
	whole   list
	blocks  []block // the last may still be filling
	filling bytes.Buffer
	encoder *zstd.Encoder
}

type block struct {
	first, records int
	covered        Period
	lines          []byte // compressed
}

// NewStore returns a store with no record.
func NewStore(name string) *Store { return &Store{name: name} }

// Name implements Source.
func (s *Store) Name() string { return s.name }

// Add copies a record into the store.
func (s *Store) Add(r *accounting.Record) error {
	const arrivalsPerRecord = 50 // in memory
	if s.room != nil && *s.room > 0 {
		*s.room -= 1 + len(r.Arrivals)/arrivalsPerRecord
		s.whole = append(s.whole, r)
		s.records++
		return nil
	}
	line, err := json.Marshal(r, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	if s.filling.Len() == 0 {
		s.blocks = append(s.blocks, block{first: s.records})
	}
	last := &s.blocks[len(s.blocks)-1]
	last.records++
	last.covered.Extend(r)
	s.records++
	s.filling.Write(line)
	s.filling.WriteByte('\n')
	if s.filling.Len() >= blockBytes {
		s.compress()
	}
	return nil
}

func (s *Store) compress() {
	if s.encoder == nil {
		// It fails only for a wrong option.
		s.encoder, _ = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(blockBytes))
	}
	s.blocks[len(s.blocks)-1].lines = bytes.Clone(s.encoder.EncodeAll(s.filling.Bytes(), nil))
	s.filling.Reset()
}

// Seal compresses the latest records too, and frees the memory that adding takes. More may still be added.
func (s *Store) Seal() {
	if s.filling.Len() > 0 {
		s.compress()
	}
	if s.encoder != nil {
		s.encoder = nil
		s.filling = bytes.Buffer{}
	}
}

func (s *Store) scan(during Period, each visit) (Skips, error) {
	s.Seal()
	if _, err := s.whole.scan(during, each); err != nil || s.blocks == nil {
		return nil, err
	}
	var wanted []block
	var frames []io.Reader
	for _, b := range s.blocks {
		if during.IsZero() || during.Overlaps(b.covered) {
			wanted = append(wanted, b)
			frames = append(frames, bytes.NewReader(b.lines))
		}
	}
	taken := 0 // from the first of the wanted blocks
	return Read(io.MultiReader(frames...), func(r *accounting.Record) error {
		if taken == wanted[0].records {
			wanted = wanted[1:]
			taken = 0
		}
		taken++
		return each(wanted[0].first+taken-1, r)
	})
}
