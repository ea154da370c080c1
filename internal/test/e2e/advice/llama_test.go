//go:build unix

package advice

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/tokwire/tokwire/internal/engines"
	"github.com/tokwire/tokwire/internal/test/enginetest"
	"github.com/tokwire/tokwire/internal/test/servetest"
)

func llamaRemedies(t *testing.T) {
	// The number of slots is automatic, so the four of them share the context.
	usual := settings{"--ctx-size": "4096"}
	// The trials of --parallel end with a prompt that fits the whole context, and not a slot's share of it.
	trials := []trial{{
		// Eight of these requests would overflow the context that four fit in.
		name: "few slots", setup: setup{settings: settings{"--ctx-size": "512"}, traffic: inOrder(burst(8, 5, 75), alone(1, 300, 2))},
		cause: "queue", ifBlurred: engines.LlamaCPP.Remedy(engines.FewSlots), figure: firstToken,
		cures: []cure{
			{
				"raise --parallel and --ctx-size by the same factor, and set --kv-unified",
				setup{settings: settings{"--parallel": "8", "--ctx-size": "1024", "--kv-unified": ""}},
			},
			addReplica("add a replica"),
		},
	}, {
		name: "short prompts behind a long one", setup: setup{settings: usual, traffic: behind(1800, 5)},
		cause: "queue", ifBlurred: engines.LlamaCPP.Remedy(engines.BehindPrompt), figure: firstToken,
		cures: []cure{sendApart("Send")},
	}, {
		name: "streams beside a long prompt", setup: setup{settings: usual, traffic: amidStreams(100, true, alone(1, 2000, 2))},
		cause: "others_prefill", ifBlurred: engines.LlamaCPP.Remedy(engines.LongPrompts), figure: longestGap,
		cures: []cure{
			{"Lower --batch-size to that of --ubatch-size, which is 512", setup{settings: settings{"--batch-size": "512"}}},
			sendApart("send"),
		},
	}, {
		name: "a large batch", setup: setup{settings: settings{"--ctx-size": "1024"}, traffic: inOrder(timingSteps(burst(4, 5, 180)), alone(1, 600, 2))},
		cause: "sharing", ifBlurred: engines.LlamaCPP.Remedy(engines.LargeBatch), figure: figure{name: "µs of CPU a step", isTime: true},
		cures: []cure{
			addReplica("Add a replica"),
			{"lower --parallel, and set --kv-unified", setup{settings: settings{"--parallel": "2", "--kv-unified": ""}}},
		},
	}, {
		name: "eviction", setup: setup{settings: settings{"--cache-ram": "1"}, traffic: chats{users: 3, turns: 3, system: 1000, message: 10}.play},
		cause: "lost_cache", figure: tokensRead,
		cures: []cure{{"Try raising --cache-ram", setup{settings: settings{"--cache-ram": "64"}}}},
	}}
	newFleet(t, withFlags(enginetest.Llama)).try(t, append(trials, clientTrials(usual, 500)...))
}

// timingSteps measures llama-server's pace in CPU time. By the clock, other work on the machine changes it more than a cure does.
func timingSteps(traffic func(*client)) func(*client) {
	return func(c *client) {
		nsBefore, stepsBefore := llamaWork(c.t, c.engines[0])
		inOrder(traffic)(c)
		ns, steps := llamaWork(c.t, c.engines[0])
		c.ownFigure = (ns - nsBefore) / 1000 / (steps - stepsBefore)
	}
}

// llamaWork returns the CPU time of the thread that runs the model, and the steps that it has made.
func llamaWork(t *testing.T, engine *enginetest.Engine) (ns, steps float64) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/schedstat", engine.PID))
	if err != nil {
		t.Skip("this system does not give a thread's CPU time:", err)
	}
	ns, err = strconv.ParseFloat(strings.Fields(string(stat))[0], 64)
	servetest.Check(t, err)

	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, engine.URL+"/metrics", nil)
	servetest.Check(t, err)
	req.Close = true
	_, metrics, err := servetest.Do(http.DefaultClient, req)
	servetest.Check(t, err)
	steps, err = strconv.ParseFloat(regexp.MustCompile(`\nllamacpp:n_decode_total (\S+)`).FindStringSubmatch(metrics)[1], 64)
	servetest.Check(t, err)
	return ns, steps
}
