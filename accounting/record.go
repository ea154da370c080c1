package accounting

import (
	"encoding/json"
	"errors"
	"iter"
	"slices"
	"strconv"
	"time"
)

// Version is the record format that this package writes.
const Version = 1

// The outcomes of a request.
const (
	OK          = "ok"
	HTTPError   = "http_error"   // a status other than 2xx
	StreamError = "stream_error" // an error inside a 2xx
	Truncated   = "truncated"    // the response stopped before its protocol's ending
	Cancelled   = "cancelled"    // the client left
	Unreachable = "unreachable"  // no response came
	Timeout     = "timeout"      // a configured upstream timeout fired
)

// The values of Record.Attribution.
const (
	Exact     = "exact"
	Estimated = "estimated"
)

// The verdicts of the audit.
const (
	Agrees    = "agrees"
	Disagrees = "disagrees"
	Unchecked = "unchecked"
)

// Record is all that is known about one request. It never holds prompts, output or credentials.
//
// Times are milliseconds from zero, the moment the request started being written to the engine.
// A nil pointer or an empty string means that the value is not known.
type Record struct {
	V        int       `json:"v"`
	Time     time.Time `json:"time"` // the client's first byte
	ID       string    `json:"id,omitempty"`
	Upstream string    `json:"upstream,omitempty"`
	Engine   string    `json:"engine,omitempty"`
	API      string    `json:"api,omitempty"`
	Model    string    `json:"model,omitempty"` // the response's, else the request's
	Stream   bool      `json:"stream"`
	Forced   string    `json:"forced,omitempty"` // tokens, usage or off: what was added to the request

	Status       int    `json:"status,omitempty"` // as sent to the client
	Outcome      string `json:"outcome,omitempty"`
	FinishReason string `json:"finish_reason,omitempty"`
	Choices      int    `json:"choices,omitempty"`
	InFlight     int    `json:"in_flight,omitempty"` // on this upstream at the start, this request included

	PromptTokens    *int `json:"prompt_tokens,omitempty"` // cached tokens included
	CachedTokens    *int `json:"cached_tokens,omitempty"`
	OutputTokens    *int `json:"output_tokens,omitempty"`
	ReasoningTokens *int `json:"reasoning_tokens,omitempty"`

	ProxyMs        *float64 `json:"proxy_ms,omitempty"` // from Time to zero
	HeadersMs      *float64 `json:"headers_ms,omitempty"`
	TTFTMs         *float64 `json:"ttft_ms,omitempty"`
	FirstContentMs *float64 `json:"first_content_ms,omitempty"` // the first output that is not reasoning
	DecodeMs       *float64 `json:"decode_ms,omitempty"`        // from the first arrival to the last
	DurationMs     *float64 `json:"duration_ms,omitempty"`
	ITLCount       int      `json:"itl_count,omitempty"`
	DecodeTPS      *float64 `json:"decode_tps,omitempty"`
	MaxGapMs       *float64 `json:"max_gap_ms,omitempty"`
	Attribution    string   `json:"attribution,omitempty"`
	RelayLagMs     *float64 `json:"relay_lag_ms,omitempty"` // the longest that received bytes waited to be read

	Claimed          *Claimed `json:"claimed,omitempty"`
	ExpectedDecodeMs *float64 `json:"expected_decode_ms,omitempty"` // what the wire expects of Claimed.DecodeMs
	UnaccountedMs    *float64 `json:"unaccounted_ms,omitempty"`     // TTFT less the claimed queue and prompt time
	Verdict          string   `json:"verdict,omitempty"`
	Findings         []string `json:"findings,omitempty"`

	Notes    []string          `json:"notes,omitempty"`
	Labels   map[string]string `json:"labels,omitempty"`
	TraceID  string            `json:"trace_id,omitempty"`
	Arrivals []Arrival         `json:"arrivals,omitempty"` // by choice, then by time

	// For tracing only: these are not stored.
	RequestModel string `json:"-"`
	ResponseID   string `json:"-"`
	Address      string `json:"-"` // the upstream's host:port, or its socket's path
	TraceParent  string `json:"-"` // the client's header of that name
	TraceState   string `json:"-"`
}

// Claimed holds the engine's own timings, converted to the record's units.
type Claimed struct {
	QueueMs      *float64 `json:"queue_ms,omitempty"`
	PromptMs     *float64 `json:"prompt_ms,omitempty"`
	DecodeMs     *float64 `json:"decode_ms,omitempty"`
	DecodeTokens *int     `json:"decode_tokens,omitempty"`
	DecodeTPS    *float64 `json:"decode_tps,omitempty"`
	PromptTokens *int     `json:"prompt_tokens,omitempty"` // prompt_n + cache_n
	TotalMs      *float64 `json:"total_ms,omitempty"`
}

// HasNote reports whether the record carries the note with this code.
func (r *Record) HasNote(code string) bool { return slices.Contains(r.Notes, code) }

// AddNote adds a note, once.
func (r *Record) AddNote(code string) {
	if !r.HasNote(code) {
		r.Notes = append(r.Notes, code)
	}
}

// ITL yields the inter-token latencies in milliseconds, each with the number of samples that it stands for.
// It yields nothing for a record that was stored without its arrivals.
func (r *Record) ITL() iter.Seq2[float64, int] {
	return func(yield func(float64, int) bool) {
		for i := 1; i < len(r.Arrivals); i++ {
			before, a := r.Arrivals[i-1], r.Arrivals[i]
			if a.Choice == before.Choice && a.Tokens > 0 && !yield((a.Ms-before.Ms)/float64(a.Tokens), a.Tokens) {
				return
			}
		}
	}
}

// Arrival is a time and the tokens that came then.
// Its JSON form is [ms, tokens], with the choice's index as a third element unless that is 0.
type Arrival struct {
	Ms     float64
	Tokens int
	Choice int
}

// MarshalJSON implements json.Marshaler.
func (a Arrival) MarshalJSON() ([]byte, error) {
	b := append(make([]byte, 0, 24), '[')
	b = strconv.AppendFloat(b, a.Ms, 'f', -1, 64)
	b = strconv.AppendInt(append(b, ','), int64(a.Tokens), 10)
	if a.Choice != 0 {
		b = strconv.AppendInt(append(b, ','), int64(a.Choice), 10)
	}
	return append(b, ']'), nil
}

// UnmarshalJSON implements json.Unmarshaler.
func (a *Arrival) UnmarshalJSON(data []byte) error {
	var v []float64
	if err := json.Unmarshal(data, &v); err != nil {
		return err
	}
	if len(v) < 2 {
		return errors.New("an arrival is [ms, tokens]")
	}
	*a = Arrival{Ms: v[0], Tokens: int(v[1])}
	if len(v) > 2 {
		a.Choice = int(v[2])
	}
	return nil
}
