package force

import (
	"slices"
	"strings"

	"github.com/tokwire/tokwire/internal/engines"
	"github.com/tokwire/tokwire/sseparse"
)

// Additions returns the least that must be added to r for an engine to report at this level.
// path is the request's path, as the engine will see it.
func (r *Request) Additions(engine *engines.Forcing, level engines.Level, path string) engines.Options {
	if level == engines.Off || !r.Stream || r.badOptionType || !r.API.Traits().TakesStreamOptions {
		return 0
	}
	add := engine.Adds &^ r.on
	if level == engines.Usage {
		add &= engines.Final
	}
	if engine.RunningOnChatOnly && r.API != sseparse.Chat {
		add &^= engines.Running
	}
	if engine.RunningDefaultVaries && r.Gets(engine, 0).Has(engines.Running) {
		// The client gets a running count from some releases and not from others, so a forced one could not be undone.
		add &^= engines.Running
	}
	if r.hasStop {
		// llama.cpp sends timings unasked with the step that meets a stop string.
		// Among forced ones those could not be told apart without holding every event back.
		add &^= engines.Timings
	}
	if r.API == sseparse.Completions && !strings.Contains(path, "/v1/") {
		// llama.cpp answers this in its native form, which has counts and would echo the addition.
		add &^= engines.Timings
	}
	return add
}

// Gets returns the options that take effect on an engine when r is sent with these added.
func (r *Request) Gets(engine *engines.Forcing, added engines.Options) engines.Options {
	on := r.on | added
	if engine.FoldsKeys {
		on = r.onWhenFolded | added
	}
	if r.hasOptions || added.Has(engines.Final|engines.Running) {
		on |= engine.Defaults &^ r.named
	}
	if engine.RunningNeedsFinal && !on.Has(engines.Final) {
		on &^= engines.Running
	}
	return on & engine.Honours
}

// FinalUnasked returns the habit by which a server would send r final usage that it did not ask for.
func (r *Request) FinalUnasked() engines.Unasked {
	if r.hasOptions {
		return engines.FinalToDeclining
	}
	return engines.FinalToSilent
}

// Unasked returns the options that the model's server is known to apply to r by itself.
func (r *Request) Unasked(model *engines.ModelState) (applied engines.Options) {
	sends, _ := model.Unasked()
	if sends.Has(r.FinalUnasked()) {
		applied |= engines.Final
	}
	if sends.Has(engines.RunningToAll) {
		applied |= engines.Running
	}
	return applied
}

// edit replaces a span with text. An empty span inserts, and an empty text deletes.
type edit struct {
	span
	text string
}

func insertion(at int, text string) edit { return edit{span{at, at}, text} }

// appendEdited appends data, with the edit made.
func (e edit) appendEdited(dst, data []byte) []byte {
	dst = append(dst, data[:e.start]...)
	dst = append(dst, e.text...)
	return append(dst, data[e.end:]...)
}

// Splice appends to pieces the body with these options added. The pieces share body's memory.
func (r *Request) Splice(pieces [][]byte, body []byte, added engines.Options) [][]byte {
	edits := make([]edit, 0, 3)
	turnOn := added & r.named
	if turnOn.Has(engines.Final) {
		edits = append(edits, edit{r.final, "true"})
	}
	if turnOn.Has(engines.Running) {
		edits = append(edits, edit{r.running, "true"})
	}
	if turnOn.Has(engines.Timings) {
		edits = append(edits, edit{r.timings, "true"})
	}
	missing := added &^ r.named
	if missing.Has(engines.Timings) {
		edits = append(edits, insertion(r.end, `,"`+timingsName+`":true`))
	}
	if missing.Has(engines.Final | engines.Running) {
		edits = append(edits, r.addStreamOptions(missing))
	}
	slices.SortStableFunc(edits, func(a, b edit) int { return a.start - b.start })

	from := 0
	for _, e := range edits {
		pieces = append(pieces, body[from:e.start], []byte(e.text))
		from = e.end
	}
	return append(pieces, body[from:])
}

// addStreamOptions returns the edit that adds members to stream_options, whatever form that has.
func (r *Request) addStreamOptions(options engines.Options) edit {
	const (
		key     = `,"` + optionsName + `":`
		final   = `"` + finalName + `":true`
		running = `"` + runningName + `":true`
	)
	// The other forms are parts of this one, so that most requests need no new string.
	var member string
	switch options &^ engines.Timings {
	case engines.Final:
		member = key + "{" + final + "}"
	case engines.Running:
		member = key + "{" + running + "}"
	default:
		member = key + "{" + final + "," + running + "}"
	}
	object := member[len(key):]
	contents := object[1 : len(object)-1]

	switch {
	case r.options == span{}:
		return insertion(r.end, member)
	case !r.hasOptions:
		return edit{r.options, object} // in place of null
	case r.optionsEnd == r.options.start+len("{"):
		return insertion(r.optionsEnd, contents)
	}
	return insertion(r.optionsEnd, ","+contents)
}
