//go:build unix

package advice

import (
	"testing"

	"github.com/tokwire/tokwire/internal/test/enginetest"
)

const (
	maxSeqs   = "--max-num-seqs"
	gpuMemory = "--gpu-memory-utilization"
)

func vllmRemedies(t *testing.T) {
	// A start is slow, so the trials share these few settings. The small cache holds about 5,800 tokens.
	usual := settings{maxSeqs: "64", gpuMemory: "0.9", "--max-num-batched-tokens": "2048"}
	smallCache := setup{settings: usual}.with(setup{settings: settings{gpuMemory: "0.04"}}).settings
	fewSeqs := settings{maxSeqs: "8"}
	smallBatch := setup{settings: smallCache}.with(setup{settings: fewSeqs}).settings
	moreMemory := setup{settings: settings{gpuMemory: "0.9"}}

	capPrompts := cure{
		"Set --long-prefill-token-threshold to a quarter of --max-num-batched-tokens",
		setup{settings: settings{"--long-prefill-token-threshold": "512"}},
	}
	// Where the limit does not show, the remedy has a case for each. The first is the cure for few slots.
	const (
		ifSlots  = "If about --max-num-seqs decoded at once, raise that"
		ifBlocks = "If fewer did, raise --gpu-memory-utilization"
	)
	trials := []trial{{
		name: "few slots", setup: setup{settings: smallBatch, traffic: burst(16, 20, 90)},
		cause: "queue", figure: firstToken,
		cures: []cure{{"Raise --max-num-seqs", setup{settings: settings{maxSeqs: "64"}}}, addReplica("add a replica")},
	}, {
		// It has been seen to run more requests than now fit.
		name: "little memory", setup: setup{settings: smallCache, traffic: burst(8, 1200, 120)}, past: usually(12, 12),
		cause: "queue", figure: firstToken,
		cures: []cure{{"Raise --gpu-memory-utilization", moreMemory}, addReplica("add a replica")},
	}, {
		name: "no blocks for a newcomer", setup: setup{settings: smallCache, traffic: burst(8, 1200, 120)},
		cause: "queue", figure: firstToken, otherCase: ifSlots,
		cures: []cure{{ifBlocks, moreMemory}, addReplica("add a replica")},
	}, {
		name: "short prompts behind a long one", setup: setup{settings: usual, traffic: amidStreams(30, false, behind(20_000, 20))},
		cause: "queue", figure: firstToken,
		cures: []cure{capPrompts, sendApart("send")},
	}, {
		name: "long prompts behind a long one", setup: setup{settings: usual, traffic: amidStreams(80, false, behind(12_000, 4000))},
		cause: "queue", figure: firstToken,
		cures: []cure{addReplica("Add a replica")},
	}, {
		name: "streams beside a long prompt", setup: setup{settings: usual, traffic: amidStreams(70, true, alone(1, 15_000, 4))},
		cause: "others_prefill", figure: longestGap,
		cures: []cure{capPrompts, sendApart("send")},
	}, {
		name: "preemption", setup: setup{settings: smallCache, traffic: amidStreams(40, false, burst(11, 420, 200))},
		cause: "preempted", figure: preempted,
		cures: []cure{{"Raise --gpu-memory-utilization", moreMemory}, {"lower --max-num-seqs", setup{settings: fewSeqs}}},
	}, {
		name: "a large batch", setup: setup{settings: smallCache, traffic: burst(44, 5, 70)}, past: usually(48, 4),
		cause: "sharing", figure: decoding,
		cures: []cure{addReplica("Add a replica"), {"lower --max-num-seqs", setup{settings: fewSeqs}}},
	}, {
		name: "eviction", setup: setup{settings: smallCache, traffic: chats{users: 4, turns: 4, system: 2400, message: 20}.play},
		cause: "lost_cache", figure: tokensRead,
		cures: []cure{{"Try raising --gpu-memory-utilization", moreMemory}, addReplica("add a replica and keep each conversation on one")},
	}}
	newFleet(t, withFlags(enginetest.ScheduledVLLM)).try(t, append(trials, clientTrials(usual, 4000)...))
}
