package history

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/klauspost/compress/zstd"

	"github.com/tokwire/tokwire/accounting"
)

// blockBytes of records are compressed together, and are the least that a scan of a period reads.
const blockBytes = 256 << 10

// heldWhole records of an input, about 150 MB, are not compressed, since decoding them again would be most of the work.
const heldWhole = 100_000

// Store is a source that keeps its records in memory, compressed to about a fifth of their lines.
// Add must not run beside a scan.
type Store struct {
	name    string
	room    int // for its first records, which are kept whole, and not copied
	whole   []*accounting.Record
	blocks  []block // the last may still be filling
	filling bytes.Buffer
	encoder *zstd.Encoder
}

type block struct {
	records int
	covered Period
	lines   []byte // compressed
}

// NewStore returns a store with no record.
func NewStore(name string) *Store { return &Store{name: name} }

// Name implements Source.
func (s *Store) Name() string { return s.name }

// Add copies a record into the store.
func (s *Store) Add(r *accounting.Record) error {
	const arrivalsPerRecord = 50 // in memory
	if s.room > 0 {
		s.room -= 1 + len(r.Arrivals)/arrivalsPerRecord
		s.whole = append(s.whole, r)
		return nil
	}
	line, err := json.Marshal(r, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	if s.filling.Len() == 0 {
		s.blocks = append(s.blocks, block{})
	}
	last := &s.blocks[len(s.blocks)-1]
	last.records++
	last.covered.Extend(r)
	s.filling.Write(line)
	s.filling.WriteByte('\n')
	if s.filling.Len() >= blockBytes {
		s.compress()
	}
	return nil
}

func (s *Store) compress() {
	if s.encoder == nil {
		s.encoder = newEncoder(blockBytes)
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

func (s *Store) batches(c choice) batches {
	s.Seal()
	return func(yield func([]item, error) bool) {
		const recordsInABatch = 256
		for records := range slices.Chunk(s.whole, recordsInABatch) {
			batch := make([]item, len(records))
			for i, r := range records {
				batch[i].record = r
			}
			if !yield(batch, nil) {
				return
			}
		}
		decoder := newDecoder()
		defer decoder.Close()
		var lines []byte
		for _, b := range s.blocks {
			batch := []item{{unread: b.records, covered: b.covered}}
			if c.during.IsZero() || c.during.Overlaps(b.covered) {
				lines, _ = decoder.DecodeAll(b.lines, lines[:0]) // they never left memory
				batch = linesOf(lines)
			}
			if !yield(batch, nil) {
				return
			}
		}
	}
}
