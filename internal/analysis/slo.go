package analysis

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/note"
)

// SLO holds upper bounds in milliseconds, by the name of the figure in a report.
type SLO map[string]float64

// Goodput counts the requests that were ok and met every bound that they could have.
type Goodput struct {
	SLO      SLO `json:"slo"`
	Requests int `json:"requests"` // the good ones
	// Unknown were ok and over no bound, but lacked a figure, and so are not counted as good.
	Unknown int `json:"unknown"`
	// PartlyJudged are those of Requests that were not streamed, and so could not have every bounded figure.
	PartlyJudged int      `json:"partly_judged,omitempty"`
	Share        float64  `json:"share"`                // of all requests
	PerSecond    *float64 `json:"per_second,omitempty"` // good requests over the elapsed time
}

// Bounded lists the figures that an SLO can bound.
func Bounded() []Figure { return []Figure{TTFT, TPOT, FirstContent, MaxGap, Duration} }

// Limit is the bound on a figure in milliseconds, or 0 if it has none.
func (s SLO) Limit(f Figure) float64 { return s[f.Bound()] }

// Bound is the figure's name in an SLO.
func (f Figure) Bound() string { return f.String() + "_ms" }

// ParseSLO reads bounds such as ttft=500ms,tpot=50ms.
func ParseSLO(spec string) (SLO, error) {
	slo := SLO{}
	for _, bound := range strings.FieldsFunc(spec, func(r rune) bool { return r == ',' || r == ' ' }) {
		// vllm bench serve writes a colon for the equals sign, and e2el for the duration.
		name, value, _ := strings.Cut(strings.Replace(strings.ToLower(bound), ":", "=", 1), "=")
		if name == "e2el" {
			name = "duration"
		}
		if !slices.ContainsFunc(Bounded(), func(f Figure) bool { return f.String() == name }) {
			return nil, fmt.Errorf("%q cannot be bounded: use ttft, first_content, tpot, max_gap or duration", name)
		}
		limit, err := time.ParseDuration(value)
		if err != nil || limit <= 0 {
			return nil, fmt.Errorf("%q needs a time with its unit, as in %s=500ms", bound, name)
		}
		slo[name+"_ms"] = float64(limit) / float64(time.Millisecond)
	}
	return slo, nil
}

func (s SLO) String() string {
	var bounds []string
	for _, name := range slices.Sorted(maps.Keys(s)) {
		bounds = append(bounds, strings.TrimSuffix(name, "_ms")+"="+strconv.FormatFloat(s[name], 'f', -1, 64)+"ms")
	}
	return strings.Join(bounds, ",")
}

// Judgement is what an SLO makes of a request.
type Judgement int

// The judgements. The last three are of requests that ended ok.
const (
	Missed    Judgement = iota
	Unknown             // its times are not the engine's, or it is a stream that lacks a bounded figure
	Untested            // it was not streamed, and every bound needs a stream
	MetInPart           // it was not streamed, and met the bounds that need no stream
	Met
	judgements
)

// Judge says whether a request met the bounds.
func (s SLO) Judge(r *accounting.Record) Judgement {
	if len(s) == 0 || r.Outcome != accounting.OK {
		return Missed
	}
	if !Timed(r) || !answered(r) {
		return Unknown
	}
	// Silence after the last token is a gap too, even where the others are not known.
	if limit := s.Limit(MaxGap); limit > 0 && OrZero(r.FinalGapMs) > limit {
		return Missed
	}
	lacking := 0
	for _, f := range Bounded() {
		limit := s.Limit(f)
		if limit == 0 {
			continue
		}
		switch ms := boundedMs(r, f); {
		case ms == nil:
			lacking++
		case *ms > limit:
			return Missed
		}
	}
	switch {
	case lacking == 0:
		return Met
	case r.Stream:
		return Unknown
	case lacking == len(s):
		return Untested
	}
	return MetInPart
}

// Exceeded lists the bounded figures that an ok request went over.
func (s SLO) Exceeded(r *accounting.Record) []Figure {
	return slices.DeleteFunc(Bounded(), func(f Figure) bool {
		isBounded := s.Limit(f) > 0 && r.Outcome == accounting.OK
		return !isBounded || SLO{f.Bound(): s.Limit(f)}.Judge(r) != Missed
	})
}

// judged counts requests by their judgement.
type judged [judgements]int

// goodput goes by whether any request of the report was streamed. If none was, and every bound needs a stream, then
// nothing was tested at all, which must not pass for success.
func (b *Builder) goodput(j judged) *Goodput {
	g := &Goodput{SLO: b.options.SLO, Unknown: j[Unknown], PartlyJudged: j[MetInPart]}
	if b.all.Streams > 0 {
		g.PartlyJudged += j[Untested]
	} else {
		g.Unknown += j[Untested]
	}
	g.Requests = j[Met] + g.PartlyJudged
	return g
}

// boundedMs is the figure as the client saw it. Waits run from the client's first byte, so they include a slow connect.
func boundedMs(r *accounting.Record, f Figure) *float64 {
	fromFirstByte := func(ms *float64) *float64 {
		if ms == nil {
			return nil
		}
		return new(*ms + OrZero(r.ProxyMs))
	}
	switch f {
	case TTFT:
		return fromFirstByte(r.TTFTMs)
	case FirstContent:
		return fromFirstByte(r.FirstContentMs)
	case Duration:
		return fromFirstByte(r.DurationMs)
	case TPOT:
		return gapOrZero(r, TPOTMs(r))
	default:
		return gapOrZero(r, r.MaxGapMs)
	}
}

// gapOrZero gives 0 for a response that came all at once, and so had no gap to wait through.
func gapOrZero(r *accounting.Record, gapMs *float64) *float64 {
	oneToken := r.OutputTokens != nil && *r.OutputTokens <= 1
	if oneToken || r.HasNote(note.SingleArrival) {
		return new(0.0)
	}
	return gapMs
}

// MinGoodput is the least goodput that passes: a share of all requests, or a rate. The zero value passes everything.
type MinGoodput struct {
	spec             string
	share, perSecond float64
}

// ParseMinGoodput reads 99%, 0.99 or 20/s.
func ParseMinGoodput(spec string) (MinGoodput, error) {
	digits, percent := strings.CutSuffix(spec, "%")
	digits, rate := strings.CutSuffix(digits, "/s")
	v, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
	if percent {
		v /= 100
	}
	isNumber := err == nil && v >= 0 // false for NaN too
	switch {
	case isNumber && rate && !percent:
		return MinGoodput{spec: spec, perSecond: v}, nil
	case isNumber && !rate && v <= 1:
		return MinGoodput{spec: spec, share: v}, nil
	}
	return MinGoodput{}, fmt.Errorf("%q is neither a share of the requests, such as 99%% or 0.99, nor a rate, such as 20/s", spec)
}

func (m MinGoodput) String() string { return m.spec }

// Share is 0 if it is a rate.
func (m MinGoodput) Share() float64 { return m.share }

// ReachedBy reports whether so many good requests among the summary's are enough.
func (m MinGoodput) ReachedBy(good int, s *Summary) bool {
	// Goodput.Share is rounded, and so could pass a run that missed by one request in millions.
	share := float64(good) / float64(max(s.Requests, 1))
	perSecond := Ratio(float64(good), OrZero(s.ElapsedMs)/1000)
	return share+1e-12 >= m.share && OrZero(perSecond) >= m.perSecond
}
