package history

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tokwire/tokwire/accounting"
)

// MaxFigure is beyond any time, count or rate, and keeps sums finite. In milliseconds it is 30 years.
const MaxFigure = 1e12

// The reasons for which a line is skipped. A record with a wrong value has a reason that names the field.
var (
	errNotRecord     = errors.New("not a record")
	errBroken        = errors.New("the JSON is cut short or damaged")
	errNotFinite     = errors.New("NaN and Infinity are not JSON: write null for a number that is not known")
	errLastComma     = errors.New("JSON allows no comma before } or ]")
	errCutCompressed = errors.New("the compressed file is cut short")
)

var errValue = errors.New("a wrong value")

// decoding also reads what a data frame gives back: 900.0 for a count, and a space in a time. Nothing writes to it.
var decoding = json.JoinOptions(
	jsontext.AllowInvalidUTF8(true),
	jsontext.AllowDuplicateNames(true),
	json.WithUnmarshalers(json.JoinUnmarshalers(
		json.UnmarshalFunc(decodeCount),
		json.UnmarshalFunc(decodeTime),
		json.UnmarshalFunc(decodeArrival),
		json.UnmarshalFunc(decodeStall),
		json.UnmarshalFunc(decodeRun),
	)),
)

// decode never quotes a value in its error, so that there are few different ones.
func decode(object []byte) (*accounting.Record, error) {
	// validate rejects this time. So an object with none differs from a record with Go's zero time.
	r := &accounting.Record{Time: time.Unix(-1, 0)}
	err := json.Unmarshal(object, r, decoding)
	wrong, isWrongValue := errors.AsType[*json.SemanticError](err)
	switch {
	case isWrongValue && bytes.Contains(object, []byte(`"outcome"`)):
		name, _, _ := strings.Cut(strings.TrimPrefix(string(wrong.JSONPointer), "/"), "/")
		return nil, fmt.Errorf("%s %s", name, expected(wrong.GoType))
	case err != nil, r.V < 1, r.Outcome == "":
		return nil, errNotRecord // A log line may have a v and a time too.
	}
	return r, validate(r)
}

func expected(t reflect.Type) string {
	if t != nil && t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch t {
	case reflect.TypeFor[int]():
		return "is not a whole number, without quotes"
	case reflect.TypeFor[float64]():
		return "is not a finite number, without quotes"
	case reflect.TypeFor[time.Time]():
		return "is not a date and time with a zone, such as 2026-01-31T08:00:00Z"
	}
	return "has a value of the wrong type, or out of range"
}

func decodeCount(text []byte, count *int) error {
	if string(text) == "null" {
		return nil
	}
	n, err := strconv.ParseFloat(string(text), 64)
	if err != nil || n != math.Trunc(n) || math.Abs(n) > math.MaxInt {
		return errValue
	}
	*count = int(n)
	return nil
}

// decodeTime needs a zone, because a guess could move some of the records by hours.
func decodeTime(text []byte, t *time.Time) (err error) {
	standard := strings.Replace(string(text), " ", "T", 1)
	for _, layout := range []string{`"` + time.RFC3339 + `"`, `"2006-01-02T15:04:05Z0700"`, `"2006-01-02T15:04:05Z07"`} {
		if *t, err = time.Parse(layout, standard); err == nil {
			break
		}
	}
	return err
}

// decodeArrival is several times faster than the type's own method, and arrivals are most of a file.
func decodeArrival(text []byte, a *accounting.Arrival) error {
	n, err := numbers(text, 2)
	*a = accounting.Arrival{Ms: n[0], Tokens: int(n[1]), Choice: int(n[2])}
	return err
}

func decodeStall(text []byte, s *accounting.Stall) error {
	n, err := numbers(text, 4)
	*s = accounting.Stall{StartMs: n[0], EndMs: n[1], Gaps: int(n[2]), LostMs: n[3]}
	return err
}

func decodeRun(text []byte, r *accounting.Run) error {
	n, err := numbers(text, 2)
	*r = accounting.Run{EndMs: n[0], Steps: int(n[1])}
	return err
}

// numbers reads the start of a JSON array of figures.
func numbers(array []byte, least int) (values [4]float64, err error) {
	count := 0
	for text := range bytes.SplitSeq(bytes.Trim(array, "[]"), []byte(",")) {
		value, err := strconv.ParseFloat(string(bytes.TrimSpace(text)), 64)
		if err != nil || !inRange(value) {
			return values, errValue
		}
		if count < len(values) {
			values[count] = value
		}
		count++
	}
	if count < least {
		return values, errValue
	}
	return values, nil
}

// validate names the first field that no sound record could have.
func validate(r *accounting.Record) error {
	if HasTime(r) && !isModern(r.Time) {
		return errors.New("time is missing, or is not between 1970 and 2200")
	}
	// An outcome of "OK" would count as a failure, and an engine "VLLM" as one of which nothing is known.
	for _, keyword := range [...]struct{ name, value string }{
		{"engine", r.Engine}, {"api", r.API}, {"outcome", r.Outcome}, {"finish_reason", r.FinishReason},
		{"attribution", r.Attribution}, {"verdict", r.Verdict}, {"cache_miss", r.CacheMiss},
	} {
		if strings.ContainsFunc(keyword.value, isNotInKeywords) {
			return errors.New(keyword.name + " is not as tokwire writes it: one word, in small ASCII letters")
		}
	}
	fields := reflect.ValueOf(r).Elem()
	for i := range fields.NumField() {
		field := reflect.Indirect(fields.Field(i))
		wrong := (field.CanInt() && !inRange(float64(field.Int()))) || (field.CanFloat() && !inRange(field.Float()))
		if !wrong {
			continue
		}
		// These two follow from what an engine claims, which may be anything.
		if name := jsonName(fields.Type().Field(i)); name != "unaccounted_ms" && name != "expected_decode_ms" {
			return errors.New(name + " is negative or too large")
		}
	}
	return nil
}

func isNotInKeywords(c rune) bool {
	return (c < 'a' || c > 'z') && !strings.ContainsRune("_-/0123456789", c)
}

func inRange(v float64) bool { return v >= 0 && v <= MaxFigure }

func isModern(t time.Time) bool { return t.Year() >= 1970 && t.Year() < 2200 }
