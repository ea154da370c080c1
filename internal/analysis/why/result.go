package why

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/tokwire/tokwire/internal/analysis/model"
	"github.com/tokwire/tokwire/internal/engines"
	"github.com/tokwire/tokwire/sseparse"
)

// Part is one of the things that a request's time is spent on. It is also the cause of an incident.
type Part uint8

// The parts, in the order in which they are shown.
const (
	Queue         Part = iota // waiting for the engine to start on the prompt
	Loading                   // waiting for the model to be loaded
	Prefill                   // reading the prompt
	LostCache                 // reading again what could have been cached
	Decode                    // generating, at the pace of a request that is alone
	Sharing                   // the slower pace of the batch
	OthersPrefill             // stalled while the engine read other prompts
	Preempted                 // taken out of the batch, and computed again
	Pause                     // the whole engine, or the network, was silent
	Unexplained               // the evidence supports none of the others
	Pending                   // a request that is still open may yet explain it
	partCount
)

var partNames = [partCount]string{
	"queue", "loading", "prefill", "lost_cache", "decode", "sharing", "others_prefill", "preempted", "pause", "unexplained", "pending",
}

func (p Part) String() string { return partNames[p] }

// MarshalText implements encoding.TextMarshaler.
func (p Part) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// Parts holds the milliseconds of each Part. Its JSON form is an object with every part's name.
type Parts [partCount]float64

// Total adds the parts up.
func (p Parts) Total() (ms float64) {
	for _, part := range p {
		ms += part
	}
	return ms
}

// MarshalJSON implements json.Marshaler.
func (p Parts) MarshalJSON() ([]byte, error) {
	byName := make(map[Part]float64, partCount)
	for part, ms := range p {
		byName[Part(part)] = ms
	}
	return json.Marshal(byName)
}

// Period is a stretch of time. A zero end is open.
type Period struct{ Since, Until time.Time }

// Result says where the time of a period went. Its JSON form is a public format: members may be added, never changed.
type Result struct {
	Requests  int        `json:"requests"` // those that began in the period and have a duration
	PartsMs   Parts      `json:"parts_ms"`
	Problems  []Problem  `json:"problems"`  // the costliest first; never nil
	Incidents []Incident `json:"incidents"` // the same
	Groups    []Group    `json:"groups,omitempty"`
	Unseen    Unseen     `json:"-"`
}

// Unseen is what the records could not show.
type Unseen struct {
	Unsplit, Stepless int      // requests with no first token that could be placed, and streams with no steps listed
	Several, Bypassed []string // upstreams that seem to be several engines, and that seem to have other traffic
	LeastExplained    Share
	Room, LeftOut     int // of the records near the period
}

// Engine is where an incident happened.
type Engine struct {
	Upstream, Model string
	Replica         string // empty if the upstream names it
	File            string // only if another engine has the same upstream and model
	Several         bool   // it seems to be several engines behind one address
	API             sseparse.API
	Profile         *engines.Profile
}

// Name tells the engine from the others of a fleet.
func (e *Engine) Name() string { return cmp.Or(e.Replica, e.Upstream) }

// Incident is a time in which requests lost time to one cause.
type Incident struct {
	Start    time.Time   `json:"start"`
	End      time.Time   `json:"end"`
	Upstream string      `json:"upstream"`
	Replica  string      `json:"replica,omitempty"` // the backend, or the instance and its upstream on loopback
	Cause    Part        `json:"cause"`
	Limit    model.Limit `json:"limit,omitempty"`   // of a queue
	Requests int         `json:"requests"`          // those that lost time
	LostMs   float64     `json:"lost_ms"`           // summed over them
	Culprits []string    `json:"culprits"`          // ids, the costliest first; never nil
	Victims  []string    `json:"victims,omitempty"` // the ids of the few requests that lost most
	Ongoing  bool        `json:"ongoing,omitempty"` // it had not ended when the records did
	Evidence Evidence    `json:"-"`
}

