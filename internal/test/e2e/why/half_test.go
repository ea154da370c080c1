package why_test

import (
	"testing"

	"github.com/tokwire/tokwire/internal/test/causes"
)

func TestHalfOfTheTrafficUnseen(t *testing.T) {
	longTest(t)
	causes.Judge(t, recordLoads(t, 3*len(families), func(t *testing.T, l *load, engine upstream) string {
		g := newRig(t, "half-"+l.folder(), engine)
		order := newDice(l.seed, 1).Perm(len(l.calls))
		l.play(t, func(i int) string {
			if order[i]%2 == 0 {
				return engine.URL
			}
			return g.url(0)
		})
		return g.finish(t, causes.Plan{Kind: causes.KindHalf, About: l.String()})
	})...)
}
