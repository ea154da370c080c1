package buffers

import (
	"bytes"
	"math"
	"math/rand/v2"
	"os"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"unsafe"
)

const mib = 1 << 20

// newStore returns a store that must have nothing in use when the test ends.
func newStore(t *testing.T, budget int) *Store {
	s := NewStore(budget)
	s.reuses = true // under the race detector too
	t.Cleanup(func() {
		s.expire(time.Now().Add(keptFor))
		expectUsage(t, s, 0, 0)
	})
	return s
}

func expectUsage(t *testing.T, s *Store, wantInUse, wantIdle int) {
	t.Helper()
	if inUse, idle := s.Usage(); inUse != wantInUse || idle != wantIdle {
		t.Errorf("%d in use and %d idle, want %d and %d", inUse, idle, wantInUse, wantIdle)
	}
}

// allocateAll takes buffers of one size until it is refused.
func allocateAll(s *Store, size int) (held []Buffer) {
	for {
		var b Buffer
		if !s.Grow(&b, size) {
			return held
		}
		held = append(held, b)
	}
}

func releaseAll(s *Store, held []Buffer) {
	for i := range held {
		s.Release(&held[i])
	}
}

func addressOf(p []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(p))) }

func overlap(a, b []byte) bool {
	return addressOf(a) < addressOf(b)+uintptr(cap(b)) && addressOf(b) < addressOf(a)+uintptr(cap(a))
}

// churn grows and releases buffers at random, and checks all that the store promises after each step.
func churn(t *testing.T, s *Store, seed uint64, steps int) {
	random := rand.New(rand.NewPCG(seed, 0))
	held := make([]Buffer, 12)
	defer releaseAll(s, held)
	contents := make([][]byte, len(held))
	for step := range steps {
		i := random.IntN(len(held))
		b := &held[i]
		size := cap(b.Data) + 1 + random.IntN(1<<(8+random.IntN(14)))
		before := cap(b.Data)
		switch {
		case random.IntN(3) == 0:
			s.Release(b)
			contents[i] = nil
		case s.Grow(b, size):
			if cap(b.Data) != size {
				t.Errorf("seed %d, step %d: room for %d, want %d", seed, step, cap(b.Data), size)
			}
			b.Data[:size][size-1] = 0 // the last byte is there too
			more := bytes.Repeat([]byte{byte(random.Uint32())}, min(size-len(b.Data), 3000))
			b.Data = append(b.Data, more...)
			contents[i] = append(contents[i], more...)
		case size <= Small || cap(b.Data) != before:
			t.Errorf("seed %d, step %d: a refusal of %d bytes, with room for %d before and %d after", seed, step, size, before, cap(b.Data))
		}
		for j, other := range held {
			if !bytes.Equal(other.Data, contents[j]) {
				t.Errorf("seed %d, step %d: buffer %d has lost its data", seed, step, j)
			}
			if j != i && overlap(other.Data, b.Data) {
				t.Errorf("seed %d, step %d: buffers %d and %d overlap", seed, step, i, j)
			}
		}
		if inUse, idle := s.Usage(); inUse < 0 || idle < 0 || inUse+idle > s.budget {
			t.Errorf("seed %d, step %d: %d in use and %d idle, of %d", seed, step, inUse, idle, s.budget)
		}
		if t.Failed() {
			return
		}
	}
}

func TestRandomBuffers(t *testing.T) {
	for seed, budget := range []int{0, 100_000, mib, 3 * mib, 16 * mib} {
		churn(t, newStore(t, budget), uint64(seed), 1500)
	}
}

func TestConcurrentBuffers(t *testing.T) {
	s := newStore(t, 6*mib)
	var users sync.WaitGroup
	for seed := range uint64(4) {
		users.Go(func() {
			for round := range uint64(5) {
				churn(t, s, 10*seed+round, 150)
				s.expire(time.Now().Add(keptFor))
			}
		})
	}
	users.Wait()
}

func TestOddSizes(t *testing.T) {
	s := newStore(t, mib)
	var b Buffer
	defer s.Release(&b)
	s.Grow(&b, 10)
	b.Data = append(b.Data, "kept"...)
	if !s.Grow(&b, 2) || s.Grow(&b, math.MaxInt) || string(b.Data) != "kept" {
		t.Errorf("after asking for too little and too much: %q", b.Data)
	}
	s.Grow(&b, Small+1)
	if inUse, _ := s.Usage(); inUse%os.Getpagesize() != 0 {
		t.Errorf("charged %d bytes, but the system gives whole pages", inUse)
	}
}

func TestLargeBuffersLeaveRoomForOrdinaryOnes(t *testing.T) {
	s := newStore(t, 16*mib)
	largeOnes := allocateAll(s, 2*large)
	defer releaseAll(s, largeOnes)
	ordinary := allocateAll(s, large)
	defer releaseAll(s, ordinary)
	if len(largeOnes) != 7 || len(ordinary) != 2 {
		t.Errorf("%d large buffers, and then %d ordinary ones", len(largeOnes), len(ordinary))
	}
	var small Buffer
	if !s.Grow(&small, Small) {
		t.Error("a small buffer was refused")
	}
	expectUsage(t, s, 16*mib, 0)
}

func TestIdleMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStore(t, 4*mib)
		held := allocateAll(s, mib)
		newest := addressOf(held[3].Data)
		releaseAll(s, held)
		expectUsage(t, s, 0, 4*mib)

		var b Buffer
		s.Grow(&b, mib-1000)
		if addressOf(b.Data) != newest {
			t.Error("a buffer of about the same size did not reuse the newest buffer")
		}
		s.Release(&b)

		// Another size evicts as much as it needs, and no more.
		s.Grow(&b, 3*mib/2)
		expectUsage(t, s, 3*mib/2, 2*mib)

		// Each buffer expires in its own time, and the sweep starts again after it has ended.
		time.Sleep(keptFor / 2)
		s.Release(&b)
		for _, idle := range []int{3 * mib / 2, 0} {
			time.Sleep(keptFor)
			expectUsage(t, s, 0, idle)
		}
		releaseAll(s, allocateAll(s, mib))
		time.Sleep(keptFor + time.Millisecond)
		expectUsage(t, s, 0, 0)
	})
}
