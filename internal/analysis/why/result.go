package why

import (
	"encoding/json"
	"time"
)

// Part is one of the things that a request's time is spent on. It is also the cause of an incident.
type Part uint8

// The parts, in the order in which they are shown.
const (
	Queue         Part = iota // waiting for the engine to start on the prompt
	Prefill                   // reading the prompt
	LostCache                 // reading again what could have been cached
	Decode                    // generating, at the pace of a request that is alone
	Sharing                   // the slower pace of the batch
	OthersPrefill             // stalled while the engine read other prompts
	Preempted                 // taken out of the batch, and computed again
	Pause                     // the whole engine, or the network, was silent
	Unexplained               // the evidence supports none of the others
	partCount
)

var partNames = [partCount]string{
	"queue", "prefill", "lost_cache", "decode", "sharing", "others_prefill", "preempted", "pause", "unexplained",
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
	Incidents []Incident `json:"incidents"`        // the costliest first; never nil
	Limits    []string   `json:"limits,omitempty"` // sentences on what these records could not show
}

// Incident is a time in which requests lost time to one cause.
type Incident struct {
	Start    time.Time `json:"start"`
	End      time.Time `json:"end"`
	Upstream string    `json:"upstream"`
	Cause    Part      `json:"cause"`
	Requests int       `json:"requests"` // those that lost time
	LostMs   float64   `json:"lost_ms"`  // summed over them
	Culprits []string  `json:"culprits"` // ids, the costliest first; never nil
	Text     string    `json:"text"`     // a sentence or two with the evidence, without the time, the upstream or the cause
	Remedy   string    `json:"remedy,omitempty"`
	Victims  []string  `json:"victims,omitempty"` // the ids of the few requests that lost most
	Ongoing  bool      `json:"ongoing,omitempty"` // it had not ended when the records did
}

// Request says where the time of one request went.
type Request struct {
	ID       string    `json:"id"`
	Start    time.Time `json:"start"` // the record's time
	Upstream string    `json:"upstream"`
	PartsMs  Parts     `json:"parts_ms"` // they add up to its duration
	Culprits []string  `json:"culprits"` // ids, the costliest first; never nil
	Text     string    `json:"text"`
}
