package analysis

import (
	"testing"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/history"
)

func TestFirstTurnsThatMayHaveBegunElsewhere(t *testing.T) {
	for _, c := range []struct {
		name, instance string
		sources        [4]int // of one first turn a minute
		want           int
	}{
		{"one file", "", [...]int{0, 0, 0, 0}, 0},
		{"a rotated file", "", [...]int{0, 0, 1, 1}, 0},
		{"two sidecars", "", [...]int{0, 1, 0, 1}, 4},
		{"two sidecars that would have noted it", "pod", [...]int{0, 1, 0, 1}, 0},
	} {
		var blind blindTurns
		for minute, source := range c.sources {
			r := &accounting.Record{Time: time.Unix(1_800_000_000+60*int64(minute), 0), Instance: c.instance, Turn: 1}
			blind.add(history.Entry{Record: r, Source: source})
		}
		if got := blind.unjudged(); got != c.want {
			t.Errorf("%s: %d are unjudged, want %d", c.name, got, c.want)
		}
	}
}
