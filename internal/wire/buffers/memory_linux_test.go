//go:build !race

package buffers

import (
	"fmt"
	"os"
	"testing"
	"time"
)

// resident is how much of the process is in memory, without its files.
func resident(t *testing.T) int {
	statm, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		t.Skip(err)
	}
	var size, pages, filePages int
	if _, err := fmt.Sscan(string(statm), &size, &pages, &filePages); err != nil {
		t.Fatal(err)
	}
	return (pages - filePages) * os.Getpagesize()
}

// The race detector's own memory would count, so this is left out under it.
func TestResidentMemoryStaysWithinTheBudget(t *testing.T) {
	const budget, ownHeap = 32 * mib, 4 * mib
	s := newStore(t, budget)
	before := resident(t)
	for _, size := range []int{Small + 1, 100_000, 3 * mib, 600_000, 9 * mib} {
		held := allocateAll(s, size)
		for _, b := range held {
			for i := 0; i < size; i += os.Getpagesize() {
				b.Data[:size][i] = 1
			}
		}
		if grown := resident(t) - before; grown > budget+ownHeap {
			t.Errorf("buffers of %d bytes: the process has grown by %d MiB", size, grown/mib)
		}
		releaseAll(s, held)
	}
	s.expire(time.Now().Add(keptFor))
	if grown := resident(t) - before; grown > ownHeap {
		t.Errorf("%d MiB were not given back to the system", grown/mib)
	}
}
