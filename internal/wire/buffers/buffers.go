// Package buffers allocates byte slices within a budget, and gives their memory back to the system soon after.
//
// Buffers are reused, because a new megabyte costs more in page faults than relaying it does. They lie outside
// the Go heap, because running streams allocate nothing, so no collection would come to free them. The price is
// that a use after Release can crash the process: nothing may keep a slice of a buffer.
package buffers

import (
	"math/bits"
	"os"
	"slices"
	"sync"
	"time"
)

const (
	// Small is the largest buffer that is always granted. It lies on the heap, and is no part of the budget.
	Small = 16 << 10
	// tiny is the other size of the buffers on the heap.
	tiny = 1 << 10
	// large is the size above which a buffer must leave an eighth of the budget free, for ordinary ones.
	large = 1 << 20
	// keptFor is how long an unused buffer stays.
	keptFor = 500 * time.Millisecond
)

// Store allocates buffers. Those in use and those that wait to be reused never exceed its budget together.
// Its methods may be called concurrently.
type Store struct {
	tinies, smalls sync.Pool
	budget         int
	reuses         bool // released buffers wait to be reused

	mu        sync.Mutex
	inUse     int
	idleBytes int
	idle      [bits.UintSize][]idleBuffer // by size class, the newest last
	sweep     *time.Timer                 // nil while nothing is idle
}

type idleBuffer struct {
	memory []byte
	since  time.Time
}

// Buffer is memory from a Store. The zero value is empty.
type Buffer struct {
	// Data has the capacity that was asked for. It must not be touched after Release.
	Data   []byte
	memory []byte
}

// NewStore returns a store with a budget in bytes.
func NewStore(budget int) *Store {
	return &Store{
		budget: budget,
		reuses: !raceBuild,
		tinies: sync.Pool{New: func() any { return new([tiny]byte) }},
		smalls: sync.Pool{New: func() any { return new([Small]byte) }},
	}
}

// Grow gives b room for size bytes, and keeps its data. It reports false, and leaves b as it is, if there is no room.
func (s *Store) Grow(b *Buffer, size int) bool {
	size = max(size, len(b.Data))
	memory := s.take(size)
	if memory == nil {
		return false
	}
	n := copy(memory, b.Data)
	s.Release(b)
	*b = Buffer{Data: memory[:n:size], memory: memory}
	return true
}

// Release gives the memory back, and empties b.
func (s *Store) Release(b *Buffer) {
	switch len(b.memory) {
	case 0:
		return
	case tiny:
		s.tinies.Put((*[tiny]byte)(b.memory))
	case Small:
		s.smalls.Put((*[Small]byte)(b.memory))
	default:
		s.keep(b.memory)
	}
	*b = Buffer{}
}

// Usage returns how many bytes of the budget are in use, and how many wait to be reused.
func (s *Store) Usage() (inUse, idle int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.inUse, s.idleBytes
}

// HasRoom reports whether a buffer of about this size could be had now.
func (s *Store) HasRoom(size int) bool {
	inUse, _ := s.Usage()
	return size <= Small || inUse+size <= s.limitFor(size)
}

// limitFor is how much of the budget may be in use once a buffer of this size has been allocated.
func (s *Store) limitFor(size int) int {
	if size > large {
		return s.budget - s.budget/8
	}
	return s.budget
}

// classOf groups sizes by the power of two that holds them.
func classOf(size int) int { return bits.Len(uint(size - 1)) }

// take returns at least size bytes, or nil.
func (s *Store) take(size int) []byte {
	if size <= tiny {
		return s.tinies.Get().(*[tiny]byte)[:]
	}
	if size <= Small {
		return s.smalls.Get().(*[Small]byte)[:]
	}
	if size > s.budget {
		return nil // and rounding it up could overflow
	}
	// Sizes are rounded up by at most an eighth, so that requests of about one size can share buffers.
	// The system gives whole pages, so those are what the budget is charged for.
	step := max(1<<(classOf(size)-4), os.Getpagesize())
	rounded := (size + step - 1) / step * step

	memory, granted := s.reserve(rounded)
	if memory != nil || !granted {
		return memory
	}
	memory = allocate(rounded)
	if memory == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.inUse -= rounded
	}
	return memory
}

// reserve charges for a buffer. It returns an idle buffer if one fits, and otherwise makes room for a new one.
func (s *Store) reserve(size int) (reused []byte, granted bool) {
	limit := s.limitFor(size)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.inUse+size > limit {
		return nil, false
	}
	list := &s.idle[classOf(size)]
	if n := len(*list); n > 0 {
		newest := (*list)[n-1].memory
		if len(newest) >= size && s.inUse+len(newest) <= limit {
			*list = slices.Delete(*list, n-1, n)
			s.idleBytes -= len(newest)
			s.inUse += len(newest)
			return newest, true
		}
	}
	s.inUse += size
	// The largest go first, since that takes the fewest system calls.
	for class := len(s.idle) - 1; s.inUse+s.idleBytes > s.budget; class-- {
		for len(s.idle[class]) > 0 && s.inUse+s.idleBytes > s.budget {
			s.freeOldest(class)
		}
	}
	return nil, true
}

// freeOldest is called with the lock held, so that the memory is gone before another buffer takes its place.
func (s *Store) freeOldest(class int) {
	oldest := s.idle[class][0].memory
	s.idle[class][0] = idleBuffer{}
	s.idle[class] = s.idle[class][1:]
	s.idleBytes -= len(oldest)
	free(oldest)
}

// keep takes back a buffer, to be reused.
func (s *Store) keep(memory []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inUse -= len(memory)
	if !s.reuses {
		free(memory)
		return
	}
	class := classOf(len(memory))
	s.idle[class] = append(s.idle[class], idleBuffer{memory, time.Now()})
	s.idleBytes += len(memory)
	if s.sweep == nil {
		s.sweep = time.AfterFunc(keptFor, func() { s.expire(time.Now()) })
	}
}

// expire frees what has been unused too long by now.
func (s *Store) expire(now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for class := range s.idle {
		for len(s.idle[class]) > 0 && now.Sub(s.idle[class][0].since) >= keptFor {
			s.freeOldest(class)
		}
	}
	switch {
	case s.idleBytes == 0:
		s.sweep = nil
	case s.sweep != nil:
		s.sweep.Reset(keptFor)
	}
}
