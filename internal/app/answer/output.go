package answer

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/tokwire/tokwire/internal/app/console"
)

// output is where an answer goes. A file is replaced only by a whole answer, so one that fails leaves the last in place.
type output struct {
	to    io.Writer // nil until the first write to a file
	path  string
	draft *os.File // takes the writes in the file's place, or is the pipe or device itself
}

// newOutput takes the value of --output, and the sources of records that it must not overwrite.
func newOutput(con *console.Streams, path string, sources []string) (*output, error) {
	if path == "" {
		return &output{to: con.Out}, nil
	}
	if err := checkOutput(path, sources, con.In); err != nil {
		return nil, fmt.Errorf("--output: %w", err)
	}
	return &output{path: path}, nil
}

// checkOutput makes sure that path can be written and holds none of the records. It leaves the file as it was.
func checkOutput(path string, sources []string, stdin io.Reader) error {
	if isStream(path) {
		return nil // opening a pipe would be noticed at its other end
	}
	before, _ := os.Stat(path)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	if before == nil {
		defer func() { _ = os.Remove(path) }() // an empty file would do no harm
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	folder, _ := os.Stat(filepath.Dir(path))
	for _, name := range sources {
		source, err := os.Stat(name)
		if redirected, isFile := stdin.(*os.File); isFile && name == "-" {
			name = path
			source, err = redirected.Stat()
		}
		if err == nil && (os.SameFile(source, info) || os.SameFile(source, folder)) {
			return fmt.Errorf("%s holds records, which the report would overwrite or be taken for: choose another name", name)
		}
	}
	return nil
}

// isStream reports whether path is a pipe or a device, or stands for one of our own descriptors, as /dev/stdout does.
func isStream(path string) bool {
	info, err := os.Stat(path)
	if err != nil || info.IsDir() {
		return false
	}
	folder := filepath.Dir(path)
	return !info.Mode().IsRegular() || folder == "/dev" || folder == "/dev/fd"
}

func (o *output) Write(p []byte) (n int, err error) {
	if o.to == nil {
		if o.draft, err = o.open(); err != nil {
			return 0, err
		}
		o.to = o.draft
	}
	return o.to.Write(p)
}

func (o *output) open() (*os.File, error) {
	if isStream(o.path) {
		return os.OpenFile(o.path, os.O_WRONLY|os.O_TRUNC, 0)
	}
	if target, err := filepath.EvalSymlinks(o.path); err == nil {
		o.path = target
	}
	name := ".tokwire-" + rand.Text()
	draft, err := os.OpenFile(filepath.Join(filepath.Dir(o.path), name), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil { // The file may be writable in a folder that is not.
		return os.CreateTemp("", name)
	}
	if old, err := os.Stat(o.path); err == nil {
		_ = draft.Chmod(old.Mode()) // Some file systems have no modes.
	}
	return draft, nil
}

// finish puts what was written in the file's place, unless writing failed.
func (o *output) finish(writeErr error) error {
	defer o.discard()
	err := writeErr
	if err == nil && o.draft != nil {
		err = o.draft.Close()
	}
	if err == nil && o.isDrafted() {
		err = replace(o.path, o.draft.Name())
	}
	if err != nil {
		return fmt.Errorf("cannot write the answer: %w", err)
	}
	return nil
}

func (o *output) isDrafted() bool { return o.draft != nil && o.draft.Name() != o.path }

// discard leaves the file as it was, unless finish came first.
func (o *output) discard() {
	if o.isDrafted() {
		o.draft.Close()
		_ = os.Remove(o.draft.Name()) // It is gone if it took the file's place.
	}
}

// replace copies the draft if it cannot be moved, as onto a file that is mounted into a container.
func replace(path, draft string) error {
	if os.Rename(draft, path) == nil {
		return nil
	}
	from, err := os.Open(draft)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return cmp.Or(err, to.Close())
}
