package analysis

import (
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"testing"
)

func TestPercentilesOfManyValuesKeepTheirStatedError(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var s samples
	values := make([]float64, 100_001)
	for i := range values {
		values[i] = math.Exp(random.NormFloat64()*2 + 5)
		s.add(values[i], 1)
	}
	slices.Sort(values)
	d := s.distribution()
	for rank, got := range map[int]float64{50_000: d.P50, 90_000: d.P90, 99_000: d.P99} {
		if math.Abs(got/values[rank]-1) > d.Error {
			t.Errorf("rank %d is %v, want %v within %v", rank, got, values[rank], d.Error)
		}
	}
	if d.Error != SketchError || d.Max != tidy(values[100_000]) || s.exact != nil {
		t.Errorf("error %v, max %v, %d values kept", d.Error, d.Max, len(s.exact))
	}
}

func TestAMillionConversationsTakeLittleMemory(t *testing.T) {
	const n = 1_000_000
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	var l lengths
	for i := range n {
		l.add(strconv.Itoa(i), 2+i%5)
	}
	l.add("longest", 900)
	runtime.GC()
	runtime.ReadMemStats(&after)
	grown := int64(after.HeapAlloc) - int64(before.HeapAlloc)
	if d := l.distribution(); math.Abs(float64(l.count())/n-1) > 0.02 || d.P50 != 4 || d.Max != 900 || grown > 8<<20 {
		t.Errorf("%d conversations, of %+v turns, in %d bytes", l.count(), d, grown)
	}
}