// Evidence holds what is known of an incident beyond its cost. Each cause has only some of it.
type Evidence struct {
	Engine  *Engine
	Advice  engines.Problem
	WorstMs float64 // that one request lost
	GivenUp int     // of the requests, before their first token

	Culprits  int
	Costliest Share
	Blamed    []Blame

	Running, Open int // the most at once
	// PaceMs is the time of a token or of a prompt, and UsualMs that of a lone request, or on its Peers.
	PaceMs, UsualMs float64
	Peers           int

	Miss                     string // a record's cache_miss
	Changed                  string // the part of the prompts that changed most often, and in how many
	ChangedIn                int
	HitRate, PossibleHitRate float64
}

// Problem is the incidents of one cause, limit and engine.
type Problem struct {
	Start     time.Time   `json:"start"`
	End       time.Time   `json:"end"`
	Upstream  string      `json:"upstream"`
	Replica   string      `json:"replica,omitempty"` // the backend, or the instance and its upstream on loopback
	Cause     Part        `json:"cause"`
	Limit     model.Limit `json:"limit,omitempty"`
	Incidents int         `json:"incidents"`
	Requests  int         `json:"requests"`
	LostMs    float64     `json:"lost_ms"`
	Blamed    []Blame     `json:"blamed,omitempty"`
	Worst     Incident    `json:"-"` // whose advice is the problem's
}

// Blame is a label or a tag that the culprits had.
type Blame struct {
	Name  string  `json:"name"`
	Value string  `json:"value"`
	Share float64 `json:"share"` // of the delay that has a culprit
}

// Share is a request, and its part in a delay.
type Share struct {
	ID       string
	Who      []string // its labels and tags, as name=value
	Ms       float64
	Cause    Part
	Uncached int     // its prompt's tokens that had to be read, if that is known
	Guessed  bool    // that number is an estimate
	WorkMs   float64 // the time that they took
	Missed   bool    // most of them could have been cached
	GivenUp  bool    // before its first token
	Reread   bool    // it was preempted, and so read again
}

// Cost is where the time of some requests went, and what they cost the engine and the others.
type Cost struct {
	PartsMs  Parts   `json:"parts_ms"`            // they add up to the duration
	EngineMs float64 `json:"engine_ms,omitempty"` // their share of the steps; absent if those do not show
	CausedMs Parts   `json:"caused_ms,omitzero"`  // what others lost to them
}

func (c *Cost) add(more Cost) {
	c.EngineMs = roundMs(c.EngineMs + more.EngineMs)
	for part := range partCount {
		c.PartsMs[part] = roundMs(c.PartsMs[part] + more.PartsMs[part])
		c.CausedMs[part] = roundMs(c.CausedMs[part] + more.CausedMs[part])
	}
}

// Group is the requests that share a value.
type Group struct {
	Value    string `json:"value"`
	Requests int    `json:"requests"`
	Cost
}

// Request says where the time of one request went.
type Request struct {
	ID       string    `json:"id"`
	Start    time.Time `json:"start"` // the record's time
	Upstream string    `json:"upstream"`
	Replica  string    `json:"replica,omitempty"` // the backend, or the instance and its upstream on loopback
	Cost
	Limit    model.Limit `json:"limit,omitempty"`   // of its queue
	Culprits []string    `json:"culprits"`          // ids, the costliest first; never nil
	Victims  []string    `json:"victims,omitempty"` // the ids of the few that it held up most

	// Settled is false while a request that was open beside it may still change its parts.
	Settled bool        `json:"-"`
	HeldBy  []Share     `json:"-"` // the culprits
	HeldUp  int         `json:"-"` // how many name it as a culprit
	Sight   model.Sight `json:"-"`
	Batch   float64     `json:"-"` // the mean in which it decoded
	Missed  int         `json:"-"` // tokens that could have been cached
	LateMs  float64     `json:"-"` // by which tokwire itself read it late, if that is notable
}
