// Package history is the one way to records. A [Source] holds them, an [Input] reads several sources as one set, and a
// [Filter] chooses among them. Nothing above this package knows where a record came from.
package history

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/tokwire/tokwire/accounting"
)

// Source is a place where records are kept.
type Source interface {
	// Name is for messages.
	Name() string
	// scan calls each for the records, in order. It may leave out those that were not open during the period.
	scan(during Period, each visit) (Skips, error)
}

// visit takes a record, which it may keep, and its index in the source.
type visit func(index int, r *accounting.Record) error

// Open returns the sources with these names. A folder stands for the files in it, and - for stdin.
func Open(names []string, stdin io.Reader) ([]Source, error) {
	var sources []Source
	for _, name := range names {
		if name == "-" {
			sources = append(sources, &file{name: "standard input", stdin: stdin, isPipe: true})
			continue
		}
		info, err := os.Stat(name)
		if err != nil {
			return nil, err
		}
		if !info.IsDir() {
			sources = append(sources, &file{name: name, isPipe: !info.Mode().IsRegular()})
			continue
		}
		files, err := filesIn(name)
		if err != nil {
			return nil, err
		}
		sources = append(sources, files...)
	}
	return sources, nil
}

func filesIn(folder string) ([]Source, error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	var files []Source
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		info, err := os.Stat(path) // unlike the entry, it follows links
		if err == nil && info.Mode().IsRegular() && !strings.HasPrefix(entry.Name(), ".") {
			files = append(files, &file{name: path})
		}
	}
	if files == nil {
		return nil, fmt.Errorf("the folder %s has no file", folder)
	}
	return files, nil
}

// file is a file of records, or standard input.
type file struct {
	name   string
	stdin  io.Reader // nil for a file with a path
	isPipe bool      // it can be read only once
}

func (f *file) Name() string { return f.name }

func (f *file) scan(_ Period, each visit) (Skips, error) {
	in := f.stdin
	if in == nil {
		opened, err := os.Open(f.name)
		if err != nil {
			return nil, err
		}
		defer opened.Close()
		in = opened
	}
	var eachErr error
	index := -1
	skips, err := Read(in, func(r *accounting.Record) error {
		index++
		eachErr = each(index, r)
		return eachErr
	})
	if err != nil && eachErr == nil {
		err = fmt.Errorf("%s: %w", f.name, err)
	}
	return skips, err
}

// Of returns a source of records that are at hand.
func Of(records ...*accounting.Record) Source { return list(records) }

type list []*accounting.Record

func (list) Name() string { return "" }

func (l list) scan(_ Period, each visit) (Skips, error) {
	for i, r := range l {
		if err := each(i, r); err != nil {
			return nil, err
		}
	}
	return nil, nil
}
