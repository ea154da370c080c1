package history

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/tokwire/tokwire/accounting"
)

// None is the value of a name that the record lacks.
const None = "none"

// fieldIndexes has the way to each stored field of a record, by its name in JSON. Those of claimed have names such as
// claimed_queue_ms. Filtering, grouping and CSV all go by it, so a new field needs no code in any of them. Nothing writes to it.
var fieldIndexes = func() map[string][]int {
	indexes := map[string][]int{}
	for field := range reflect.TypeFor[accounting.Record]().Fields() {
		if name := jsonName(field); name != "-" {
			indexes[name] = field.Index
		}
	}
	for field := range reflect.TypeFor[accounting.Claimed]().Fields() {
		indexes["claimed_"+jsonName(field)] = slices.Concat(indexes["claimed"], field.Index)
	}
	return indexes
}()

func jsonName(field reflect.StructField) string {
	name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return name
}

// IsField reports whether records have a field with this name in JSON that holds one text or number.
func IsField(name string) bool {
	index, found := fieldIndexes[name]
	if !found {
		return false
	}
	t := reflect.TypeFor[accounting.Record]().FieldByIndex(index).Type
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return !slices.Contains([]reflect.Kind{reflect.Struct, reflect.Slice, reflect.Map}, t.Kind())
}

// FieldNames lists the fields that hold one text or number, in the order of their declaration.
func FieldNames() []string {
	names := slices.DeleteFunc(slices.Collect(maps.Keys(fieldIndexes)), func(name string) bool { return !IsField(name) })
	slices.SortFunc(names, func(a, b string) int { return slices.Compare(fieldIndexes[a], fieldIndexes[b]) })
	return names
}

// Field returns the field with this name in JSON, with no pointer around it. It is nil if the record does not know it.
func Field(r *accounting.Record, name string) any {
	index, found := fieldIndexes[name]
	if !found {
		return nil
	}
	field, err := reflect.ValueOf(r).Elem().FieldByIndexErr(index)
	if err != nil || (field.IsZero() && field.Kind() != reflect.Bool) {
		return nil
	}
	return reflect.Indirect(field).Interface()
}

// Label returns the record's label with this name, or else its tag.
func Label(r *accounting.Record, name string) string { return cmp.Or(r.Labels[name], r.Tags[name]) }

// Value is what --by and --where make of a name: a label, a tag or a field. A user's own names come first, so that a new
// field never takes the place of one. The exceptions are the fields that say which engine answered, and how.
func Value(r *accounting.Record, name string) string {
	switch name {
	case "model", "upstream", "engine", "api", "finish_reason", "outcome":
	default:
		if label := Label(r, name); label != "" {
			return Clip(label)
		}
	}
	if name == byReplica || name == OwnReplica {
		return Clip(cmp.Or(Replica(r), None))
	}
	switch field := Field(r, name).(type) {
	case string:
		return Clip(field)
	case int, float64, bool:
		return fmt.Sprint(field)
	}
	return None
}

// Clip shortens a name that came from a client or an engine.
func Clip(name string) string {
	const longest = 200
	if len(name) <= longest {
		return name
	}
	return strings.ToValidUTF8(name[:longest], "") + "…"
}
