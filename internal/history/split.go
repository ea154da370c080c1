package history

import (
	"bytes"
	"errors"
	"io"
	"regexp"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/klauspost/compress/zstd"
)

const (
	batchBytes = 256 << 10
	// maxRecordBytes is many times the longest record at the default limit on arrivals.
	maxRecordBytes = 64 << 20
	// mostRetries bounds how often the same damaged bytes are scanned.
	mostRetries = 32
	// separators may stand between records and mean nothing: an array's punctuation, and a byte-order mark.
	separators = " \t\r,[]\ufeff"
)

var notFinite = regexp.MustCompile(`^(NaN|-?Infinity)`)

// splitter finds the JSON objects in a text. It tries each opening brace in turn, so a record is still found after
// the half that a killed proxy left on its line.
type splitter struct {
	in      io.Reader
	err     error  // what ended the reading
	pending []byte // read, and not yet in a batch
	decoder jsontext.Decoder

	line    int
	junk    error // what is wrong with the text since the last object or line end
	retries int   // braces in a row that opened no object
}

// next returns the items in the next part of the text. They stay valid after later calls.
func (s *splitter) next() (batch []item) {
	size := max(batchBytes, len(s.pending))
	text := bytes.NewBuffer(make([]byte, 0, len(s.pending)+size+bytes.MinRead))
	text.Write(s.pending)
	_, s.err = io.CopyN(text, s.in, int64(size))
	s.pending = text.Bytes()

	for s.skipText(&batch) {
		object, failedAt, err := s.object()
		if errors.Is(err, io.ErrUnexpectedEOF) && s.err == nil && len(s.pending) < maxRecordBytes {
			return batch
		}
		if err != nil {
			s.skipBrace(failedAt, &batch)
			continue
		}
		// Other text before an object is a log's prefix, and no loss.
		if errors.Is(s.junk, errBroken) {
			s.endJunk(&batch)
		}
		s.junk = nil
		s.retries = 0
		batch = append(batch, item{line: s.line, object: object})
		s.advance(len(object))
	}
	if errors.Is(s.err, io.ErrUnexpectedEOF) {
		s.junk = errCutCompressed // something is lost, even if the cut falls between two records
	}
	if s.err != nil {
		s.endJunk(&batch)
	}
	return batch
}

// skipText moves on to the next opening brace, and reports whether there is one.
func (s *splitter) skipText(batch *[]item) bool {
	for len(s.pending) > 0 {
		end := bytes.IndexAny(s.pending, "{\n")
		if end < 0 {
			end = len(s.pending)
		}
		if s.junk == nil && len(bytes.Trim(s.pending[:end], separators)) > 0 {
			s.junk = errNotRecord
		}
		s.pending = s.pending[end:]
		if bytes.HasPrefix(s.pending, []byte("\n")) {
			s.endJunk(batch)
			s.advance(1)
		} else if len(s.pending) > 0 {
			return true
		}
	}
	return false
}

// object returns the JSON object at the start of the pending text, or else how far that was sound.
func (s *splitter) object() (object []byte, failedAt int, err error) {
	s.decoder.Reset(bytes.NewBuffer(s.pending), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	value, err := s.decoder.ReadValue()
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		failedAt = int(syntax.ByteOffset)
	}
	return s.pending[:len(value)], failedAt, err
}

func (s *splitter) skipBrace(failedAt int, batch *[]item) {
	if slip := slipBetween(s.pending[:failedAt], s.pending[failedAt:]); slip != nil {
		*batch = append(*batch, item{line: s.line, err: slip})
		s.junk = nil
		s.advance(max(failedAt, 1))
		return
	}
	s.junk = errBroken
	s.retries++
	if s.retries <= mostRetries {
		s.advance(1)
		return
	}
	s.endJunk(batch)
	s.advance(max(failedAt, 1))
}

// slipBetween names what Python and people write where JSON allows something else. It is nil for any other damage.
func slipBetween(sound, rest []byte) error {
	closes := bytes.HasPrefix(rest, []byte("}")) || bytes.HasPrefix(rest, []byte("]"))
	switch {
	case notFinite.Match(rest):
		return errNotFinite
	case closes && bytes.HasSuffix(bytes.TrimSpace(sound), []byte(",")):
		return errLastComma
	}
	return nil
}

func (s *splitter) advance(n int) {
	s.line += bytes.Count(s.pending[:n], []byte("\n"))
	s.pending = s.pending[n:]
}

func (s *splitter) endJunk(batch *[]item) {
	if s.junk != nil {
		*batch = append(*batch, item{line: s.line, err: s.junk})
		s.junk = nil
	}
}

// failure is nil if the text came to an end. The records before a cut in a compressed file are still good.
func (s *splitter) failure() error {
	switch {
	case errors.Is(s.err, io.EOF), errors.Is(s.err, io.ErrUnexpectedEOF):
		return nil
	case errors.Is(s.err, zstd.ErrWindowSizeExceeded), errors.Is(s.err, zstd.ErrDecoderSizeExceeded):
		return errors.New("this zstd file needs a window of over 128 MiB: use zstd -dc --long=31 FILE | tokwire report -")
	}
	return s.err
}
