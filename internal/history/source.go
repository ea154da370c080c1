// Package history is the one way to records. A [Source] holds them, an [Input] reads several sources as one set, and a
// [Filter] chooses among them. Nothing above this package knows where a record came from.
//
// A proxy's own history is a folder of pieces, which a [Writer] fills. A [Piece] has the stored format, and is
// read alike wherever it is: in a folder, in the [Archive] of a running tokwire, or in a [Bucket].
package history

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
)

// Source is a place where records are kept.
type Source interface {
	// Name is for messages.
	Name() string
	// read gives each its items, in order. It may leave out what the choice does not need.
	read(c choice, each takeBatch) error
}

// Open returns the sources with these names. A folder stands for the histories and other files in it, a URL for the running
// tokwires at its host's addresses, s3:// for a bucket, and - for stdin. With no name, it opens this user's history.
func Open(names []string, stdin io.Reader, bucketAt func(address string) (Bucket, error)) ([]Source, error) {
	if len(names) == 0 {
		return openDefault()
	}
	var sources []Source
	for _, name := range names {
		some, err := open(name, stdin, bucketAt)
		if err != nil {
			return nil, err
		}
		sources = append(sources, some...)
	}
	return sources, nil
}

func open(name string, stdin io.Reader, bucketAt func(address string) (Bucket, error)) ([]Source, error) {
	switch {
	case strings.HasPrefix(name, "http://"), strings.HasPrefix(name, "https://"):
		return openRunning(name, net.DefaultResolver.LookupNetIP)
	case strings.HasPrefix(name, BucketScheme):
		bucket, err := bucketAt(name)
		return []Source{openBucket(bucket)}, err
	case name == "-":
		return []Source{&file{name: "standard input", stdin: stdin, isPipe: true}}, nil
	}
	info, err := os.Stat(name)
	if err != nil {
		return nil, err
	}
	if info.IsDir() {
		return filesIn(name)
	}
	return []Source{&file{name: name, isPipe: !info.Mode().IsRegular()}}, nil
}

// DefaultFolder is where this user's history is kept.
func DefaultFolder() (string, error) {
	if dir := os.Getenv("TOKWIRE_HISTORY"); dir != "" {
		return dir, nil
	}
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) { // its specification says to ignore any other
		return filepath.Join(state, "tokwire"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", err
	}
	return filepath.Join(home, ".local", "state", "tokwire"), nil
}

func openDefault() ([]Source, error) {
	const hint = "name a file, a folder, or a running tokwire such as http://localhost:8411"
	dir, err := DefaultFolder()
	if err != nil {
		return nil, fmt.Errorf("%w, so there is no history: %s", err, hint)
	}
	sources, err := foldersIn(dir)
	if errors.Is(err, fs.ErrNotExist) || (err == nil && sources == nil) {
		return nil, fmt.Errorf(`"tokwire serve" has kept no history in %s: %s`, dir, hint)
	}
	return sources, err
}

func filesIn(folder string) ([]Source, error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	files, err := foldersIn(folder)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if _, isPiece := parsePiece(entry.Name(), 0); isPiece {
			continue
		}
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

// named says whose failure it is. It is nil for nil.
func named(source string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", source, err)
}
