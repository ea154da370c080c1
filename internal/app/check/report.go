package check

import (
	"slices"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/note"
)

// Report is the result of a check. Its JSON form is the output of --format json.
type Report struct {
	Upstream string   `json:"upstream"`
	Engine   string   `json:"engine"`
	Model    string   `json:"model"`
	Passed   bool     `json:"passed"`  // whether the exit status is 0
	Figures  []Figure `json:"figures"` // what can be measured
	Bytes    Bytes    `json:"bytes"`
	Timings  []Timing `json:"timings"` // empty if the engine claims nothing

	Overlap *Overlap `json:"overlap,omitempty"` // absent unless the timings of lone requests agreed
	Notes   []Note   `json:"notes,omitempty"`
}

// Note is one of the records' notes that the engine's owner should know of.
type Note struct {
	Code    string `json:"code"` // buffered or counts_contradict
	Meaning string `json:"meaning"`
	Advice  string `json:"advice,omitempty"`
}

// Figure says how well one thing can be measured.
type Figure struct {
	Name    string `json:"name"`             // ttft, decode_rate, prompt_tokens, output_tokens, cached_tokens or engine_timings
	Quality string `json:"quality"`          // exact, estimated or unavailable
	Remark  string `json:"remark,omitempty"` // its limit, or the engine's flag that would improve it
}

// Bytes says whether clients would notice the proxy. All but the verdict are set only if they would.
type Bytes struct {
	Verdict string `json:"verdict"`           // same, same_shape or differ
	Client  string `json:"client,omitempty"`  // what the affected client does
	Direct  string `json:"direct,omitempty"`  // the first difference
	Proxied string `json:"proxied,omitempty"` // the same place through the proxy
	Advice  string `json:"advice,omitempty"`  // the flags that could remove the difference
}

// Timing holds the engine's claims against the wire, for the requests with one finish reason.
// The figures are those of the median request with that verdict.
type Timing struct {
	API             string   `json:"api"`
	FinishReason    string   `json:"finish_reason"`
	Verdict         string   `json:"verdict"` // agrees, disagrees or unchecked
	Requests        int      `json:"requests"`
	Disagreed       int      `json:"disagreed"`               // those of the requests that did
	OutputTokens    *int     `json:"output_tokens,omitempty"` // of the median request, as are the two times
	ClaimedDecodeMs *float64 `json:"claimed_decode_ms,omitempty"`
	WireDecodeMs    *float64 `json:"wire_decode_ms,omitempty"` // how long those tokens took to arrive
	Findings        []string `json:"findings,omitempty"`
	Sentence        string   `json:"sentence,omitempty"` // the disagreement in words, for a bug report
}

// Overlap holds the engine's claims against the wire, for requests that were sent in pairs.
type Overlap struct {
	// Overlapped says that the tokens of two answers were seen to interleave. The timings are then of those pairs only.
	Overlapped bool     `json:"overlapped"`
	Timings    []Timing `json:"timings,omitempty"`
	Error      string   `json:"error,omitempty"` // why the pairs were given up, such as a rate limit; it fails nothing
}

func (r *Report) conclude() { r.Passed = len(r.failures()) == 0 }

// failures returns the lines that say why the check failed, if it did.
func (r *Report) failures() (lines []string) {
	if r.Bytes.Verdict == differ {
		lines = append(lines, "FAIL: some clients would notice the proxy.")
	}
	if slices.ContainsFunc(r.Notes, func(n Note) bool { return n.Code == note.Buffered }) {
		lines = append(lines, "FAIL: a buffer between the engine and tokwire holds tokens back.")
	}
	if sentences := disagreements(r.Timings); len(sentences) > 0 {
		lines = append(lines, "FAIL: the engine's own timings are wrong.")
		lines = append(lines, sentences...)
	}
	if r.Overlap != nil {
		lines = append(lines, r.Overlap.failures()...)
	}
	return lines
}

func (o *Overlap) failures() []string {
	sentences := disagreements(o.Timings)
	if len(sentences) == 0 {
		return nil
	}
	heading := "FAIL: the engine's own timings are wrong, but only when requests overlap."
	if !o.Overlapped {
		heading = "FAIL: the engine's own timings are wrong, but only for requests sent in pairs."
	}
	return append([]string{heading}, sentences...)
}

func disagreements(timings []Timing) (sentences []string) {
	for _, t := range timings {
		if t.Verdict == accounting.Disagrees {
			sentences = append(sentences, t.Sentence)
		}
	}
	return sentences
}
