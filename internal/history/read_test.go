package history

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"

	"github.com/tokwire/tokwire/accounting"
)

// request is an ok stream that begins so many seconds in, and takes one.
func request(second int) *accounting.Record {
	return &accounting.Record{
		V: 1, Time: time.Unix(1_800_000_000+int64(second), 0).UTC(), Model: "m", Stream: true, Status: 200, Outcome: accounting.OK,
		PromptTokens: new(0), TTFTMs: new(100.5), DurationMs: new(1000.0), UnaccountedMs: new(-3.0), Claimed: &accounting.Claimed{PromptMs: new(103.5)},
		Stalls:   []accounting.Stall{{StartMs: 100.5, EndMs: 900, Gaps: 1, LostMs: 780}},
		Labels:   map[string]string{"v": "1"},
		Arrivals: []accounting.Arrival{{Ms: 100.5, Tokens: 1}, {Ms: 900, Tokens: 2, Choice: 1}},
	}
}

func lineOf(r *accounting.Record) string {
	line, _ := json.Marshal(r)
	return string(line)
}

func indented(text string) string {
	var b bytes.Buffer
	_ = json.Indent(&b, []byte(text), "", "  ")
	return b.String()
}

func zstdOf(text string) string {
	w, _ := zstd.NewWriter(nil)
	return string(w.EncodeAll([]byte(text), nil))
}

func gzipped(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	w.Write([]byte(text))
	w.Close()
	return b.String()
}

func read(r io.Reader, each func(*accounting.Record) error) (Skips, error) {
	s, err := scan(&file{stdin: r}, choice{}, func(_ int, record *accounting.Record) error { return each(record) })
	return s.skips, err
}

func readAll(data string) (records []*accounting.Record, skips Skips, err error) {
	skips, err = read(strings.NewReader(data), func(r *accounting.Record) error {
		r.Time = r.Time.UTC()
		records = append(records, r)
		return nil
	})
	return records, skips, err
}

func TestReadTakesRecordsAsPeopleKeepThem(t *testing.T) {
	want := []*accounting.Record{request(0), request(1)}
	want[1].Engine = "vllm-rs"
	want[1].API = "v2/chat"
	want[1].Model = "naïve 世界 \"}\n{"
	a, b := lineOf(want[0]), lineOf(want[1])
	plain := a + "\n" + b + "\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)
	for name, c := range map[string]struct {
		data    string
		skipped int
	}{
		"plain":                    {plain, 0},
		"no final newline":         {a + "\n" + b, 0},
		"CRLF":                     {a + "\r\n" + b + "\r\n", 0},
		"CR":                       {a + "\r" + b + "\r", 0},
		"byte-order marks":         {"\ufeff" + a + "\n\ufeff" + b, 0},
		"UTF-16":                   {utf16, 0},
		"blank lines":              {"\n" + a + "\n \t\n\n" + b + "\n\n", 0},
		"unknown fields":           {`{"new":{"x":[{"v":1}]},` + a[1:] + "\n" + b, 0},
		"from jq":                  {indented(a) + "\n" + indented(b), 0},
		"an array":                 {"[" + a + "," + b + "]", 0},
		"an indented array":        {indented("[" + a + "," + b + "]"), 0},
		"from a data frame":        {strings.NewReplacer(`"status":200`, `"status":200.0,"cached_tokens":null`, "T08:", " 08:", `Z"`, `+0000"`).Replace(plain), 0},
		"prefixes":                 {"proxy-1  | " + a + "\n[pod/x] 2026-01-01T00:00:00Z " + b, 0},
		"two gzips":                {gzipped(a+"\n") + gzipped(b+"\n"), 0},
		"two zstds":                {zstdOf(a+"\n") + zstdOf(b), 0},
		"zstd from pzstd":          {"\x50\x2a\x4d\x18\x04\x00\x00\x00size" + zstdOf(plain), 0},
		"zstd of UTF-16":           {zstdOf(utf16), 0},
		"gzip, cut":                {gzipped(plain)[:len(gzipped(plain))-4], 1},
		"zstd, cut":                {zstdOf(plain) + zstdOf(plain)[:40], 1},
		"log lines":                {"starting\n" + a + "\n" + `{"v":1,"level":"info","time":"2026-01-01T00:00:00Z"}` + "\n" + b, 2},
		"a cut last line":          {plain + a[:len(a)-9], 1},
		"a cut, and a new record":  {a + "\n" + a[:90] + b + "\n", 1},
		"cut where a value starts": {`{"v":1,"time":` + "\n" + plain, 1},
		"a long line":              {a + "\n" + strings.Repeat("x", 1<<20) + "\n" + b, 1},
		"deep nesting":             {strings.Repeat(`{"a":`, 50_000) + "\n" + strings.Repeat("[", 50_000) + "x\n" + plain, 2},
	} {
		got, skips, err := readAll(c.data)
		if err != nil || skips.Total() != c.skipped || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %d records, %v, %v; want the 2 records and %d skipped", name, len(got), skips, err, c.skipped)
		}
	}
}

