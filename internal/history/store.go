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

// Store is a source that keeps its records in memory, compressed to about a fifth of their lines. The zero value is empty.
// Add must not run beside a scan.
type Store struct {
	room    int // for its first records, which are kept whole, and not copied
	whole   []*accounting.Record
	blocks  []Piece
	filling Piece
	encoder *zstd.Encoder
}

// Of returns a source of records that are at hand.
func Of(records ...*accounting.Record) Source { return &Store{whole: records} }

// Name implements Source.
func (*Store) Name() string { return "" }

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
	s.filling.Records++
	s.filling.Covered.Extend(r)
	s.filling.file = append(s.filling.file, line...)
	s.filling.file = append(s.filling.file, '\n')
	if len(s.filling.file) >= blockBytes {
		s.compress()
	}
	return nil
}

func (s *Store) compress() {
	if s.encoder == nil {
		s.encoder = newEncoder(blockBytes)
	}
	block := s.filling
	block.isClosed = true
	block.file = bytes.Clone(s.encoder.EncodeAll(block.file, nil))
	s.blocks = append(s.blocks, block)
	s.filling = Piece{file: s.filling.file[:0]}
}

// Seal compresses the latest records too, and frees the memory that adding takes. More may still be added.
func (s *Store) Seal() {
	if s.filling.Records > 0 {
		s.compress()
	}
	s.encoder = nil
	s.filling = Piece{}
}

func (s *Store) read(c choice, each takeBatch) error {
	const recordsInABatch = 256
	for records := range slices.Chunk(s.whole, recordsInABatch) {
		batch := make([]item, len(records))
		for i, r := range records {
			batch[i].record = r
		}
		if err := each(batch); err != nil {
			return err
		}
	}
	for _, block := range s.blocks {
		if err := block.read(c.during, each); err != nil {
			return err
		}
	}
	return s.filling.read(c.during, each)
}
