// Package recordtest reads records as the commands do, for tests that need them at hand.
package recordtest

import (
	"fmt"
	"io"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/history"
)

// Read returns the records of a file, or for the name - those of stdin. It fails if any line is skipped.
func Read(name string, stdin io.Reader) (records []*accounting.Record, err error) {
	sources, err := history.Open([]string{name}, stdin, nil)
	if err != nil {
		return nil, err
	}
	in := history.NewInput(sources, history.Options{})
	err = in.Scan(history.Period{}, func(e history.Entry) error {
		records = append(records, e.Record)
		return nil
	})
	if err == nil && in.Skips[0] != nil {
		return nil, fmt.Errorf("%s: skipped %v", name, in.Skips[0])
	}
	return records, err
}