func TestReadKeepsTheOrderAndTheLinesOfManyBatches(t *testing.T) {
	var data strings.Builder
	var want []*accounting.Record
	for i := range 3000 {
		want = append(want, request(i))
		data.WriteString(indented(lineOf(want[i])) + "\n")
	}
	wantSkips := fmt.Sprintf("[1 on line %d: not a record]", strings.Count(data.String(), "\n")+1)
	got, skips, err := readAll(data.String() + "the end")
	if err != nil || fmt.Sprint(skips) != wantSkips || !reflect.DeepEqual(got, want) {
		t.Errorf("%d records, %v, %v", len(got), skips, err)
	}
}

func TestAWrongValueIsNamedAndSparesItsNeighbours(t *testing.T) {
	good := lineOf(request(0))
	for member, want := range map[string]string{
		`"ttft_ms":NaN`:                    "NaN and Infinity are not JSON",
		`"claimed":{},"ttft_ms":-Infinity`: "NaN and Infinity are not JSON",
		`"ttft_ms":1, `:                    "JSON allows no comma before }",
		`"notes":["a",]`:                   "JSON allows no comma before }",
		`"ttft_ms":1.`:                     "the JSON is cut short or damaged",
		`"outcome":"OK"`:                   "outcome is not as tokwire writes it",
		`"engine":" vllm "`:                "engine is not as tokwire writes it",
		`"engine":"ｖｌｌｍ"`:                  "engine is not as tokwire writes it",
		`"cache_miss":"moved."`:            "cache_miss is not as tokwire writes it",
		`"headers_ms":1e999`:               "headers_ms is not a finite number",
		`"ttft_ms":"1,234"`:                "ttft_ms is not a finite number, without quotes",
		`"final_gap_ms":-1`:                "final_gap_ms is negative or too large",
		`"idle_ms":1e13`:                   "idle_ms is negative or too large",
		`"turn":-1`:                        "turn is negative or too large",
		`"output_tokens":2.5`:              "output_tokens is not a whole number",
		`"status":"200"`:                   "status is not a whole number, without quotes",
		`"model":[]`:                       "model has a value of the wrong type",
		`"claimed":{"queue_ms":"soon"}`:    "claimed is not a finite number",
		`"arrivals":[[-1,1]]`:              "arrivals has a value of the wrong type, or out of range",
		`"stalls":[[1,2]]`:                 "stalls has a value of the wrong type",
		`"time":1767225600000`:             "time is not a date and time with a zone",
		`"time":"2026-01-01 08:00:00"`:     "time is not a date and time with a zone",
		`"time":"1900-01-01T08:00:00Z"`:    "time is missing, or is not between 1970 and 2200",
	} {
		bad := `{"v":1,"time":"2026-01-01T08:00:00Z","outcome":"ok",` + member + "}"
		for data, line := range map[string]int{good + "\n" + bad + "\n" + good: 2, "[" + good + "," + bad + "," + good + "]": 1} {
			records, skips, _ := readAll(data)
			if len(records) != 2 || !strings.HasPrefix(fmt.Sprint(skips), fmt.Sprintf("[1 on line %d: %s", line, want)) {
				t.Errorf("%s: %d records and %s, want %q", member, len(records), skips, want)
			}
		}
	}
}

