package history

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

const tidyEvery = time.Minute

// steadyClock does not follow a clock that jumps ahead, which would age the whole history at once.
func steadyClock(now func() time.Time) func() time.Time {
	startShown := now().Round(0)
	start := time.Now()
	return func() time.Time {
		shown := now().Round(0)
		if steady := startShown.Add(time.Since(start)); steady.Before(shown) {
			return steady
		}
		return shown
	}
}

// keepTidy closes pieces and applies the limits, until the writer is closed.
func (w *Writer) keepTidy(clock func() time.Time) {
	defer close(w.stopped)
	if w.options.Dir == "" {
		return
	}
	ticker := time.NewTicker(min(tidyEvery, max(w.options.Age/16, time.Second)))
	defer ticker.Stop()
	go w.renew() // so that a folder that cannot be written shows at the start
	for {
		w.tidy(clock())
		select {
		case <-w.filled:
		case <-ticker.C:
			go w.renew()
		case <-w.stop:
			w.tidy(clock())
			return
		}
	}
}

// renew leaves a piece that is old enough to be closed, and writes what waits in memory. It does nothing beside a write,
// which may be waiting for the disk.
func (w *Writer) renew() {
	if !w.mu.TryLock() {
		return
	}
	isDue := w.current != nil && w.current.bytes > 0 && w.now().Sub(w.current.opened) >= min(pieceAge, w.options.Age/16)
	if isDue {
		w.leavePiece()
		w.filled <- struct{}{}
	}
	w.mu.Unlock()
	_, _ = w.Write(nil)
}

// tidy leaves whatever fails for the next time.
func (w *Writer) tidy(now time.Time) {
	pieces, _ := piecesIn(w.options.Dir)
	for _, p := range pieces {
		if p.IsOpen() {
			w.closeIfLeft(p)
		}
	}
	w.applyLimits(now)
}

func (w *Writer) closeIfLeft(p Piece) {
	lock := w.lockOf(p.id)
	if isFree, _ := lock.TryLock(); !isFree {
		return
	}
	defer release(lock)
	path := filepath.Join(w.options.Dir, p.Name)
	var err error
	if p.file, err = os.ReadFile(path); err != nil {
		return
	}
	closed, idHashes := w.pack(p)
	if closed.Records == 0 {
		_ = os.Remove(path)
		return
	}
	if w.folder.writeWhole(filepath.Join(w.options.Dir, closed.closedName()), closed.file, true) != nil {
		return
	}
	_ = os.Remove(path) // Readers prefer the closed piece, and closing it again gives the same file.
	w.folder.keepIndex(closed, idsKind, idHashes)
	select {
	case w.closed <- struct{}{}:
	default:
	}
}

// pack leaves out torn lines, since other programs stop at one.
func (w *Writer) pack(p Piece) (closed Piece, idHashes []byte) {
	closed = Piece{Proxy: p.Proxy, id: p.id, isClosed: true}
	encoder := newEncoder(frameBytes)
	var sound []byte
	for text := range p.text {
		sound = sound[:0]
		for line := range bytes.Lines(text) {
			open := openDuring(line)
			if open.IsZero() || !gjson.ValidBytes(line) {
				continue
			}
			sound = append(sound, line...)
			closed.Records++
			closed.Covered.Include(open)
			idHashes = appendIDHashes(idHashes, idsOf(line)...)
		}
		if len(sound) > 0 {
			closed.file = encoder.EncodeAll(sound, closed.file)
		}
		w.options.GiveWay()
	}
	closed.Covered.Until = closed.Covered.Until.Truncate(time.Second).Add(time.Second)
	return closed, idHashes
}

// applyLimits keeps room for what is written before it runs again: two full pieces, and the closing of one.
func (w *Writer) applyLimits(now time.Time) {
	pieces, err := piecesIn(w.options.Dir)
	if err != nil {
		return
	}
	indexes := w.indexFiles()
	room := w.options.Size - 3*int64(w.pieceLimit())
	for _, p := range slices.Backward(pieces) {
		isTooOld := !p.IsOpen() && now.Sub(p.Covered.Until) > w.options.Age
		if !isTooOld {
			room -= p.bytes + indexes[p.id].bytes
		}
		if p.IsOpen() || (room >= 0 && !isTooOld) {
			delete(indexes, p.id)
		} else {
			_ = os.Remove(filepath.Join(w.options.Dir, p.Name))
		}
	}
	for _, unwanted := range indexes {
		for _, path := range unwanted.paths {
			_ = os.Remove(path)
		}
	}
}

type files struct {
	paths []string
	bytes int64
}

// indexFiles groups our files in the index by the id of their piece. It leaves out those that may still be written to.
func (w *Writer) indexFiles() map[string]files {
	dir := filepath.Join(w.options.Dir, indexFolder)
	entries, _ := os.ReadDir(dir)
	byID := map[string]files{}
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil || !indexName.MatchString(entry.Name()) {
			continue
		}
		if strings.HasSuffix(entry.Name(), scratchSuffix) && time.Since(info.ModTime()) < tidyEvery {
			continue
		}
		id, _, _ := strings.Cut(entry.Name(), ".")
		byID[id] = files{append(byID[id].paths, filepath.Join(dir, entry.Name())), byID[id].bytes + info.Size()}
	}
	return byID
}
