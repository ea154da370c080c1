package aside

import (
	"runtime"
	"slices"
	"strconv"
	"testing"
)

func TestOneProcessorStaysFree(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for usual, want := range map[int][]int{1: {2, 3, 4, 4, 1}, 2: {2, 3, 4, 4, 2}, 8: {8, 8, 8, 8, 8}} {
		t.Setenv("GOMAXPROCS", strconv.Itoa(usual))
		runtime.GOMAXPROCS(usual)
		var jobs Jobs
		var got []int
		var nest func()
		nest = func() {
			got = append(got, runtime.GOMAXPROCS(0))
			if len(got) < 4 {
				jobs.Do(nest)
			}
		}
		jobs.Do(nest)
		got = append(got, runtime.GOMAXPROCS(0))
		if !slices.Equal(got, want) {
			t.Errorf("with one to four jobs and after them: %v processors, want %v", got, want)
		}
	}
}
