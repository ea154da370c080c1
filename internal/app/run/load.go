package run

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/app/console"
	"github.com/tokwire/tokwire/internal/app/loopback"
	"github.com/tokwire/tokwire/internal/app/stack"
	"github.com/tokwire/tokwire/internal/present"
)

// ownLoadTick is how often the records of a Load are stored, and its progress shown.
const ownLoadTick = 200 * time.Millisecond

// Load is traffic of our own, in place of a command's. Each url is that of a proxy to the upstream.
type Load interface {
	// Prepare may send requests that are in no record or report.
	Prepare(ctx context.Context, url string) error
	// Send returns when all its requests have ended, or the context has.
	Send(ctx context.Context, url string)
	Requests() int
	// Observe gets each record as its request starts, and may add tags.
	Observe(*accounting.Record)
	// Report adds to the answer, once the proxy has stopped.
	Report(*present.Answer)
}

func (s *session) prepareLoad() error {
	proxy, err := loopback.Start(s.Stack.Proxy, s.Upstreams[0])
	if err != nil {
		return err
	}
	defer proxy.Close()
	signal := s.await(func(ctx context.Context) { err = s.Load.Prepare(ctx, proxy.URL) }, func(time.Time) {})
	if signal != nil {
		return console.Exit(console.SignalStatus(signal), errors.New("stopped before the first request"))
	}
	return err
}

func (s *session) sendLoad(running *stack.Stack, seen *observer) (os.Signal, error) {
	progress := newProgressLine(s.con.Err, s.Progress)
	defer progress.remove()
	seen.title = fmt.Sprintf("%d to send", s.Load.Requests())
	signal := s.await(func(ctx context.Context) { s.Load.Send(ctx, "http://"+running.Addrs[0].String()) }, func(now time.Time) {
		seen.flush()
		progress.show(seen.progress(now))
	})
	if signal != nil {
		return signal, console.Exit(console.SignalStatus(signal), fmt.Errorf("stopped (%v)", signal))
	}
	return nil, nil
}

// await waits for work to end. A signal ends its context, and is returned.
func (s *session) await(work func(context.Context), tick func(time.Time)) (signal os.Signal) {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	done := make(chan struct{})
	go func() {
		defer close(done)
		work(ctx)
	}()
	ticks := time.Tick(ownLoadTick)
	for {
		select {
		case <-done:
			return signal
		case signal = <-s.signals:
			stop()
		case now := <-ticks:
			tick(now)
		}
	}
}
