//go:build unix

package deploy

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tokwire/tokwire/internal/test/enginetest"
	"github.com/tokwire/tokwire/internal/test/servetest"
)

var full = flag.Bool("full", false, "also hold the counters of causes against why and vLLM's scheduler, which takes minutes")

// mixedLoad sends chats and batch jobs at random times, with sizes that have a heavy tail. Some are not streamed.
func mixedLoad(t *testing.T, base string, length time.Duration) (requests int) {
	random := rand.New(rand.NewPCG(25, 1))
	size := func(median float64, most int) int { return min(int(median*math.Exp(0.8*random.NormFloat64()))+5, most) }
	var open sync.WaitGroup
	for start := time.Now(); time.Since(start) < length; requests++ {
		team, prompt, answer, stream := "chat", size(150, 3000), size(80, 400), random.Float64() > 0.1
		if random.Float64() < 0.15 {
			team, prompt, stream = "batch", size(1500, 8000), false
		}
		letters := make([]byte, prompt) // This engine spends a token on each.
		for i := range letters {
			letters[i] = 'a' + byte(random.IntN(26))
		}
		body := fmt.Sprintf(`{"model":%q,"stream":%v,"max_tokens":%d,"messages":[{"role":"user","content":%q}]}`, enginetest.Model, stream, answer, letters)
		open.Go(func() {
			req, _ := http.NewRequest(http.MethodPost, base+"/v1/chat/completions", strings.NewReader(body))
			req.Header = http.Header{"Content-Type": {"application/json"}, "X-Team": {team}}
			req.Close = true
			if status, text, err := servetest.Do(http.DefaultClient, req); status != http.StatusOK {
				t.Errorf("status %d, %v: %.200s", status, err, text)
			}
		})
		time.Sleep(time.Duration(random.ExpFloat64() * float64(400*time.Millisecond)))
	}
	open.Wait()
	return requests
}

// causes holds the counters, which were made while the traffic ran, against the analysis of all of it afterwards.
func (d deployment) causes(t *testing.T) {
	if !*full {
		t.Skip("needs -full")
	}
	enginetest.Tool(t, "prometheus")
	enginetest.Alone(t)
	engine := enginetest.ScheduledVLLM(t, "--max-num-seqs", "4")
	servetest.ThreeTries(t, func() (mistimed []string) {
		t.Run("try", func(t *testing.T) { mistimed = d.compareCauses(t, engine) })
		return mistimed
	})
}

func (d deployment) compareCauses(t *testing.T, engine *enginetest.Engine) (mistimed []string) {
	s := servetest.Serve(t, servetest.Command(d.binary, engine.Addr, "--label", "team=X-Team"))
	p := startPrometheus(t, []string{s.Web}, []string{engine.Addr})
	earlier := len(read(t, engine.Truth))
	requests := mixedLoad(t, "http://"+s.Listen[0], 90*time.Second)

	var why gjson.Result
	servetest.Eventually(t, "every record", func() bool {
		why = gjson.Parse(output(t, exec.Command(d.binary, "why", s.History, "--by", "team", "--format", "json")))
		return why.Get("requests").Int() == int64(requests)
	})
	sum := func(values gjson.Result) (seconds float64) {
		values.ForEach(func(_, ms gjson.Result) bool {
			seconds += ms.Num / 1000
			return true
		})
		return seconds
	}
	all := sum(why.Get("parts_ms"))
	p.await(t, fmt.Sprintf("abs(sum(tokwire_request_part_seconds_total) - %f) < 0.01", all))

	// A remainder that is next to nothing moves with every other part, so a thousandth of all time is always allowed.
	compare := func(query string, want float64) {
		got := p.value(t, query+" or vector(0)")
		t.Logf("%s: %.3f against %.3f", query, got, want)
		if math.Abs(got-want) > max(0.03*want, all/1000) {
			mistimed = append(mistimed, fmt.Sprintf("%s is %.3f, and why has %.3f", query, got, want))
		}
	}
	for part, ms := range why.Get("parts_ms").Map() {
		compare(fmt.Sprintf("sum(tokwire_request_part_seconds_total{part=%q})", part), ms.Num/1000)
	}
	for _, group := range why.Get("groups").Array() {
		team := group.Get("value").Str
		compare(fmt.Sprintf("sum(tokwire_engine_seconds_total{team=%q})", team), group.Get("engine_ms").Num/1000)
		compare(fmt.Sprintf("sum(tokwire_caused_delay_seconds_total{team=%q})", team), sum(group.Get("caused_ms")))
	}
	if why.Get("groups.#(engine_ms>0)#|#").Int() != 2 {
		t.Errorf("want the engine time of two teams: %s", why.Get("groups"))
	}

	trueQueue := sum(gjson.Get(read(t, engine.Truth)[earlier:], "..#.queue_ms")) / float64(requests)
	queue := p.value(t, "sum(tokwire_request_queue_time_seconds_sum) / sum(tokwire_request_queue_time_seconds_count)")
	return append(mistimed, near(t, "the mean queue time", queue, trueQueue, 1.1)...)
}
