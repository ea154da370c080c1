package report

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"time"

	fastjson "github.com/segmentio/encoding/json"

	"github.com/tokwire/tokwire/accounting"
)

// maxFigure, 30 years in milliseconds, is beyond any time, count or rate, and keeps sums finite.
const maxFigure = 1e12

// parseLine appends the line's records, and reports whether nothing else was in it.
func parseLine(line []byte, records []*accounting.Record) (_ []*accounting.Record, whole bool) {
	const filler = " \t,[]\ufeff" // commas and brackets, for a JSON array
	line = bytes.Trim(line, filler)
	// Log collectors put a time or a container's name first.
	start := bytes.IndexByte(line, '{')
	if start < 0 {
		return records, len(line) == 0
	}
	line = line[start:]
	if r := parseOwn(line); r != nil {
		return append(records, r), true
	}
	failures := 0
	for len(line) > 0 && failures < 3 {
		r, size := parseRewritten(line)
		if r != nil {
			records, line = append(records, r), bytes.TrimLeft(line[size:], filler)
			continue
		}
		failures++
		// A proxy that was killed in mid-line appends its next record to that line.
		next := bytes.Index(line[1:], []byte(`{"v":`))
		if next < 0 {
			break
		}
		line = line[1+next:]
	}
	return records, failures == 0
}

// parseRewritten reads the first record in data, as a data frame or a database gives it back:
// with 900.0 for a count, or a time in another style.
func parseRewritten(data []byte) (r *accounting.Record, size int) {
	in := json.NewDecoder(bytes.NewReader(data))
	var members map[string]any
	if in.Decode(&members) != nil {
		return nil, 0
	}
	text, _ := members["time"].(string)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07"} {
		if t, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil {
			members["time"] = t
		}
	}
	own, _ := json.Marshal(members) // on failure there is nothing to parse
	return parseOwn(own), int(in.InputOffset())
}

// parseOwn reads a record as tokwire writes it. It returns nil for anything else.
func parseOwn(data []byte) *accounting.Record {
	r := &accounting.Record{}
	// Arrivals come last and are most of a file. Scanning them here is several times faster than any JSON library.
	if bytes.HasSuffix(data, []byte("]]}")) {
		rest, arrivals, _ := bytes.Cut(data, []byte(`,"arrivals":[`))
		if r.Arrivals = scanArrivals(arrivals); r.Arrivals != nil {
			data = append(slices.Clip(rest), '}')
		}
	}
	if fastjson.Unmarshal(data, r) != nil || !plausible(r) {
		return nil
	}
	return r
}

// scanArrivals reads [1.5,1],[3,2,1]]} to the end of data. It returns nil for any other spelling.
func scanArrivals(data []byte) []accounting.Arrival {
	arrivals := make([]accounting.Arrival, 0, bytes.Count(data, []byte("]")))
	for len(data) > 0 && data[0] == '[' {
		var values [3]float64
		n := 0
		for ; n < 3 && (n == 0 || data[0] == ','); n++ {
			if values[n], data = scanNumber(data[1:]); len(data) < 3 {
				return nil
			}
		}
		if n < 2 || data[0] != ']' {
			return nil
		}
		arrivals = append(arrivals, accounting.Arrival{Ms: values[0], Tokens: int(values[1]), Choice: int(values[2])})
		if data[1] != ',' {
			if string(data) == "]]}" {
				return arrivals
			}
			return nil
		}
		data = data[2:]
	}
	return nil
}

// scanNumber reads a decimal of up to 15 digits, for which one division rounds correctly. Otherwise rest is nil.
func scanNumber(data []byte) (value float64, rest []byte) {
	var digits, scale int64 = 0, 0
	for i, c := range data[:min(len(data), 16)] {
		switch {
		case c >= '0' && c <= '9':
			digits, scale = 10*digits+int64(c-'0'), 10*scale
		case c == '.' && scale == 0 && i > 0:
			scale = 1
		case i == 0:
			return 0, nil
		default:
			return float64(digits) / float64(max(scale, 1)), data[i:]
		}
	}
	return 0, nil
}

// plausible tells a record from a log line, which may have a v and a time too, and from one that was damaged.
func plausible(r *accounting.Record) bool {
	for _, a := range r.Arrivals {
		if a.Ms < 0 || a.Ms > maxFigure || a.Tokens < 0 || float64(a.Tokens) > maxFigure {
			return false
		}
	}
	return r.V >= 1 && r.Outcome != "" && r.Time.Year() >= 1970 && r.Time.Year() < 2200 &&
		inRange(r.PromptTokens, r.CachedTokens, r.OutputTokens, r.ReasoningTokens, &r.ITLCount) &&
		inRange(r.ProxyMs, r.TTFTMs, r.FirstContentMs, r.DecodeMs, r.DurationMs, r.DecodeTPS, r.MaxGapMs)
}

func inRange[T int | float64](values ...*T) bool {
	for _, v := range values {
		if v != nil && (*v < 0 || float64(*v) > maxFigure) {
			return false
		}
	}
	return true
}
