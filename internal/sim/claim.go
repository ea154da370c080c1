package sim

import (
	"strconv"
	"strings"
	"time"
)

// claim is what an engine says of its own timing so far.
type claim struct {
	prompt, decode time.Duration
	// rated is the decode time behind the engine's rate. A faulty engine's rate can still look right.
	rated time.Duration
}

func (x *exchange) claim() claim {
	c := claim{prompt: x.first.Sub(x.start), decode: x.last.Sub(x.first)}
	c.rated = c.decode
	switch fault := x.server.cfg.Fault; {
	case fault == WrongUnits:
		c.prompt, c.decode = c.prompt/1000, c.decode/1000
	case x.count < x.total:
	case fault == LastStep && x.finish == stop:
		c.decode = x.last.Sub(x.previous)
	case fault == LastSegment:
		c.decode = x.last.Sub(x.segment)
		c.rated = c.decode
	}
	// llama.cpp's floor, which also keeps every rate finite.
	return claim{atLeastTick(c.prompt), atLeastTick(c.decode), atLeastTick(c.rated)}
}

func atLeastTick(d time.Duration) time.Duration {
	return max(d.Round(time.Microsecond), time.Microsecond)
}

func ms(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

func perSecond(tokens int, d time.Duration) float64 { return float64(tokens) / d.Seconds() }

// float writes a number as Python and C++ do, always with a point.
func float(v float64) string {
	s := strconv.FormatFloat(v, 'f', -1, 64)
	return s + when(!strings.Contains(s, "."), ".0")
}
