package answer

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/tokwire/tokwire/internal/app/console"
	"github.com/tokwire/tokwire/internal/app/listen"
	"github.com/tokwire/tokwire/internal/history"
	"github.com/tokwire/tokwire/internal/web"
)

// View is "tokwire view": it serves the page of the sources with these names, until a signal stops it.
func View(con *console.Streams, names []string, addr string, o Options) error {
	s, err := o.parse()
	if err != nil {
		return err
	}
	var listeners listen.Group
	ln, err := listeners.Listen("--web.listen-address", addr) // first, since reading may take long
	if err != nil {
		return err
	}
	defer listeners.Close()
	page, err := s.firstPage(con, names)
	if err != nil {
		return err
	}
	if ln.Addr().(*net.TCPAddr).IP.IsLoopback() {
		page = web.OnlyLoopback(page, nil)
	} else {
		fmt.Fprintln(con.Err, "tokwire: anyone who can reach this address can read the records")
	}

	ctx, cancel := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer cancel()
	server := &http.Server{Handler: page, ReadHeaderTimeout: time.Minute}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	fmt.Fprintf(con.Out, "The page is at http://%s/ until Ctrl-C.\n", ln.Addr())
	if err := server.Serve(ln); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// firstPage lets a fleet that has no records yet start its viewer.
func (s *settings) firstPage(con *console.Streams, names []string) (http.Handler, error) {
	var input *history.Input
	load := func() (http.Handler, error) {
		r, err := s.open(con, names, s.bounds)
		if err != nil {
			return nil, err
		}
		input = r.input
		page, report, err := web.View(r.input, r.options)
		if err != nil {
			return nil, err
		}
		return page, r.check(con, report)
	}
	page, err := load()
	if input == nil || !input.HasRemotes() || slices.Contains(names, "-") {
		return page, err
	}
	if err != nil {
		if input.Records > 0 || len(input.Missing) == len(input.Names()) {
			return nil, err
		}
		fmt.Fprintln(con.Err, "tokwire:", err)
	}
	return &reloading{load: load, page: page, err: err, loadedAt: time.Now()}, nil
}
