package present

import (
	"slices"
	"strings"
	"time"

	"github.com/tokwire/tokwire/internal/analysis"
)

// Tile is a headline figure.
type Tile struct {
	Title   string   `json:"title"`
	Value   string   `json:"value"`
	Unit    string   `json:"unit,omitempty"`
	Remarks []string `json:"remarks,omitempty"`
}

func tile(title, figure string, remarks ...string) Tile {
	value, unit, _ := strings.Cut(figure, " ")
	return Tile{title, value, unit, slices.DeleteFunc(remarks, func(remark string) bool { return remark == "" })}
}

func tokenRate(v *float64) string {
	if v == nil {
		return absent
	}
	return tokens(v) + " tok/s"
}

func tiles(s *analysis.Summary, engines []analysis.Group) []Tile {
	statistic := func(f analysis.Figure, of analysis.Statistic) string {
		return marked(headlineValue(s, f, of), duration)
	}
	// A blend of engines describes none of them.
	blend := func(f analysis.Figure, of analysis.Statistic, show format) string {
		var values []float64
		for _, g := range engines {
			if v := g.Value(f, of).Number; v != nil {
				values = append(values, *v)
			}
		}
		if len(values) < 2 || slices.Max(values) <= 1.1*slices.Min(values) {
			return ""
		}
		least, most := show(new(slices.Min(values))), show(new(slices.Max(values)))
		if strings.HasSuffix(most, " ms") {
			least = strings.TrimSuffix(least, " ms")
		}
		return "a blend of " + least + " to " + most
	}

	itl := tile("ITL, mean", statistic(analysis.ITL, analysis.Mean),
		"TPOT p99 "+statistic(analysis.TPOT, analysis.P99), blend(analysis.ITL, analysis.Mean, duration))
	if s.ITLMs != nil {
		itl = tile("ITL, median", statistic(analysis.ITL, analysis.P50),
			"p99 "+statistic(analysis.ITL, analysis.P99), blend(analysis.ITL, analysis.P50, duration))
	}
	reported := "not reported"
	if s.CacheCoverage != nil && s.CacheCoverage.Requests > 0 {
		reported = percent(&s.CacheCoverage.Share) + " reported it"
	} else if s.CacheHitRate != nil {
		reported = "none reported a hit" // on an engine that reports only its hits
	}
	all := []Tile{
		requestsTile(s),
		tile("TTFT, median", statistic(analysis.TTFT, analysis.P50),
			"p99 "+statistic(analysis.TTFT, analysis.P99), blend(analysis.TTFT, analysis.P50, duration)),
		itl,
		tile("Decode, median", marked(headlineValue(s, analysis.DecodeTPS, analysis.P50), tokenRate),
			"for one request", blend(analysis.DecodeTPS, analysis.P50, tokens)),
		tile("Throughput, mean", tokenRate(s.OutputTokensPerSecond), "output, over "+duration(s.ElapsedMs)),
		tile("Cache hit rate", percent(s.CacheHitRate), reported),
	}
	if s.Goodput != nil {
		all = append(all, tile("Met the SLO", percent(goodShare(s)), "goodput "+number(s.Goodput.PerSecond)+" req/s"))
	}
	return all
}

// headlineValue also marks a figure of which only some samples are exact. The tables have rows that say how many.
func headlineValue(s *analysis.Summary, f analysis.Figure, statistic analysis.Statistic) analysis.Value {
	v := s.Value(f, statistic)
	exact, otherwise := s.ExactDecode, analysis.Roughly
	if f == analysis.TTFT {
		exact, otherwise = s.ExactTTFT, analysis.AtMost
	}
	if v.Limit == analysis.Exact && f != analysis.Duration && exact != nil && exact.Requests < exact.Of {
		v.Limit = otherwise
	}
	return v
}

func requestsTile(s *analysis.Summary) Tile {
	var ending, rate string
	if s.Failures() > 0 {
		ending = whole(s.Failures()) + " not ok (" + percent(analysis.Ratio(s.Failures(), s.Requests)) + ")"
	} else if s.Requests > 0 {
		ending = "all ok"
	}
	if s.RequestsPerSecond != nil {
		rate = number(s.RequestsPerSecond) + " answered/s"
	}
	return tile("Requests", whole(s.Requests), ending, rate)
}

// IdleTile takes the place of the mean throughput while no token comes.
func IdleTile(idle time.Duration) *Tile {
	return new(tile("Throughput, now", tokenRate(new(0.0)), "no token for "+longDuration(float64(idle.Milliseconds()))))
}
