package exporter

import (
	"context"
	"errors"
	"io"
	"reflect"
	"time"

	"github.com/rs/zerolog"
	"github.com/segmentio/encoding/json"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/spool"
)

// RecordsOptions configures NewRecords. One of Path and Writer is needed.
type RecordsOptions struct {
	// Path names a file to append to.
	Path string
	// Writer is used if there is no Path. It may block or fail, and is never closed.
	Writer io.Writer
	// Arrivals adds every arrival to the record.
	Arrivals bool
	// Text writes a line for people instead of JSON.
	Text bool
	// Log is told when writes start to fail.
	Log zerolog.Logger
}

// Records writes one line for each request, in batches and in the background.
// A record that cannot be written is dropped and counted.
type Records struct {
	atEnd
	out            *spool.Writer
	arrivals, text bool
}

// NewRecords starts an exporter of records. Close stops it.
func NewRecords(opts RecordsOptions) (*Records, error) {
	queue := spool.Options{
		Limit:  32 << 20,
		Delay:  50 * time.Millisecond,
		Failed: func(err error) { opts.Log.Error().Err(err).Msg("records are being dropped") },
	}
	x := &Records{arrivals: opts.Arrivals, text: opts.Text}
	switch {
	case opts.Path != "":
		out, err := spool.Open(opts.Path, queue)
		if err != nil {
			return nil, err
		}
		x.out = out
	case opts.Writer != nil:
		x.out = spool.New(opts.Writer, queue)
	default:
		return nil, errors.New("records need a path or a writer")
	}
	return x, nil
}

// Ended queues the record.
func (x *Records) Ended(r *accounting.Record) {
	if x.text {
		_, _ = x.out.Write(textLine(r)) // The spool never fails.
		return
	}
	line, err := x.jsonLine(r)
	if err != nil {
		line, _ = x.jsonLine(encodablePart(*r)) // Each field that is left has been tried.
	}
	_, _ = x.out.Write(line)
}

func (x *Records) jsonLine(r *accounting.Record) ([]byte, error) {
	stored := struct {
		accounting.Record
		Arrivals json.RawMessage `json:"arrivals,omitempty"` // hides the record's own
	}{Record: *r}
	if x.arrivals {
		stored.Arrivals = arrivalsJSON(r.Arrivals)
	}
	const usualSize = 1024
	line, err := json.Append(make([]byte, 0, usualSize+len(stored.Arrivals)), &stored, json.SortMapKeys)
	return append(line, '\n'), err
}

// arrivalsJSON saves the two allocations that the library would make for each arrival.
func arrivalsJSON(arrivals []accounting.Arrival) []byte {
	if len(arrivals) == 0 {
		return nil
	}
	list := append(make([]byte, 0, 16*len(arrivals)), '[')
	for i, a := range arrivals {
		if i > 0 {
			list = append(list, ',')
		}
		text, _ := a.MarshalJSON() // It never fails.
		list = append(list, text...)
	}
	return append(list, ']')
}

// encodablePart leaves out the fields in which a program has put NaN or infinity, which JSON cannot hold.
func encodablePart(r accounting.Record) *accounting.Record {
	for _, field := range reflect.ValueOf(&r).Elem().Fields() {
		if _, err := json.Marshal(field.Interface()); err != nil {
			field.SetZero()
		}
	}
	return &r
}

// Dropped is the number of records that could not be written.
func (x *Records) Dropped() uint64 { return x.out.Dropped() }

// Reopen opens the file again by its name, after a rotation. If that fails, the old file stays in use.
func (x *Records) Reopen() error { return x.out.Reopen() }

// Close writes the records that are waiting. If ctx ends first, they count as dropped.
func (x *Records) Close(ctx context.Context) error { return x.out.Close(ctx) }
