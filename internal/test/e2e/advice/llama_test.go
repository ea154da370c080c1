//go:build unix

package advice

import (
	"testing"

	"github.com/tokwire/tokwire/internal/engines"
	"github.com/tokwire/tokwire/internal/test/enginetest"
)

func llamaRemedies(t *testing.T) {
	// The number of slots is automatic, so the four of them share the context.
	usual := settings{"--ctx-size": "4096"}
	// The trials of --parallel end with a prompt that fits the whole context, and not a slot's share of it.
	trials := []trial{{
		// Eight of these requests would overflow the context that four fit in.
		name: "few slots", setup: setup{settings: settings{"--ctx-size": "512"}, traffic: inOrder(burst(8, 5, 75), alone(1, 300, 2))},
		cause: "queue", ifBlurred: engines.LlamaCPP.Remedy(engines.NoRoom), figure: firstToken,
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
		name: "a large batch", setup: setup{settings: settings{"--ctx-size": "1024"}, traffic: inOrder(burst(4, 5, 180), alone(1, 600, 2))},
		cause: "sharing", ifBlurred: engines.LlamaCPP.Remedy(engines.LargeBatch), figure: decoding,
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
