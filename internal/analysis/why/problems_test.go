package why

import (
	"testing"

	"github.com/tokwire/tokwire/internal/analysis/model"
)

// The times are those of llama-server with two slots on a starved machine, where two hand-overs seemed to take 45 ms.
func TestAHandOverIsNoThirdSlot(t *testing.T) {
	e := &engine{tuning: model.Tuned()}
	for _, ms := range [][2]float64{{35638, 44177}, {39561, 46625}, {44427, 47864}, {46579, 49154}, {47821, 50811}} {
		e.requests = append(e.requests, &request{Request: model.Request{Sent: ms[0], End: ms[1]}, endsBy: ms[1]})
	}
	for leastMs, want := range map[float64]int{0: 3, 300: 2, 12_000: 1, 16_000: 0} {
		if got := e.mostAtOnce(model.Span{Start: 35000, End: 51000}, leastMs, (*request).life); got != want {
			t.Errorf("for over %v ms: got %d, want %d", leastMs, got, want)
		}
	}
}
