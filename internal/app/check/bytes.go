package check

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// The values of Bytes.Verdict, from best to worst.
const (
	same      = "same"
	sameShape = "same_shape" // the engine never answers alike twice, so only the kinds of events were compared
	differ    = "differ"
)

const attempts = 3

// varying matches the members that differ between two direct calls too: ids, times, cache hits and padding.
var varying = regexp.MustCompile(`("(?:id|\w+_id|created|\w+_at|obfuscation|e2e_latency|decode_throughput|` +
	`\w+_(?:ms|time|ts|duration|per_second)|cache_n|prompt_n|cached_tokens|draft_n\w*|id_slot)": ?)(?:"(?:[^"\\]|\\.)*"|[-+.\deE]+|null)`)

var (
	comment = regexp.MustCompile(`(?m)^:.*\n(?:\r?\n)?`)
	scalar  = regexp.MustCompile(`(": ?)(?:"(?:[^"\\]|\\.)*"|[-+.\deE]+)`)
)

// mask blanks what would differ between two direct calls. Keep-alive comments go, as their number depends on time.
func mask(body string) string {
	return varying.ReplaceAllString(comment.ReplaceAllString(body, ""), "${1}_")
}

// shape keeps only the kinds of events, in order.
func shape(masked string) string {
	lines := strings.FieldsFunc(scalar.ReplaceAllString(masked, "${1}_"), func(r rune) bool { return r == '\n' || r == '\r' })
	return strings.Join(slices.Compact(lines), "\n")
}

// compare sends each kind of client's request both ways, and returns the worst result.
func (c *checker) compare(ctx context.Context) (Bytes, error) {
	worst := Bytes{Verdict: same}
	for _, client := range []struct {
		name    string
		changes fields
	}{
		{"sends no stream_options", nil},
		{"asks for usage", fields{"stream_options": fields{"include_usage": true}}},
		{"declines usage", fields{"stream_options": fields{"include_usage": false}}},
		{"does not stream", fields{"stream": false}},
	} {
		body := c.body(chatRoute, longQuestion(6))
		maps.Copy(body, client.changes)
		result, err := c.compareOne(ctx, body)
		if err != nil {
			return Bytes{}, err
		}
		if result.Verdict == differ {
			result.Client = client.name
			return result, nil
		}
		if result.Verdict == sameShape {
			worst = result
		}
	}
	return worst, nil
}

// compareOne tries a few times, because an engine may word or split its answer differently each time.
func (c *checker) compareOne(ctx context.Context, body fields) (Bytes, error) {
	var direct, through []string
	var advice string
	for range attempts {
		d, err := c.send(ctx, c.direct, string(chatRoute), body)
		if err != nil {
			return Bytes{}, err
		}
		p, err := c.send(ctx, c.through, string(chatRoute), body)
		if err != nil {
			return Bytes{}, err
		}
		// Only the bytes matter here, but a record left unread would be taken for a later request's.
		if _, err := c.proxy.Next(ctx); err != nil {
			return Bytes{}, err
		}
		advice = c.advise(d.usages(), p.usages())
		direct = append(direct, d.masked())
		through = append(through, p.masked())
		if anyAlike(direct, through, func(s string) string { return s }) {
			return Bytes{Verdict: same}, nil
		}
	}
	varies := !allEqual(direct) || !allEqual(through)
	if varies && anyAlike(direct, through, shape) {
		return Bytes{Verdict: sameShape}, nil
	}
	d, p := direct[attempts-1], through[attempts-1]
	if varies {
		d, p = shape(d), shape(p)
	}
	result := Bytes{Verdict: differ, Advice: advice}
	result.Direct, result.Proxied = firstDifference(d, p)
	return result, nil
}

func (a answer) masked() string { return fmt.Sprintf("status %d\n%s", a.status, mask(a.body)) }

// usages counts the events that hold usage.
func (a answer) usages() int {
	n := 0
	for _, event := range a.events() {
		if event.Get("usage").IsObject() {
			n++
		}
	}
	return n
}

// advise names the remedy for a difference, from how often usage came directly and through the proxy.
func (c *checker) advise(direct, through int) string {
	switch {
	case direct > through:
		// The proxy finds that out by itself, except on some releases of vLLM when it cannot read their version.
		return "This server sends usage to everyone. Use --keep-usage."
	case direct < through && c.cfg.Proxy.KeepUsage:
		return "This server does not send usage to everyone. Leave out --keep-usage."
	}
	return "Try --engine NAME or --force usage. With --force off, nothing is changed."
}

func allEqual(texts []string) bool {
	return !slices.ContainsFunc(texts, func(text string) bool { return text != texts[0] })
}

// anyAlike reports whether one of these and one of those look the same through view.
func anyAlike(these, those []string, view func(string) string) bool {
	return slices.ContainsFunc(these, func(a string) bool {
		return slices.ContainsFunc(those, func(b string) bool { return view(a) == view(b) })
	})
}

// firstDifference returns the part of each text's line where the two diverge.
func firstDifference(a, b string) (inA, inB string) {
	at := 0
	for at < min(len(a), len(b)) && a[at] == b[at] {
		at++
	}
	start := strings.LastIndexByte(a[:at], '\n') + 1
	around := func(s string) string {
		line, _, _ := strings.Cut(s[start:], "\n")
		from := max(at-start-20, 0)
		return excerpt(line, from, from+60)
	}
	return around(a), around(b)
}
