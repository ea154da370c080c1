//go:build linux

package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/tokwire/tokwire/internal/test/enginetest"
)

// measure puts a load on a contender.
type measure func(context.Context, *subject) (figures, error)

// trial is one load, which each of its contenders gets once a round, in a new process.
type trial struct {
	name       string
	contenders []string
	others     []string      // contenders that no goal needs, and that take part only on request
	window     time.Duration // how long the load is measured, if it is a timed one
	run        measure
	setup      setup
}

// part is a set of trials that can be asked for by name.
type part struct {
	name   string
	group  string // goals, extras, or none for a part that runs only by its own name
	rounds int
	trials []trial
}

const (
	goals  = "goals"
	extras = "extras"
)

// The trials that a target or the plot refers to.
const (
	streams50     = "50 streams at 50 tok/s"
	streams200    = "200 staggered streams"
	streams500    = "500 staggered streams"
	inStep256     = "256 streams in step"
	streams1000   = "1,000 streams at 20 tok/s"
	streams5000   = "5,000 streams at 4 tok/s"
	conversations = "50 streams, request after request"
	open5000      = "5,000 open streams"
	open9000      = "9,000 open streams"
	openPrompts   = "5,000 open streams, 64 KiB prompts"
	oneCore       = "Streams on one core"
	badNeighbours = "50 streams beside two bad neighbours"
	prompt4MB     = "4 MB prompt"
	shortWhole    = "Short requests, not streamed"
	shortStreamed = "Short requests, 8 tokens streamed"
	reverseMode   = "Reverse mode, 200 streams"
	forwardMode   = "Forward mode with TLS, 200 streams"
	idleCore      = "Idle core, 50 tok/s"
	busyCore      = "Busy core, 50 tok/s"
	decodeRates   = "Decode rate over 200 tokens"
	huge          = "Twenty 60 MiB requests at once"
	download      = "1 GiB download"
	endlessLine   = "1 GiB with no line end"
	moreTokens    = "100,000 tokens against 10,000"
	running       = "20 running streams"
	moreBody      = "40 MB prompt against 4 MB"
)

// busy is how many spinning processes make a core busy.
const busy = 4

func parts() []part {
	return append(append(goalParts(), extraParts()...), rareParts()...)
}

func ours() []string { return []string{tokwire} }
func pair() []string { return []string{tokwire, nginx} }

func goalParts() []part {
	const rounds = 7
	var (
		withGo     = []string{tokwire, nginx, stdlib, caddy}
		withDirect = []string{tokwire, nginx, direct}
		rest       = []string{stdlib, caddy, haproxy}
	)
	// Five seconds at 50 tok/s make an answer of a realistic length.
	cpu := func(name string, load streams) trial {
		return trial{name: name, contenders: withGo, others: []string{haproxy}, window: 5 * time.Second, run: tokenCost(load)}
	}
	short := func(name string, streamed bool) trial {
		return trial{name: name, contenders: pair(), others: rest, window: 2 * time.Second, run: shortRequests(streamed), setup: setup{accessLog: true}}
	}
	return []part{
		{"cpu", goals, rounds, []trial{
			cpu(streams200, streams{count: 200, rate: 50}),
			cpu(streams500, streams{count: 500, rate: 50}),
			cpu(inStep256, streams{count: 256, rate: 50, inStep: true}),
		}},
		{"short", goals, rounds, []trial{short(shortWhole, false), short(shortStreamed, true)}},
		// Eight seconds give over 1,000 requests, for the p99 of TTFT.
		{"delay", goals, rounds, []trial{
			{name: conversations, contenders: pair(), others: []string{stdlib, caddy, haproxy, direct}, window: 8 * time.Second, run: delay},
		}},
		{"error", goals, rounds, []trial{
			{name: busyCore, contenders: ours(), window: 3 * time.Second, run: timingError(20, 50), setup: setup{args: []string{"--arrivals"}, busy: busy}},
		}},
		{"neighbours", goals, rounds, []trial{{name: badNeighbours, contenders: withDirect, window: 3 * time.Second, run: neighbours(50, hugeEventSize)}}},
		{"capacity", goals, rounds, []trial{{name: oneCore, contenders: pair(), window: 1500 * time.Millisecond, run: capacity}}},
		{"memory", goals, rounds, []trial{
			{name: open5000, contenders: pair(), others: rest, window: 2 * time.Second, run: memory(streams{count: 5000, rate: 2})},
		}},
		{"finish", goals, rounds, []trial{{name: open9000, contenders: ours(), window: time.Second, run: allFinish(streams{count: 9000, rate: 2})}}},
	}
}

