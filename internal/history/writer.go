package history

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
)

const (
	// A piece is closed at this size or age. The size is the least that a period reads, and the age the most that a lost disk
	// costs a history whose closed pieces are copied elsewhere.
	pieceBytes = 4 << 20
	pieceAge   = time.Hour
	// LeastSize has room for pieces of a few records each.
	LeastSize = 64 << 10
	// memoryBytes of the latest records wait in memory while they cannot be written.
	memoryBytes = 4 << 20
)

// WriterOptions configures a Writer.
type WriterOptions struct {
	Dir   string // empty to keep only the latest records, in memory
	Proxy string // tells this proxy from others that share the folder, and must outlast a restart

	// Size and Age are the limits of the whole folder. The pieces that were written first go first.
	Size int64
	Age  time.Duration

	Failed  func(error) // is called when writing starts to fail
	GiveWay func()      // is called between the short steps of long work
}

// Writer keeps the history of one proxy. It takes whole lines of JSON and waits for the disk, so it belongs behind a queue.
//
// Each line goes straight to the open piece, so a kill loses only what was queued. Writers that share a folder each have
// their own open piece, and hold a lock beside it. A piece whose lock is free is closed by whichever writer finds it.
type Writer struct {
	options WriterOptions
	folder  *folder
	now     func() time.Time
	filled  chan struct{} // a piece waits to be closed
	closed  chan struct{} // a piece has been closed since the upload last looked
	stop    chan struct{}
	stopped chan struct{}
	dropped atomic.Uint64

	mu       sync.Mutex
	current  *openPiece // nil while none can be opened
	failing  bool
	isClosed bool
	// unwritten is only appended to and cut, so readers can share it.
	unwritten atomic.Pointer[[]byte]
}

type openPiece struct {
	file   *os.File
	lock   *flock.Flock
	opened time.Time
	bytes  int
}

// NewWriter returns at once, whatever the folder holds, and never fails: without a folder the records stay in memory.
func NewWriter(options WriterOptions) *Writer { return newWriter(options, time.Now) }

func newWriter(options WriterOptions, now func() time.Time) *Writer {
	const longestProxy = 100
	w := &Writer{
		options: options, now: now,
		folder: &folder{name: options.Dir, dir: options.Dir, proxy: cmp.Or(inName(options.Proxy, longestProxy), "-"), giveWay: options.GiveWay},
		filled: make(chan struct{}), closed: make(chan struct{}, 1), stop: make(chan struct{}), stopped: make(chan struct{}),
	}
	w.unwritten.Store(new([]byte))
	go w.keepTidy(steadyClock(now))
	return w
}

// pieceLimit is small beside the folder's, so that dropping a piece drops little.
func (w *Writer) pieceLimit() int { return int(min(pieceBytes, w.options.Size/16)) }

// Write takes whole lines, and never fails.
func (w *Writer) Write(lines []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	waiting := *w.unwritten.Load()
	if len(waiting) > 0 {
		waiting = w.save(append(waiting, lines...))
	} else {
		waiting = bytes.Clone(w.save(lines))
	}
	if over := len(waiting) - memoryBytes; over > 0 {
		cut := over + bytes.IndexByte(waiting[over-1:], '\n')
		w.drop(waiting[:cut])
		waiting = waiting[cut:]
	}
	w.unwritten.Store(&waiting)
	return len(lines), nil
}

func (w *Writer) drop(lines []byte) {
	if w.options.Dir != "" {
		w.dropped.Add(uint64(bytes.Count(lines, []byte{'\n'})))
	}
}

// Dropped is the number of records that never reached the folder.
func (w *Writer) Dropped() uint64 { return w.dropped.Load() }

// save returns the lines that it could not write.
func (w *Writer) save(lines []byte) (rest []byte) {
	if w.options.Dir == "" || w.isClosed {
		return lines
	}
	err := w.ensurePiece()
	for err == nil && len(lines) > 0 {
		end := wholeLines(lines, max(w.pieceLimit()-w.current.bytes, 0))
		if err = w.current.append(lines[:end]); err != nil {
			break
		}
		lines = lines[end:]
		w.failing = false
		if w.current.bytes >= w.pieceLimit() {
			w.leavePiece()
			w.filled <- struct{}{} // Waiting for the piece before keeps the folder within its size.
			err = w.ensurePiece()
		}
	}
	if err != nil && !w.failing {
		w.failing = true
		w.options.Failed(err)
	}
	return lines
}

// append writes all of the lines or none.
func (p *openPiece) append(lines []byte) error {
	if _, err := p.file.WriteAt(lines, int64(p.bytes)); err != nil {
		_ = p.file.Truncate(int64(p.bytes)) // If this fails too, the next write covers what was left.
		return err
	}
	p.bytes += len(lines)
	return nil
}

// ensurePiece also notices that somebody has removed the open piece, or the whole folder.
func (w *Writer) ensurePiece() error {
	if w.current != nil {
		if _, err := os.Stat(w.current.file.Name()); err == nil {
			return nil
		}
		w.leavePiece()
	}
	if err := os.MkdirAll(w.options.Dir, 0o700); err != nil {
		return err
	}
	pieces, err := piecesIn(w.options.Dir)
	if err != nil {
		return err
	}
	serial := 1
	if len(pieces) > 0 {
		serial = pieces[len(pieces)-1].serial + 1
	}
	id := fmt.Sprintf("%d-%012x", serial, rand.Uint64()>>16)
	lock := w.lockOf(id)
	if _, err := lock.TryLock(); err != nil {
		return err
	}
	file, err := os.OpenFile(filepath.Join(w.options.Dir, "open_"+w.folder.proxy+"_"+id+".jsonl"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		release(lock)
		return err
	}
	w.current = &openPiece{file: file, lock: lock, opened: w.now()}
	return nil
}

// lockOf is a file of its own, because on Windows a lock on the piece would keep readers out.
func (w *Writer) lockOf(id string) *flock.Flock {
	return flock.New(filepath.Join(w.options.Dir, "."+id+".lock"))
}

func release(lock *flock.Flock) {
	_ = lock.Close()
	_ = os.Remove(lock.Path()) // An empty file that stays does no harm.
}

func (w *Writer) leavePiece() {
	if w.current != nil {
		_ = w.current.file.Close() // Every write has been checked.
		release(w.current.lock)
		w.current = nil
	}
}

// Close closes the open piece. If ctx ends first, the next writer does that.
func (w *Writer) Close(ctx context.Context) error {
	go func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.isClosed {
			return
		}
		w.drop(w.save(*w.unwritten.Load()))
		w.leavePiece()
		w.isClosed = true
		close(w.stop)
	}()
	select {
	case <-w.stopped:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Archive reads what the writer keeps.
func (w *Writer) Archive() *Archive { return &Archive{w.folder, w} }
