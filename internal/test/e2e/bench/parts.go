//go:build linux

package main

import (
	"context"
	"time"
)

// measure puts a load on a contender.
type measure func(context.Context, *subject) (figures, error)

// trial is one load, which each of its contenders gets once a round, in a new process.
type trial struct {
	name   string
	method method
	others []string      // contenders that take part only on request
	window time.Duration // how long the load is measured
	run    measure
	setup  setup
	goals  []goal
}

// method is how a contender is set against the yardstick.
type method int

const (
	alone method = iota
	inTurn
	together
)

// goal is a limit for the median of one of tokwire's figures.
type goal struct {
	figure  string
	limit   float64
	atLeast bool
}

// part is a set of trials that can be asked for by name.
type part struct {
	name   string
	rounds int
	trials []trial
}

func parts() []part {
	return []part{
		{"cpu", 5, cpuTrials()},
		{"transports", 3, transportTrials()},
		{"requests", 5, requestTrials()},
		{"delay", 3, delayTrials()},
		{"disturbed", 3, disturbedTrials()},
		{"error", 3, errorTrials()},
		{"memory", 3, memoryTrials()},
	}
}

func relays() []string { return []string{nginx, haproxy, caddy, stdlib, inProcess} }

func cpuTrial(name string, inStep bool, with setup) trial {
	// Four seconds at 50 tok/s make an answer of a realistic length.
	return trial{name: name, method: together, window: 4 * time.Second, run: tokenCost(streams{count: 150, rate: 50, inStep: inStep}), setup: with}
}

func cpuTrials() []trial {
	trials := []trial{cpuTrial("150 staggered streams", false, setup{}), cpuTrial("150 streams in step", true, setup{})}
	for i := range trials {
		trials[i].others = relays()
		trials[i].goals = []goal{{figure: relative(cpuPerToken), limit: 1.1}}
	}
	return trials
}

func transportTrials() []trial {
	return []trial{
		cpuTrial("HTTP/2", false, setup{transport: overHTTP2}),
		cpuTrial("WebSocket", false, setup{transport: overSocket}),
		cpuTrial("WebSocket with deflate", false, setup{transport: overDeflate}),
		cpuTrial("TLS to the engine", false, setup{secureEngine: true}),
		cpuTrial("Forward mode, against TLS on both sides", false, setup{secureEngine: true, forward: true}),
	}
}

func requestTrials() []trial {
	short := func(name string, streamed bool) trial {
		return trial{
			name: name, method: together, others: relays(), window: 3 * time.Second, run: shortRequests(streamed),
			setup: setup{accessLog: true}, goals: []goal{{figure: relative(perCPUSecond), limit: 0.5, atLeast: true}},
		}
	}
	return []trial{
		short("Short requests, whole", false),
		short("Short requests, streamed", true),
		{name: "4 MB prompts", method: together, others: relays(), window: 2 * time.Second, run: largePrompts},
	}
}

func delayTrials() []trial {
	over := func(name string, t transport, others ...string) trial {
		return trial{name: name, method: inTurn, others: others, window: 3 * time.Second, run: delay, setup: setup{transport: t}}
	}
	return []trial{
		over("Delay on HTTP/1", overHTTP1, append(relays(), direct)...),
		over("Delay on HTTP/2", overHTTP2),
		over("Delay on a WebSocket", overSocket),
	}
}

// dayRecords is how many records a day of history has.
const dayRecords = 100_000

func disturbedTrials() []trial {
	beside := func(name string, d disturbance, past int) trial {
		return trial{
			name: name, window: 3 * time.Second, run: disturbed(d), setup: setup{past: past},
			goals: []goal{{figure: disturbedP99, limit: 3}},
		}
	}
	return []trial{
		beside("Beside polls of the page", pollPage, dayRecords/10),
		beside("Beside reading a day of history", readDay, dayRecords),
		beside("Beside scrapes", scrape, 0),
		beside("Beside 4 MB prompts", sendLargePrompt, 0),
		beside("Beside 16 MiB events", fetchHugeEvent, 0),
	}
}

func errorTrials() []trial {
	const busy = 4 // spinning processes
	clock := func(name string, with setup, goals ...goal) trial {
		with.args = append(with.args, "--arrivals")
		return trial{name: name, window: 3 * time.Second, run: timingError(20, 50), setup: with, goals: goals}
	}
	fallback := []string{"--fallback-clock"}
	return []trial{
		clock("Idle core", setup{}, goal{figure: arrivalError, limit: 170}),
		clock("Busy core", setup{busy: busy}, goal{figure: arrivalError, limit: 170}),
		clock("Idle core, fallback clock", setup{args: fallback}),
		clock("Busy core, fallback clock", setup{args: fallback, busy: busy}),
	}
}

func memoryTrials() []trial {
	return []trial{
		{
			name: "5,000 streams of 120 tokens", method: inTurn, others: relays(), run: memory(streams{count: 5000, rate: 8}, 120),
			goals: []goal{{figure: relative(resident), limit: 1}},
		},
		{name: "5,000 streams with 64 KiB prompts", run: memory(streams{count: 5000, rate: 2, promptSize: 64 << 10}, 5)},
		{
			name: "Further tokens of 500 streams", window: 10 * time.Second, run: furtherTokens(streams{count: 500, rate: 50}),
			setup: setup{args: []string{"--web.profiling"}}, goals: []goal{{figure: heapPerToken, limit: 4}},
		},
		{
			name: "100 polls that never read", window: 5 * time.Second, run: unreadPolls(100),
			setup: setup{past: dayRecords / 10}, goals: []goal{{figure: growth, limit: 100}},
		},
	}
}
