package sock

import (
	"testing"
	"time"
)

func TestRunAfterWaiting(t *testing.T) {
	for waited, want := range map[time.Duration]time.Duration{
		0:                    shortestRun,
		2 * time.Millisecond: shortestRun,
		timeSlice:            2500 * time.Microsecond,
		time.Second:          timeSlice, // even a pause of the machine earns only one time slice
	} {
		if got := runAfterWaiting(waited); got != want {
			t.Errorf("after waiting %v: %v, want %v", waited, got, want)
		}
	}
}
