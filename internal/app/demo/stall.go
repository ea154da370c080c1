package demo

import (
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis/why"
	"github.com/tokwire/tokwire/internal/present"
	"github.com/tokwire/tokwire/internal/sim"
)

// The user whose long prompts stall the others, and their size.
const (
	batchUser         = "batch"
	batchPromptTokens = 6000
	batchAnswerTokens = 8
)

// sharedEngine is the only one whose requests disturb each other.
func sharedEngine() sim.Config {
	return sim.Config{
		Engine: "vllm", Model: "chat", PrefixCache: true, Slots: 8,
		TTFT: 10 * time.Millisecond, Prefill: 200 * time.Microsecond, Pace: 20 * time.Millisecond, BatchPace: 500 * time.Microsecond, Tokens: 200,
	}
}

// stall plays the last scene, and returns its records.
func stall(ctx context.Context, e *engine) ([]*accounting.Record, error) {
	if err := sendStall(ctx, e.at(e.proxy.URL)); err != nil {
		return nil, err
	}
	return e.records(ctx, len(users())+1)
}

// sendStall sends a long prompt into the middle of a stream of each user.
func sendStall(ctx context.Context, to target) error {
	const (
		questionTokens, answerTokens = 40, 90
		calmTokens                   = 10 // that every stream has had when the long prompt is sent
	)
	var flowing sync.WaitGroup
	group, groupCtx := errgroup.WithContext(ctx)
	for i, name := range users() {
		flowing.Add(1)
		isFlowing := sync.OnceFunc(flowing.Done)
		talk := conversation{user: name, onText: func(events int) {
			if events == calmTokens {
				isFlowing()
			}
		}}
		group.Go(func() error {
			defer isFlowing() // A stream that fails must not be waited for.
			pause(groupCtx, time.Duration(i)*150*time.Millisecond)
			_, err := talk.ask(groupCtx, to, filler(i, questionTokens), answerTokens)
			return err
		})
	}
	group.Go(func() error {
		flowing.Wait()
		return sendLongPrompt(groupCtx, to, 1)
	})
	return group.Wait()
}

// sendLongPrompt sends the batch user's job of this number. Each job has its own text, so none is cached.
func sendLongPrompt(ctx context.Context, to target, number int) error {
	talk := conversation{user: batchUser, requestID: fmt.Sprintf("job-%d", number)}
	_, err := talk.ask(ctx, to, filler(-number, batchPromptTokens), batchAnswerTokens)
	return err
}

// printStall prints the costliest incident that the records show.
func printStall(w io.Writer, records []*accounting.Record) error {
	analysis := why.New()
	for _, r := range records {
		analysis.Add(r)
	}
	problems := present.NewCauses(analysis.Result(why.Period{})).Problems
	fmt.Fprintf(w, "\nOn a fourth engine, %d chats froze in mid-answer. \"tokwire why\" says:\n", len(users()))
	if len(problems) == 0 {
		fmt.Fprintln(w, "  Nothing stands out. The machine may be too busy for the demo.")
		return nil
	}
	return problems[0].Item(time.TimeOnly).WriteText(w)
}
