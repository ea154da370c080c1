// Package explain puts records into words for people.
package explain

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/note"
)

// Disagreement says in one sentence what the engine claimed and what was seen instead.
// It is empty for a record with no finding.
func Disagreement(r *accounting.Record) string {
	var parts []string
	for _, finding := range r.Findings {
		if part := clause(finding, r); part != "" {
			parts = append(parts, part)
		}
	}
	if len(parts) == 0 {
		return ""
	}
	request := "a request"
	if r.FinishReason != "" {
		request += " that ended in " + strconv.Quote(r.FinishReason)
	}
	return "On " + request + ", the engine claimed " + strings.Join(parts, "; it claimed ") + "."
}

// clause puts one finding into words. It is empty if the record lacks the figures, as an edited one may.
func clause(finding string, r *accounting.Record) string {
	c := r.Claimed
	switch {
	case c == nil:
	case finding == note.DecodeTime && c.DecodeMs != nil && c.DecodeTokens != nil && r.ExpectedDecodeMs != nil:
		return fmt.Sprintf("%s ms to decode %d tokens, but on the wire they took %s ms",
			figure(*c.DecodeMs), *c.DecodeTokens, figure(*r.ExpectedDecodeMs))
	case finding == note.OwnRate && c.DecodeMs != nil && c.DecodeTokens != nil && c.DecodeTPS != nil:
		return fmt.Sprintf("%s tok/s, but its own %d tokens in %s ms make %s tok/s", figure(*c.DecodeTPS),
			*c.DecodeTokens, figure(*c.DecodeMs), figure(float64(*c.DecodeTokens)*1000 / *c.DecodeMs))
	case finding == note.PromptTime && r.TTFTMs != nil && r.UnaccountedMs != nil:
		return fmt.Sprintf("%s ms of queue and prompt time, but the first token came after %s ms",
			figure(*r.TTFTMs-*r.UnaccountedMs), figure(*r.TTFTMs))
	case finding == note.TotalTime && c.TotalMs != nil && r.DecodeMs != nil && *c.TotalMs < *r.DecodeMs:
		return fmt.Sprintf("%s ms in all, but its tokens alone took %s ms on the wire", figure(*c.TotalMs), figure(*r.DecodeMs))
	case finding == note.TotalTime && c.TotalMs != nil && r.DurationMs != nil:
		return fmt.Sprintf("%s ms in all, but the whole exchange took %s ms", figure(*c.TotalMs), figure(*r.DurationMs))
	case finding == note.TokenCount:
		return fmt.Sprintf("%s prompt and %s output tokens in its timings, but %s and %s in its usage",
			count(c.PromptTokens), count(c.DecodeTokens), count(r.PromptTokens), count(r.OutputTokens))
	}
	return ""
}

// figure writes a number to one decimal, or to three digits if it is below 1 and could read as zero.
func figure(v float64) string {
	if v < 1 {
		return strconv.FormatFloat(v, 'g', 3, 64)
	}
	return strconv.FormatFloat(v, 'f', 1, 64)
}

func count(n *int) string {
	if n == nil {
		return "no"
	}
	return strconv.Itoa(*n)
}

// Dispute is a record whose engine's own timings are false. Its text is the [Disagreement].
type Dispute accounting.Record

func (d *Dispute) String() string { return Disagreement((*accounting.Record)(d)) }

// MarshalText implements encoding.TextMarshaler.
func (d *Dispute) MarshalText() ([]byte, error) { return []byte(d.String()), nil }