func TestSkipsGiveTheirLines(t *testing.T) {
	const bad = `{"v":1,"time":"2026-01-01T08:00:00Z","outcome":"ok","ttft_ms":-1}`
	const negative = ": ttft_ms is negative or too large"
	for data, want := range map[string]string{
		"\n\n" + indented(bad) + "\r\n" + bad:                 "2 on lines 3, 9" + negative,
		strings.Repeat(bad+"\n", 9):                           "9 on lines 1, 2, 3, 4, 5 and later" + negative,
		"[" + strings.Repeat(bad+",", 9) + "]":                "9 on line 1" + negative,
		"starting\n" + bad[:30] + "\n" + `a | {"level":"up"}`: "2 on lines 1, 3: not a record 1 on line 2: the JSON is cut short or damaged",
		"[" + strings.Repeat(`{"a":NaN},`, 9) + "]":           "9 on line 1: " + errNotFinite.Error(),
		`{"v":1,"outcome":"ok"}`:                              "1 on line 1: time is missing, or is not between 1970 and 2200",
	} {
		if _, skips, _ := readAll(data); fmt.Sprint(skips) != "["+want+"]" {
			t.Errorf("%q: %s, want %s", data, skips, want)
		}
	}
}

func TestReadPassesOnFailures(t *testing.T) {
	broken := errors.New("broken")
	line := lineOf(request(0)) + "\n"
	if _, err := read(io.MultiReader(strings.NewReader(line), iotest.ErrReader(broken)), func(*accounting.Record) error { return nil }); !errors.Is(err, broken) {
		t.Errorf("from the reader: %v", err)
	}
	if _, err := read(strings.NewReader(line), func(*accounting.Record) error { return broken }); !errors.Is(err, broken) {
		t.Errorf("from the callback: %v", err)
	}
	const oneGiBWindow = "\x28\xb5\x2f\xfd\x00\xa0\x01\x00\x00"
	if _, _, err := readAll(oneGiBWindow); err == nil || !strings.Contains(err.Error(), "--long=31") {
		t.Error(err)
	}
}

// Whatever comes before a record, it is found. Whatever is read can be stored, and read again.
func FuzzRead(f *testing.F) {
	good := lineOf(request(0))
	for _, seed := range []string{good[:90], `{"a":[`, `{"a":NaN`, `{"a":1,}`, `{"a":"\`, "}\n", indented(good), `{"v":1,"outcome":"ok","arrivals":[[],[0,2,3,4,5]]}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, damage string) {
		got, _, err := readAll("text " + damage + "\n" + good)
		if strings.Count(damage, "{") < mostRetries && (err != nil || len(got) == 0 || !reflect.DeepEqual(got[len(got)-1], request(0))) {
			t.Errorf("%d records, %v", len(got), err)
		}
		in := NewInput([]Source{Of(got...)}, Options{})
		in.Keep()
		if read, kept := entriesOf(t, in, Period{}), entriesOf(t, in, Period{}); len(read) != len(kept) {
			t.Errorf("of %d records, %d were kept", len(read), len(kept))
		}
	})
}

func BenchmarkRead(b *testing.B) {
	data := strings.Repeat(lineOf(request(0))+"\n", 10_000)
	b.SetBytes(int64(len(data)))
	for b.Loop() {
		if _, err := read(strings.NewReader(data), func(*accounting.Record) error { return nil }); err != nil {
			b.Fatal(err)
		}
	}
}