func extraParts() []part {
	const window = 3 * time.Second
	var (
		arrivals = []string{"--arrivals"}
		fallback = []string{"--arrivals", "--fallback-clock"}
	)
	cpu := func(name string, contenders []string, count, rate int, with setup) trial {
		return trial{name: name, contenders: contenders, window: window, run: tokenCost(streams{count: count, rate: rate}), setup: with}
	}
	clock := func(name string, count, rate int, with setup) trial {
		return trial{name: name, contenders: ours(), window: window, run: timingError(count, rate), setup: with}
	}
	var transports []trial
	for _, over := range []transport{overHTTP1, overHTTP2, overSocket, overDeflate} {
		name := cmp.Or(string(over), "HTTP/1")
		transports = append(transports,
			cpu(name+", 200 streams", pair(), 200, 50, setup{transport: over}),
			trial{name: name + ", request after request", contenders: pair(), window: window, run: delay, setup: setup{transport: over}})
	}
	return []part{
		// Past 500 streams the pace falls, so that one core can still carry the load.
		{"scale", extras, 2, []trial{
			cpu(streams50, pair(), 50, 50, setup{}),
			cpu(streams1000, pair(), 1000, 20, setup{}),
			cpu(streams5000, pair(), 5000, 4, setup{}),
			cpu(streams500+", two cores", ours(), 500, 50, setup{twoCores: true}),
		}},
		{"forward", extras, 2, []trial{
			cpu(reverseMode, ours(), 200, 50, setup{}),
			cpu(forwardMode, ours(), 200, 50, setup{forward: true}),
		}},
		{"transports", extras, 3, transports},
		{"prompt", extras, 3, []trial{{name: prompt4MB, contenders: proxies(), window: window, run: largePrompt}}},
		{"clocks", extras, 2, []trial{
			clock(idleCore, 20, 50, setup{args: arrivals}),
			clock("Idle core, 50 tok/s, fallback clock", 20, 50, setup{args: fallback}),
			clock("Busy core, 50 tok/s, fallback clock", 20, 50, setup{args: fallback, busy: busy}),
			clock("Busy core, 500 tok/s", 2, 500, setup{args: arrivals, busy: busy}),
		}},
		{"rate", extras, 1, []trial{{name: decodeRates, contenders: ours(), run: decodeError}}},
		{"limits", extras, 1, []trial{
			{name: openPrompts, contenders: ours(), window: 2 * time.Second, run: memory(streams{count: 5000, rate: 2, promptSize: 64 << 10})},
			{name: huge, contenders: ours(), run: hugeRequests},
			{name: download, contenders: ours(), run: gibibyte(downloadPath, nil)},
			{name: endlessLine, contenders: ours(), run: gibibyte(chatPath, chatBody(0, true))},
			{name: moreTokens, contenders: ours(), run: growth(10_000, 0)},
			{name: moreBody, contenders: ours(), run: growth(0, 4e6)},
		}},
		{"allocations", extras, 1, []trial{{name: running, contenders: ours(), run: allocations}}},
	}
}

// rareParts look into a figure of the others, or do not depend on tokwire's code.
func rareParts() []part {
	const window = 3 * time.Second
	var fixed []trial
	for _, count := range []int{200, 400, 700} {
		name := fmt.Sprintf("Gaps of %d streams", count)
		fixed = append(fixed, trial{name: name, contenders: pair(), others: []string{direct}, window: window, run: gapsAt(count)})
	}
	return []part{
		{"gaps", "", 7, fixed},
		{"strict", "", 3, []trial{{name: "Streams with no late gap at all", contenders: pair(), window: window, run: strictCapacity}}},
		{"shared", "", 3, []trial{
			{name: "Streams on a core shared with two spinning processes", contenders: pair(), window: window / 2, run: capacity, setup: setup{busy: 2}},
		}},
		{"aged", "", 1, []trial{
			{name: "5,000 open streams, after 250 tokens", contenders: pair(), window: 50 * time.Second, run: memory(streams{count: 5000, rate: 5})},
		}},
		{"forcing", "", 3, []trial{
			{name: "llama-server, one stream", contenders: []string{direct}, run: forcingCost(enginetest.Llama, 1, 128, `"timings_per_token":true`)},
			{name: "vLLM's HTTP layer, 32 streams", contenders: []string{direct}, run: forcingCost(enginetest.VLLM, 32, 50,
				`"stream_options":{"include_usage":true,"continuous_usage_stats":true}`)},
		}},
	}
}
