package history

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

// folder is the shelf of one proxy in a folder that others may share.
type folder struct {
	name, dir, proxy string
	giveWay          func() // nil outside a proxy
}

// foldersIn has one source for each proxy that has pieces in the folder.
func foldersIn(dir string) (sources []Source, err error) {
	pieces, err := piecesIn(dir)
	proxies := map[string]bool{}
	for _, p := range pieces {
		proxies[p.Proxy] = true
	}
	for _, proxy := range slices.Sorted(maps.Keys(proxies)) {
		name := dir
		if len(proxies) > 1 {
			name = fmt.Sprintf("%s (%s)", dir, proxy)
		}
		sources = append(sources, &folder{name: name, dir: dir, proxy: proxy})
	}
	return sources, err
}

func (f *folder) Name() string { return f.name }

func (f *folder) read(c choice, each takeBatch) error {
	pieces, err := f.list(c.id)
	if err != nil {
		return err
	}
	return readPieces(f, pieces, c.during, each)
}

func (f *folder) pause() {
	if f.giveWay != nil {
		f.giveWay()
	}
}

// piecesIn lists the pieces of every proxy, in the order of their writing. Of one that is being closed it has both files,
// the closed one first.
func piecesIn(dir string) ([]Piece, error) {
	// A piece that is closed during a listing may show under neither name. It is then in the second.
	first, firstErr := os.ReadDir(dir)
	second, secondErr := os.ReadDir(dir)
	entries := map[string]os.DirEntry{}
	for _, entry := range append(first, second...) {
		entries[entry.Name()] = entry
	}
	var pieces []Piece
	for name, entry := range entries {
		var size int64 // One that has gone is still listed, since a reader must follow it if it was closed.
		if info, err := entry.Info(); err == nil {
			size = info.Size()
		}
		if p, isPiece := parsePiece(name, size); isPiece {
			pieces = append(pieces, p)
		}
	}
	slices.SortFunc(pieces, func(a, b Piece) int {
		return cmp.Or(a.serial-b.serial, cmp.Compare(a.id, b.id), cmp.Compare(a.Name, b.Name))
	})
	return pieces, cmp.Or(firstErr, secondErr)
}

func (f *folder) list(id string) ([]Piece, error) {
	pieces, err := piecesIn(f.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	pieces = slices.CompactFunc(pieces, func(a, b Piece) bool { return a.id == b.id })
	return slices.DeleteFunc(pieces, func(p Piece) bool {
		return p.Proxy != f.proxy || (id != "" && !p.IsOpen() && !f.mayHave(p, id))
	}), err
}

func (f *folder) open(p Piece) (io.ReadCloser, error) { return os.Open(filepath.Join(f.dir, p.Name)) }

// writeWhole gives a file its name only once it is whole. One that must last is also on the disk by then.
func (f *folder) writeWhole(path string, data []byte, mustLast bool) error {
	scratch := filepath.Join(f.dir, indexFolder)
	if err := os.MkdirAll(scratch, 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(scratch, "*"+scratchSuffix)
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(file.Name()) }() // It has gone if all went well.
	_, err = file.Write(data)
	if err == nil && mustLast {
		err = file.Sync()
	}
	if err := cmp.Or(err, file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
