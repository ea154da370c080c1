package main

import (
	"errors"
	"time"

	"github.com/tokwire/tokwire/internal/app/console"
	"github.com/tokwire/tokwire/internal/app/simulate"
	"github.com/tokwire/tokwire/internal/sim"
)

// simCmd's variables have their own prefix: TOKWIRE_ENGINE and TOKWIRE_LISTEN belong to the proxy.
type simCmd struct {
	Engine string `default:"vllm" env:"TOKWIRE_SIM_ENGINE" help:"Whose bytes to send: vllm (0.10.2), vllm-new, sglang, fastdeploy, llamacpp, ollama, strata or openai."`
	Listen string `default:"127.0.0.1:8000" env:"TOKWIRE_SIM_LISTEN" help:"Address to listen on. Port 0 picks a free one."`
	Model  string `default:"sim" env:"TOKWIRE_SIM_MODEL" help:"The model that it lists. A request may name any."`

	TTFT          time.Duration `name:"ttft" default:"100ms" env:"TOKWIRE_SIM_TTFT" help:"Time to the first token."`
	Prefill       time.Duration `default:"0s" env:"TOKWIRE_SIM_PREFILL" help:"Time added to that for each prompt token that is not cached."`
	Pace          time.Duration `default:"20ms" env:"TOKWIRE_SIM_PACE" help:"Time from one step to the next."`
	Tokens        int           `default:"256" env:"TOKWIRE_SIM_TOKENS" help:"Length of an answer that no token limit cuts short."`
	TokensPerStep int           `default:"1" env:"TOKWIRE_SIM_TOKENS_PER_STEP" help:"Tokens in each step after the first, as with speculative decoding."`
	Hidden        int           `default:"0" env:"TOKWIRE_SIM_HIDDEN" help:"First steps whose text a parser swallows."`

	Slots        int           `default:"0" env:"TOKWIRE_SIM_SLOTS" help:"The most requests that run at once. The rest wait in order. 0 sets no limit."`
	BatchPace    time.Duration `default:"0s" env:"TOKWIRE_SIM_BATCH_PACE" help:"Time added to a step for each decoding request after the first."`
	PrefillChunk int           `default:"0" env:"TOKWIRE_SIM_PREFILL_CHUNK" help:"The most prompt tokens that one step reads. 0 reads a whole prompt at once."`

	PrefixCache bool   `env:"TOKWIRE_SIM_PREFIX_CACHE" help:"Cache about a million tokens of prompts and answers, in blocks of 16, and report the hits."`
	AlwaysUsage bool   `env:"TOKWIRE_SIM_ALWAYS_USAGE" help:"Send usage unasked, as vLLM and SGLang can be set to."`
	Fault       string `placeholder:"NAME" env:"TOKWIRE_SIM_FAULT" help:"Falsify the engine's own timings: last-step (an answer that stops claims only that step), last-segment (only the last two sevenths), wrong-units (a thousand times too small), or batch-slots (wrong only when requests overlap)."`
}

func (*simCmd) Help() string {
	return `A token is a word. An answer ends with "length" at the request's token limit, and with "stop" after --tokens, or after 11 if the prompt holds #stop. A stop string ends it too, and ignore_eos runs it to the limit. The true TTFT is --ttft plus the prompt's --prefill, and the true decode rate is --tokens-per-step over --pace.

A request with tools gets a call of the first, or of the one in tool_choice, unless its last message is a tool's result. Eight tokens of reasoning come first if the prompt holds #think, or the request turns on think, thinking, reasoning_effort, reasoning.effort or chat_template_kwargs.enable_thinking.

Requests do not disturb each other unless --slots, --batch-pace or --prefill-chunk is set. Then they share every step, and a prompt's --prefill time holds up the other answers. No request is ever preempted. Ctrl-C prints the requests and tokens that were served.

Examples:

	tokwire sim --engine sglang --ttft 200ms --pace 10ms --prefix-cache
	tokwire sim --slots 4 --batch-pace 1ms --prefill 200us
	tokwire sim --engine strata --fault batch-slots`
}

func (c *simCmd) Run(con *console.Streams) error {
	if c.Tokens < 1 || c.TokensPerStep < 1 {
		return console.Exit(console.StatusUsage, errors.New("--tokens and --tokens-per-step must be at least 1"))
	}
	return simulate.Run(con.Out, c.Listen, sim.Config{
		Engine: c.Engine, Model: c.Model, TTFT: c.TTFT, Prefill: c.Prefill, Pace: c.Pace,
		Tokens: c.Tokens, TokensPerStep: c.TokensPerStep, Hidden: c.Hidden,
		Slots: c.Slots, BatchPace: c.BatchPace, PrefillChunk: c.PrefillChunk,
		PrefixCache: c.PrefixCache, AlwaysUsage: c.AlwaysUsage, Fault: c.Fault,
	})
}
