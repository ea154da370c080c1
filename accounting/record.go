package accounting

import (
	"iter"
	"slices"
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

// The values of Record.Transport, which is empty for HTTP/1.
const (
	HTTP2     = "http2"
	WebSocket = "websocket"
)

// The values of Record.Attribution.
const (
	Exact     = "exact"
	Estimated = "estimated"
)

// The causes of a cache miss.
const (
	MissChanged      = "changed"       // the prompt no longer began as in the turn before, or a setting differed
	MissMoved        = "moved"         // the turn before went to another upstream, or to another cache behind this one
	MissNotRequested = "not_requested" // the API caches only on request, and the client did not ask
	MissExpired      = "expired"       // the client was idle for longer than a prefix is kept
	MissCut          = "cut"           // the history grew and the prompt did not: the engine cut it to fit its context
	MissNotReused    = "not_reused"    // none of those: the prefix was evicted, never kept, or on another engine behind the address
)

// The verdicts of the audit.
const (
	Agrees    = "agrees"
	Disagrees = "disagrees"
	Unchecked = "unchecked"
)

// Record is all that is known about one request. It never holds prompts, output or credentials.
//
// Times are milliseconds from the moment the request started being written to the engine.
//
// What is not known is left out, in the way that suits each type. A count or a time for which 0 is a true value is a
// pointer, and is nil. A string is empty. Time, Status and InFlight are zero.
//
// [NewRecord] starts a record and [Meter.Finish] writes all that the events show. The rest is for the caller to
// set, where it knows: above all API, Status and DurationMs.
type Record struct {
	V            int       `json:"v"`                       // the format's version, 1
	Time         time.Time `json:"time"`                    // when the client's first byte came, in UTC
	ID           string    `json:"id,omitempty"`            // the client's X-Request-Id, else the response's id, else a random one
	Upstream     string    `json:"upstream,omitempty"`      // the NAME of --upstream, else its address; in forward mode, the host
	Instance     string    `json:"instance,omitempty"`      // the proxy's --instance, by default its host's name
	Loopback     bool      `json:"loopback,omitempty"`      // the upstream is on that instance's own machine
	Backend      string    `json:"backend,omitempty"`       // the engine that a router named in a response header, without credentials or query
	Engine       string    `json:"engine,omitempty"`        // the profile that was used, such as vllm
	API          string    `json:"api,omitempty"`           // that of the request's path, such as chat or messages
	Transport    string    `json:"transport,omitempty"`     // websocket or http2, if the client spoke that
	Model        string    `json:"model,omitempty"`         // the one that the response names, else the request's
	RequestModel string    `json:"request_model,omitempty"` // the name that the client asked for, which may be an alias
	Stream       bool      `json:"stream"`                  // whether the response was streamed
	Forced       string    `json:"forced,omitempty"`        // tokens, usage or off: what was added to the request

	Status       int    `json:"status,omitempty"`        // as sent to the client
	Outcome      string `json:"outcome,omitempty"`       // ok, http_error, stream_error, truncated, cancelled, unreachable or timeout
	FinishReason string `json:"finish_reason,omitempty"` // stop, length, tool_calls, content_filter or other, for every API
	Choices      int    `json:"choices,omitempty"`       // the number of answers in the response
	InFlight     int    `json:"in_flight,omitempty"`     // this upstream's open requests at the start, this one included

	PromptTokens    *int `json:"prompt_tokens,omitempty"`    // the server's count, cached tokens included
	CachedTokens    *int `json:"cached_tokens,omitempty"`    // nil if the server did not report them, which is not the same as 0
	OutputTokens    *int `json:"output_tokens,omitempty"`    // the server's count for all choices, reasoning included
	ReasoningTokens *int `json:"reasoning_tokens,omitempty"` // the part of the output that was reasoning

	ProxyMs        *float64 `json:"proxy_ms,omitempty"`         // from Time until the request started being written: the upload, connecting and refused attempts
	HeadersMs      *float64 `json:"headers_ms,omitempty"`       // until the response's headers
	TTFTMs         *float64 `json:"ttft_ms,omitempty"`          // the time to first token: until the event that brought it
	FirstContentMs *float64 `json:"first_content_ms,omitempty"` // until the first output that is not reasoning
	DecodeMs       *float64 `json:"decode_ms,omitempty"`        // from the first arrival to the last
	DurationMs     *float64 `json:"duration_ms,omitempty"`      // until the end of the response, or the failure
	ITLCount       int      `json:"itl_count,omitempty"`        // the samples of inter-token latency: the tokens after each choice's first arrival
	DecodeTPS      *float64 `json:"decode_tps,omitempty"`       // ITLCount over the samples' sum, in tokens a second
	MaxGapMs       *float64 `json:"max_gap_ms,omitempty"`       // the longest time between two arrivals
	FinalGapMs     *float64 `json:"final_gap_ms,omitempty"`     // from the last token to the finish, or else to the end
	Attribution    string   `json:"attribution,omitempty"`      // exact if the server's counts tie every token to an event, else estimated
	RelayLagMs     *float64 `json:"relay_lag_ms,omitempty"`     // the longest that received bytes waited for tokwire to read them

	UsualGapMs *float64 `json:"usual_gap_ms,omitempty"` // between arrivals, when nothing held the stream up
	StallMs    *float64 `json:"stall_ms,omitempty"`     // the time lost in all the first choice's stalls, listed or not
	Stalls     []Stall  `json:"stalls,omitempty"`       // the 8 costliest stalls, in order of time, each as [start_ms, end_ms, gaps, lost_ms]

	Steps         []Run   `json:"steps,omitempty"`           // the engine's steps after the first token, in up to 64 even runs, each as [end_ms, steps]
	StepsWithinMs float64 `json:"steps_within_ms,omitempty"` // how far a step may have ended from where Steps puts it

	Claimed          *Claimed `json:"claimed,omitempty"`            // the engine's own timings; they never replace our figures
	ExpectedDecodeMs *float64 `json:"expected_decode_ms,omitempty"` // what the claimed decode time should be, going by the wire
	UnaccountedMs    *float64 `json:"unaccounted_ms,omitempty"`     // TTFT less the claimed queue and prompt time
	Verdict          string   `json:"verdict,omitempty"`            // of the audit of Claimed: agrees, disagrees or unchecked
	Findings         []string `json:"findings,omitempty"`           // how it failed: decode_time, own_rate, prompt_time, total_time or token_count

	Conversation   string   `json:"conversation,omitempty"`    // a random id, shared by its turns
	Turn           int      `json:"turn,omitempty"`            // from 1; a retry or a branch has its parent's plus one
	IdleMs         *float64 `json:"idle_ms,omitempty"`         // from the end of the turn before until Time, spent in the client and its tools
	ReusableTokens *int     `json:"reusable_tokens,omitempty"` // the prompt tokens of the turn before, which could have been cached
	Changed        string   `json:"changed,omitempty"`         // the first part that differs: model, tools, system, settings or messages[N]
	CacheMiss      string   `json:"cache_miss,omitempty"`      // why too few were cached: changed, moved, not_requested, expired, cut or not_reused

	Fingerprints *Fingerprints `json:"fingerprints,omitempty"` // with --fleet-key-file

	Notes    []string          `json:"notes,omitempty"`       // why a figure is absent or less than exact; docs/figures.md lists them
	Labels   map[string]string `json:"labels,omitempty"`      // the values of --label, by name
	Tags     map[string]string `json:"tags,omitempty"`        // those of --tag, and of run and its sweep; unlike labels, they never reach metrics
	ServerID string            `json:"response_id,omitempty"` // the response's own id, where ID is the client's
	TraceID  string            `json:"trace_id,omitempty"`    // from the client's traceparent, or of the trace that tokwire started

	SetupShare float64 `json:"setup_share,omitempty"` // the share of the prompt's bytes in tools and a system prompt that a recent request had too

	Arrivals []Arrival `json:"arrivals,omitempty"` // with --arrivals: [ms, tokens] and any choice but 0, by choice and then by time

	// For observers only: these are not stored.
	RequestChoices int      `json:"-"` // the request's n, or 0 if it has none
	RequestBytes   int      `json:"-"` // the size of its body, or 0 if that was not held whole
	FinishReasons  []string `json:"-"` // of each choice that has one, by index; nil unless there are several choices
	Unfinished     []int    `json:"-"` // the places among all choices, by index, of those that have no finish reason
	FirstOutputMs  *float64 `json:"-"` // the first event with output, which a hidden token may precede
	ResponseID     string   `json:"-"`
	Address        string   `json:"-"` // the upstream's host:port, or its socket's path
	TraceParent    string   `json:"-"` // the client's header of that name
	TraceState     string   `json:"-"`
}

// NewRecord returns the record of a request that began at start.
func NewRecord(start time.Time) *Record {
	return &Record{V: Version, Time: start.UTC().Truncate(time.Microsecond)}
}

// Fingerprints join a conversation across proxies that share a key. Each is an HMAC that covers the session too, and
// can only be compared with another. Without the key, none can confirm a guess.
type Fingerprints struct {
	Exact       string `json:"exact,omitempty"`        // of the tools, the system prompt and the messages
	Words       string `json:"words,omitempty"`        // of the messages' words, without their reasoning, ids and markup
	ParentExact string `json:"parent_exact,omitempty"` // what the turn before had as Exact, going by this request's history
	ParentWords string `json:"parent_words,omitempty"` // the same for Words
}

// Claimed holds the engine's own timings, converted to the record's units.
// It is the stored form of an event's sseparse.Claim.
type Claimed struct {
	QueueMs      *float64 `json:"queue_ms,omitempty"`      // its wait before the prompt
	PromptMs     *float64 `json:"prompt_ms,omitempty"`     // its time for the prompt
	DecodeMs     *float64 `json:"decode_ms,omitempty"`     // its time for the output
	DecodeTokens *int     `json:"decode_tokens,omitempty"` // the output count in its timings
	DecodeTPS    *float64 `json:"decode_tps,omitempty"`    // its decode rate
	PromptTokens *int     `json:"prompt_tokens,omitempty"` // the prompt count in its timings, as prompt_n + cache_n
	TotalMs      *float64 `json:"total_ms,omitempty"`      // its time for the whole request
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
			if a.Choice != before.Choice || a.Tokens <= 0 {
				continue
			}
			if !yield((a.Ms-before.Ms)/float64(a.Tokens), a.Tokens) {
				return
			}
		}
	}
}

// Gaps yields the times between the arrivals of each choice, in milliseconds. They are the pauses that a reader sees,
// however many tokens each brought. It yields nothing for a record that was stored without its arrivals.
func (r *Record) Gaps() iter.Seq[float64] {
	return func(yield func(float64) bool) {
		for i := 1; i < len(r.Arrivals); i++ {
			before, a := r.Arrivals[i-1], r.Arrivals[i]
			if a.Choice != before.Choice {
				continue
			}
			if !yield(a.Ms - before.Ms) {
				return
			}
		}
	}
}
