package exporter

import (
	"bytes"
	"encoding/json"
	"io"
	"math"
	"os"
	"reflect"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/rs/zerolog"

	"github.com/tokwire/tokwire/accounting"
)

const hostile = "a\"b\\c\n\r\x00\x1b[2J\xff<世>"

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// stored returns the records of the v1 fixture. Never edit its lines: they stand for files that users have kept.
func stored() (records []*accounting.Record, lines []string) {
	for line := range strings.Lines(string(must(os.ReadFile("testdata/records-v1.jsonl")))) {
		r := new(accounting.Record)
		d := json.NewDecoder(strings.NewReader(line))
		d.DisallowUnknownFields()
		records = append(records, must(r, d.Decode(r)))
		lines = append(lines, line)
	}
	return records, lines
}

func written(t *testing.T, opts RecordsOptions, r *accounting.Record) string {
	t.Helper()
	var out bytes.Buffer
	opts.Writer = &out
	x := must(NewRecords(opts))
	x.Ended(r)
	if err := x.Close(t.Context()); err != nil || x.Dropped() != 0 {
		t.Fatalf("Close: %v, with %d dropped", err, x.Dropped())
	}
	return out.String()
}

func TestStoredRecordsKeepTheirMeaning(t *testing.T) {
	records, lines := stored()
	for i, r := range records {
		if got := written(t, RecordsOptions{Arrivals: true}, r); got != lines[i] {
			t.Errorf("got  %swant %s", got, lines[i])
		}
	}
	if got := written(t, RecordsOptions{}, records[0]); strings.Contains(got, "arrivals") {
		t.Errorf("arrivals were not asked for: %s", got)
	}
}

// fill sets everything in v, so that a field that is added to the record cannot be forgotten here.
func fill(v reflect.Value, text string, number float64) {
	switch v.Kind() {
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				fill(value, text, number)
			}
		}
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), text, number)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		fill(v.Index(0), text, number)
	case reflect.Map:
		v.Set(reflect.ValueOf(map[string]string{"b": text, "a": ""}))
	case reflect.String:
		v.SetString(text)
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Int:
		v.SetInt(int64(min(number, 1e9)))
	default:
		v.SetFloat(number)
	}
}

func filled(text string, number float64) *accounting.Record {
	r := new(accounting.Record)
	fill(reflect.ValueOf(r).Elem(), text, number)
	return r
}

func TestSameAsEncodingJSON(t *testing.T) {
	for _, r := range []*accounting.Record{{}, filled("", 0), filled("x", 1.5), filled(hostile, 1e-7), filled("x", 1e21)} {
		var want bytes.Buffer
		e := json.NewEncoder(&want)
		e.SetEscapeHTML(false)
		if err := e.Encode(r); err != nil {
			t.Fatal(err)
		}
		if got := written(t, RecordsOptions{Arrivals: true}, r); got != want.String() {
			t.Errorf("got  %swant %s", got, &want)
		}
	}
}

func TestArrivalsDoNotAllocateOneByOne(t *testing.T) {
	arrivals := success("m", 1000).Arrivals
	if n := testing.AllocsPerRun(10, func() { arrivalsJSON(arrivals) }); n > 1 {
		t.Errorf("%v allocations for 1,000 arrivals", n)
	}
}

func TestRecordsIgnoreTheSettingsOfTheLog(t *testing.T) {
	defer zerolog.SetGlobalLevel(zerolog.GlobalLevel())
	defer func(digits int) { zerolog.FloatingPointPrecision = digits }(zerolog.FloatingPointPrecision)
	zerolog.FloatingPointPrecision = 1
	for _, level := range []zerolog.Level{zerolog.InfoLevel, zerolog.Disabled} {
		zerolog.SetGlobalLevel(level)
		if got := written(t, RecordsOptions{}, &accounting.Record{DecodeTPS: new(54.321987)}); !strings.Contains(got, ":54.321987}") {
			t.Errorf("at the level %v the line is %q", level, got)
		}
	}
}

func TestLinesStayHarmless(t *testing.T) {
	for _, text := range []bool{false, true} {
		for _, number := range []float64{math.NaN(), math.Inf(1)} {
			line := strings.TrimSuffix(written(t, RecordsOptions{Text: text}, filled(hostile, number)), "\n")
			printable := utf8.ValidString(line) && !strings.ContainsFunc(line, unicode.IsControl)
			finite := !strings.Contains(line, "NaN") && !strings.Contains(line, "Inf")
			wellFormed := text || json.Valid([]byte(line))
			if !printable || !finite || !wellFormed {
				t.Errorf("%q", line)
			}
		}
	}
}

func TestTextLines(t *testing.T) {
	records, _ := stored()
	for i, want := range []string{
		"chat m  ok stop  in 900 (800 cached)  out 135  ttft 3.80 s  54.3 tok/s  max gap 1.23 s  total 6.27 s  " +
			"engine disagrees: decode_time, own_rate  [fallback_clock]",
		"chat m  cancelled  ttft ≤100.0 ms  ~100.0 tok/s  max gap 40.0 ms  total 150.0 ms  [ttft_upper_bound partial]",
		"embeddings typo  http_error 404",
	} {
		if got := written(t, RecordsOptions{Text: true}, records[i]); got[len("10:00:00"):] != "  127.0.0.1:8000 "+want+"\n" {
			t.Errorf("got  %swant %s", got, want)
		}
	}
}

func BenchmarkRecords(b *testing.B) {
	records, _ := stored()
	for name, r := range map[string]*accounting.Record{"plain": records[0], "arrivals": success("m", 1000)} {
		b.Run(name, func(b *testing.B) {
			x := must(NewRecords(RecordsOptions{Writer: io.Discard, Arrivals: name == "arrivals"}))
			defer x.Close(b.Context())
			b.ReportAllocs()
			for b.Loop() {
				x.Ended(r)
			}
		})
	}
}
