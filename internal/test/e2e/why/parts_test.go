package why_test

import (
	"testing"

	"github.com/tokwire/tokwire/internal/test/causes"
)

func TestRandomLoads(t *testing.T) {
	longTest(t)
	causes.Judge(t, recordLoads(t, 20, recordLoad)...)
}

func recordLoad(t *testing.T, l *load, engine upstream) (dir string) {
	g := newRig(t, l.folder(), engine)
	l.play(t, func(int) string { return g.url(0) })
	return g.finish(t, causes.Plan{Kind: causes.KindLoad, About: l.String()})
}
