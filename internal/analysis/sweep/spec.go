package sweep

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tokwire/tokwire/internal/explain"
)

const (
	mostValues   = 100
	longestValue = 100
)

// Spec is the value of --sweep.
type Spec struct {
	Name   string
	Values []string // from the lightest load to the heaviest
}

// Parse reads NAME=VALUE,VALUE.
func Parse(text string) (*Spec, error) {
	name, list, found := strings.Cut(text, "=")
	if !found || strings.TrimSpace(list) == "" {
		return nil, errors.New("give a name and its values, as in c=1,2,4,8")
	}
	spec := &Spec{Name: strings.TrimSpace(name)}
	if !regexp.MustCompile(`^[A-Za-z][\w-]{0,39}$`).MatchString(spec.Name) {
		return nil, fmt.Errorf("%q cannot be a name: start with a letter, and use up to 40 letters, digits, _ or -", spec.Name)
	}
	for value := range strings.SplitSeq(list, ",") {
		if err := spec.add(strings.TrimSpace(value)); err != nil {
			return nil, err
		}
	}
	return spec, nil
}

func (s *Spec) add(value string) error {
	switch {
	case value == "":
		return errors.New("a value is empty: put one comma between values, and no space")
	case len(value) > longestValue || explain.Printable(value) != value:
		return fmt.Errorf("a value must be printable text of at most %d bytes", longestValue)
	case regexp.MustCompile(`^\d+(\.\.\.?|:)\d+(:\d+)?$`).MatchString(value):
		return fmt.Errorf("%s looks like a range: list each value, as in %s=1,2,4,8", value, s.Name)
	case slices.Contains(s.Values, value):
		return fmt.Errorf("%s is given twice: use --repeat to run each value again", value)
	case len(s.Values) == mostValues:
		return fmt.Errorf("there are more than %d values", mostValues)
	}
	s.Values = append(s.Values, value)
	return nil
}

// Placeholder is what stands for the value in the command's arguments.
func (s *Spec) Placeholder() string { return "{" + s.Name + "}" }

// Setting names a value, as in c=4.
func (s *Result) Setting(v Value) string { return s.Name + "=" + string(v) }

// Value is a value as the command was given it. In JSON it is a number, if it reads as one.
type Value string

// MarshalJSON implements json.Marshaler.
func (v Value) MarshalJSON() ([]byte, error) {
	if v.IsNumber() {
		return []byte(v), nil
	}
	return json.Marshal(string(v))
}

// IsNumber reports whether the value is a number in JSON.
func (v Value) IsNumber() bool {
	_, err := strconv.ParseFloat(string(v), 64)
	return err == nil && json.Valid([]byte(v))
}
