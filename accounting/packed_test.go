package accounting

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestPackingLosesNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	gaps := []time.Duration{0, time.Microsecond, -time.Millisecond, 20 * time.Millisecond, 1000 * time.Hour}
	numbers := []int32{0, 1, 1, 2, 200, math.MaxInt32}
	for length := range 100 {
		var want, list []output
		var middle packed
		var at time.Duration
		for range length {
			at += gaps[random.IntN(len(gaps))]
			entry := output{at, numbers[random.IntN(len(numbers))], numbers[random.IntN(len(numbers))]}
			want = append(want, entry)
			list = pack(append(list, entry), &middle)
			if random.IntN(30) == 0 {
				list = unpack(list, &middle)
			}
		}
		if got := unpack(list, &middle); !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	}
}
