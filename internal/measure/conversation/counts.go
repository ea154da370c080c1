package conversation

import (
	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/engines"
)

// counts is what a server said of a turn's tokens, with what the turn takes over from those before it.
type counts struct {
	whole          extent // its tokens are 0 if they are not known
	cached, output int
	// summed is set if the record's counts add up several passes of the model. Then cached is only an upper bound,
	// and whole may be only a lower one.
	summed bool

	added int // the tokens that were neither in its parent's prompt nor in its answer
	// firm is the part of the prompt before any reasoning that a template may drop once a user speaks again.
	firm extent
	// opening is the prompt of the conversation's first turn. No more than that is shared with other conversations.
	opening extent
	// tokensPerByte is how the conversation has grown, or 0 until that is known.
	tokensPerByte float32
	reasoned      bool // its answer had reasoning
	wasCut        bool // the engine has left some of its messages out
}

// extent is the length of a prompt: by the server's count, and in the bytes of its messages' words.
type extent struct{ tokens, bytes int }

func countsOf(req *Request, r *accounting.Record) counts {
	c := counts{
		whole:    extent{orZero(r.PromptTokens), req.Prompt.size},
		cached:   orZero(r.CachedTokens),
		output:   orZero(r.OutputTokens),
		reasoned: orZero(r.ReasoningTokens) > 0,
	}
	// An engine runs no tools, and what it says at the start of an answer may be a guess.
	maySum := req.Cache == nil || req.Cache.Owner != engines.SelfHosted
	if maySum && req.Answer.SeveralPasses {
		c.summed = true
		c.whole.tokens = req.Answer.FirstPrompt
	}
	c.firm = c.whole
	c.opening = c.whole
	return c
}

func orZero(count *int) int {
	if count == nil {
		return 0
	}
	return *count
}

// mayHoldTwoPasses reports whether a turn's count is large enough to be a sum.
func (t *turn) mayHoldTwoPasses(parent *turn) bool {
	return t.whole.tokens >= 2*t.repeated(parent).tokens
}

// inherit makes a turn's counts those of a later turn.
func (t *turn) inherit(parent *turn, kind *engines.Cache) {
	// A gateway may not say that a tool was run. But a second pass hits what the first has left, and no parent could.
	hitTooMuch := parent.whole.tokens > 0 && t.cached > parent.whole.tokens+parent.output+templateTokens
	if !t.summed && kind.Owner != engines.SelfHosted && hitTooMuch && t.mayHoldTwoPasses(parent) {
		t.summed = true
		t.whole.tokens = 0
		t.firm = t.whole
	}
	t.tokensPerByte = parent.tokensPerByte
	if parent.opening.tokens > 0 {
		t.opening = parent.opening
	}
	if t.summed && t.whole.tokens == 0 && (t.whole.bytes >= parent.whole.bytes || t.prompt.isPartial()) {
		t.whole = t.repeated(parent)
		t.firm = t.whole
	}
	if parent.whole.tokens > 0 {
		t.added = t.whole.tokens - parent.whole.tokens - parent.output
	}
	// Where the server keeps the history, the reasoning is not in the request.
	keptReasoning := t.prompt.isPartial() && (parent.reasoned || parent.firm != parent.whole)
	if !t.prompt.opensRound && (t.prompt.holdsReasoning || keptReasoning) {
		t.firm = parent.firm
	}
}

// hit returns the turn's cached tokens, or 0 if its count is no length of a prefix.
func (t *turn) hit() int {
	if t.summed {
		return 0
	}
	return t.cached
}

// repeated returns how much of its parent's prompt a turn is sure to begin with, if the client has changed nothing.
func (t *turn) repeated(parent *turn) extent {
	if t.prompt.opensRound {
		return parent.firm
	}
	return parent.whole
}
