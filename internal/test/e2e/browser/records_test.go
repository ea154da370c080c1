package browser_test

import (
	"fmt"
	"slices"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/note"
)

const markup = `</script><script>alert(1)</script><img src=x onerror=alert(2)>{{views}}`

// origin is 2027-01-15 08:00:00 UTC.
const originMs = 1_800_000_000_000

// request makes a record from pairs of ms and tokens.
func request(startMs int, arrivals ...float64) *accounting.Record {
	r := &accounting.Record{
		V: 1, Time: time.UnixMilli(originMs + int64(startMs)).UTC(), ID: fmt.Sprint("r", startMs), Model: "m", Stream: true,
		Status: 200, Outcome: accounting.OK, FinishReason: "stop", InFlight: 1, PromptTokens: new(100), OutputTokens: new(0), Attribution: accounting.Exact,
	}
	for pair := range slices.Chunk(arrivals, 2) {
		r.Arrivals = append(r.Arrivals, accounting.Arrival{Ms: pair[0], Tokens: int(pair[1])})
		*r.OutputTokens += int(pair[1])
	}
	first, last := arrivals[0], arrivals[len(arrivals)-2]
	r.TTFTMs = new(first)
	r.FirstContentMs = new(first)
	r.DurationMs = new(last)
	r.ITLCount = *r.OutputTokens - int(arrivals[1])
	if r.ITLCount > 0 {
		r.DecodeMs = new(last - first)
		r.DecodeTPS = new(float64(r.ITLCount) * 1000 / (last - first))
		r.MaxGapMs = new(20.0)
	}
	return r
}

// traffic is 30 requests. The last stalls, has a false claim and a model that looks like markup.
func traffic() []*accounting.Record {
	var records []*accounting.Record
	for i := range 29 {
		records = append(records, request(100*i, 50, 1, 70, 1, 90, 1, 110, 1))
	}
	odd := request(3000, 50, 1, 210, 8, 230, 1, 250, 1, 270, 3, 970, 1, 990, 1)
	odd.Stalls = []accounting.Stall{{StartMs: 270, EndMs: 970, Gaps: 1, LostMs: 680}}
	odd.Model = markup
	odd.ID = markup
	odd.Notes = []string{note.LateRead}
	odd.Verdict = accounting.Disagrees
	odd.Findings = []string{note.DecodeTime}
	odd.ExpectedDecodeMs = new(940.0)
	odd.Claimed = &accounting.Claimed{DecodeMs: new(20.0), DecodeTokens: new(16)}
	return append(records, odd)
}

// paced makes a request of ten tokens.
func paced(startMs int, ttftMs, gapMs float64) *accounting.Record {
	var arrivals []float64
	for i := range 10 {
		arrivals = append(arrivals, ttftMs+float64(i)*gapMs, 1)
	}
	return request(startMs, arrivals...)
}

func failed(startMs int, outcome string, status int) *accounting.Record {
	r := request(startMs, 5, 1)
	return &accounting.Record{V: 1, Time: r.Time, ID: r.ID, Model: r.Model, Outcome: outcome, Status: status, DurationMs: r.DurationMs}
}

func disagree(r *accounting.Record) {
	r.Verdict = accounting.Disagrees
	r.Findings = []string{note.DecodeTime}
	r.ExpectedDecodeMs = r.DecodeMs
	r.Claimed = &accounting.Claimed{DecodeMs: new(1.0), DecodeTokens: r.OutputTokens}
}

// fleet is 40 requests, one a second, to two upstreams of one model. "fast" makes 100 tok/s, and "slow" makes 40 and has
// false timings. Every fourth request is the search team's.
func fleet() []*accounting.Record {
	var records []*accounting.Record
	for i := range 40 {
		r := paced(1000*i, float64(100+i), 10)
		r.Upstream = "fast"
		r.Engine = "vllm"
		if i%2 == 1 {
			r = paced(1000*i, float64(100+i), 25)
			r.Upstream = "slow"
			r.Engine = "strata"
			disagree(r)
		}
		r.API = "chat"
		r.CachedTokens = new(2 * i)
		r.Labels = map[string]string{"team": "ads"}
		if i%4 == 0 {
			r.Labels["team"] = "search"
		}
		r.Tags = map[string]string{"user": fmt.Sprint("u", i%3)}
		records = append(records, r)
	}
	return records
}

// conversation is four turns, 2 s apart. The third misses the cache.
func conversation(startMs int) []*accounting.Record {
	var turns []*accounting.Record
	for i := range 4 {
		r := paced(startMs+2000*i, 100, 100)
		r.ID = fmt.Sprint("turn", i+1)
		r.Conversation = "c0ffee"
		r.Turn = i + 1
		r.PromptTokens = new(500 * (i + 1))
		r.CachedTokens = new(500 * i)
		if i > 0 {
			r.IdleMs = new(1000.0)
			r.ReusableTokens = new(500 * i)
		}
		turns = append(turns, r)
	}
	turns[2].CachedTokens = new(16)
	turns[2].CacheMiss = accounting.MissChanged
	turns[2].Changed = "system"
	return turns
}
