package main

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/report"
)

// summariseFiles passes the files' records to add, which feeds builder, but for those that start within skip of the first.
func summariseFiles(con *console, files []string, skip time.Duration, builder *report.Builder, add func(*accounting.Record) error) (*report.Report, error) {
	in := recordFiles{stdin: con.in, names: files}
	defer in.removeCopies()
	var from time.Time
	if skip > 0 {
		// Records are written as requests end, so the one that started first can be anywhere.
		in.copies = map[int]string{}
		if _, err := in.read(func(r *accounting.Record) error {
			if end := r.Time.Add(skip); from.IsZero() || end.Before(from) {
				from = end
			}
			return nil
		}); err != nil {
			return nil, err
		}
	}
	warmUp := 0
	skipped, err := in.read(func(r *accounting.Record) error {
		if r.Time.Before(from) {
			warmUp++
			return nil
		}
		return add(r)
	})
	if err != nil {
		return nil, err
	}
	r := builder.Report()
	if r.Requests == 0 {
		return nil, errNoRecords(files, skipped, warmUp)
	}
	r.SkippedLines, r.WarmUpRequests = skipped, warmUp
	return r, nil
}

// recordFiles reads files of records. With copies set it can do so again, even if they are pipes.
type recordFiles struct {
	stdin  io.Reader
	names  []string
	copies map[int]string // temporary files, by the index of the name
}

func (f *recordFiles) read(each func(*accounting.Record) error) (skipped int, err error) {
	for i := range f.names {
		n, err := f.readOne(i, each)
		if err != nil {
			return 0, err
		}
		skipped += n
	}
	return skipped, nil
}

func (f *recordFiles) readOne(i int, each func(*accounting.Record) error) (skipped int, err error) {
	path, in, repeatable := f.names[i], f.stdin, false
	if kept, ok := f.copies[i]; ok {
		path = kept
	}
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return 0, err
		}
		defer file.Close()
		info, err := file.Stat()
		if err == nil && info.IsDir() {
			return 0, fmt.Errorf("%s is a folder: name the files of records in it", path)
		}
		in, repeatable = file, err == nil && info.Mode().IsRegular()
	}
	if f.copies != nil && !repeatable {
		kept, err := os.CreateTemp("", "tokwire-records-")
		if err != nil {
			return 0, fmt.Errorf("--skip reads a pipe twice, and cannot keep a copy: %w", err)
		}
		defer kept.Close()
		f.copies[i], in = kept.Name(), io.TeeReader(in, kept)
	}
	var eachErr error
	skipped, err = report.Read(in, func(r *accounting.Record) error {
		eachErr = each(r)
		return eachErr
	})
	if err != nil && eachErr == nil {
		err = fmt.Errorf("%s: %w", f.names[i], err)
	}
	return skipped, err
}

func (f *recordFiles) removeCopies() {
	for _, path := range f.copies {
		_ = os.Remove(path) // nothing more could be done about it
	}
}
