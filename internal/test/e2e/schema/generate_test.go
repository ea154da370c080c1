// Package schema_test makes the JSON Schemas in docs/schema from the Go types and their comments, and holds real outputs to them.
package schema_test

import (
	"encoding"
	"go/token"
	"path"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/invopop/jsonschema"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis/plan"
	"github.com/tokwire/tokwire/internal/analysis/sweep"
	"github.com/tokwire/tokwire/internal/analysis/why"
	"github.com/tokwire/tokwire/internal/app/check"
	"github.com/tokwire/tokwire/internal/present"
	"github.com/tokwire/tokwire/internal/test/enginetest"
	"github.com/tokwire/tokwire/internal/test/servetest"
)

// format is one kind of JSON that tokwire writes.
type format struct {
	value any
	title string
}

// formats are by the names of their files.
var formats = map[string]format{
	"record": {accounting.Record{}, "A record. Its times are milliseconds from when the request started being written to the engine."},
	"report": {present.Answer{}, "tokwire report --format json, and the same of run. Shares run from 0 to 1."},
	"why":    {present.Causes{}, "tokwire why --format json"},
	"why-id": {present.Account{}, "tokwire why --id ID --format json"},
	"plan":   {plan.Plan{}, "tokwire plan --format json"},
	"check":  {check.Report{}, "tokwire check --format json"},
}

// newReflector moves the test to the repository's root, since comments are filed under the paths that they were read by.
func newReflector(t *testing.T) *jsonschema.Reflector {
	t.Helper()
	t.Chdir(enginetest.Root())
	r := &jsonschema.Reflector{
		Anonymous:      true,
		ExpandedStruct: true,
		Mapper:         ownEncoding,
		Namer:          qualifiedName,
	}
	for _, folder := range []string{"accounting", "internal/analysis", "internal/app/check", "internal/explain", "internal/history", "internal/present"} {
		servetest.Check(t, r.AddGoComments("github.com/tokwire/tokwire", folder))
	}
	r.LookupComment = func(t reflect.Type, field string) string {
		if field == "" {
			return r.CommentMap[t.PkgPath()+"."+t.Name()]
		}
		return inJSONTerms(r.CommentMap[t.PkgPath()+"."+t.Name()+"."+field], t)
	}
	return r
}

// qualifiedName keeps apart the types that several packages call Result.
func qualifiedName(t reflect.Type) string {
	name, argument, isGeneric := strings.Cut(strings.TrimSuffix(t.Name(), "]"), "[")
	if !token.IsExported(name) {
		return ""
	}
	if isGeneric {
		name += "-" + path.Base(argument)
	}
	return path.Base(t.PkgPath()) + "." + name
}

func (f format) schema(r *jsonschema.Reflector) *jsonschema.Schema {
	s := r.Reflect(f.value)
	s.Title = f.title
	s.Description = "What is not known is left out. Members may be added, but none is changed or removed."
	return s
}

// inJSONTerms puts a comment on one line, and gives the fields of its struct their names in JSON.
func inJSONTerms(comment string, owner reflect.Type) string {
	names := map[string]string{"nil": "absent"}
	for _, field := range reflect.VisibleFields(owner) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			names[field.Name] = "`" + name + "`"
		}
	}
	return regexp.MustCompile(`\w+`).ReplaceAllStringFunc(strings.Join(strings.Fields(comment), " "), func(word string) string {
		if name, ok := names[word]; ok {
			return name
		}
		return word
	})
}

// ownEncoding describes the types that write their own JSON. It is nil for the others.
func ownEncoding(t reflect.Type) *jsonschema.Schema {
	number := &jsonschema.Schema{Type: "number"}
	switch t {
	case reflect.TypeFor[accounting.Arrival](), reflect.TypeFor[accounting.Stall](), reflect.TypeFor[accounting.Run]():
		return &jsonschema.Schema{Type: "array", Items: number}
	case reflect.TypeFor[sweep.Value]():
		return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{number, {Type: "string"}}}
	case reflect.TypeFor[why.Part]():
		return partNames()
	case reflect.TypeFor[why.Parts]():
		return &jsonschema.Schema{Type: "object", PropertyNames: partNames(), AdditionalProperties: number}
	}
	if t != reflect.TypeFor[time.Time]() && reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextMarshaler]()) {
		return &jsonschema.Schema{Type: "string"}
	}
	return nil
}

// partNames lists them as examples, since a later release may add one.
func partNames() *jsonschema.Schema {
	s := &jsonschema.Schema{Type: "string"}
	for part := range len(why.Parts{}) {
		s.Examples = append(s.Examples, why.Part(part).String())
	}
	return s
}
