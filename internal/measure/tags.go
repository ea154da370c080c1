package measure

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/tokwire/tokwire/sseparse"
)

// tag is a value for the record alone. One of its other fields says where that comes from.
type tag struct {
	name     string
	constant string
	header   string // in lower case
	member   string // of the request's body
	client   bool
}

// parseTag reads a tag's source: header:NAME, body:NAME, client, or else a constant.
func parseTag(name, source string) (tag, error) {
	t := tag{name: name}
	kind, place, hasPlace := strings.Cut(source, ":")
	switch {
	case name == "" || source == "":
		return t, fmt.Errorf("tag %q: it needs a name and a source, which is a constant, header:NAME, body:NAME or client", name)
	case source == "client":
		t.client = true
	case hasPlace && strings.EqualFold(kind, "header"):
		t.header = strings.ToLower(place)
		if !httpguts.ValidHeaderFieldName(place) {
			return t, fmt.Errorf("tag %s: %q is not the name of a header", name, place)
		}
		if namesCredential(t.header) {
			return t, fmt.Errorf("tag %s: the header %s holds credentials, which must not reach records", name, t.header)
		}
	case hasPlace && strings.EqualFold(kind, "body"):
		t.member = place
		if place == "" || strings.Contains(place, ".") {
			return t, fmt.Errorf("tag %s: name a top-level member of the body, as in body:user", name)
		}
		if holdsPrompt(place) || namesCredential(place) {
			return t, fmt.Errorf("tag %s: %s holds a prompt or a key, which must not reach records", name, place)
		}
	default:
		t.constant = shortText([]byte(source))
	}
	return t, nil
}

// holdsPrompt reports whether some API has a prompt's text in a top-level member of this name.
func holdsPrompt(name string) bool {
	return slices.Contains([]string{
		"prompt", "messages", "message", "input", "inputs", "text", "text_input", "inputtext", "content", "contents",
		"system", "system_prompt", "instructions", "systeminstruction", "system_instruction", "preamble", "instruction",
		"prefix", "suffix", "input_prefix", "input_suffix", "negative_prompt", "query", "documents", "tools", "stop",
		"template", "chat_template", "grammar", "guided_grammar", "guided_regex", "guided_json", "image_data",
	}, strings.ToLower(name))
}

// readTags gives the record the tags that are known without the body.
func (s *Session) readTags(req *Request) {
	for i := range s.upstream.core.tags {
		switch t := &s.upstream.core.tags[i]; {
		case t.header != "":
			s.setTag(t.name, shortText(req.Header.Get(t.header)))
		case t.client:
			s.setTag(t.name, req.Client)
		default:
			s.setTag(t.name, t.constant)
		}
	}
}

func (s *Session) setTag(name, value string) {
	if value == "" {
		return
	}
	if s.record.Tags == nil {
		s.record.Tags = map[string]string{}
	}
	s.record.Tags[name] = value
}

// readBodyTags returns the tags that come from a body, by name.
func (c *Core) readBodyTags(body []byte) map[string]string {
	values := map[string]string{}
	sseparse.Members(body, func(m sseparse.Member) {
		value := body[m.Value:m.End]
		for i := range c.tags {
			if t := &c.tags[i]; t.member != "" && t.member == string(m.Name) && value[0] == '"' {
				values[t.name] = unquotedText(value[1 : len(value)-1])
			}
		}
	})
	return values
}

// TagsClient reports whether a tag needs Request.Client.
func (c *Core) TagsClient() bool {
	return slices.ContainsFunc(c.tags, func(t tag) bool { return t.client })
}

func (c *Core) tagsBody() bool {
	return slices.ContainsFunc(c.tags, func(t tag) bool { return t.member != "" })
}
