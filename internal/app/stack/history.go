package stack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/tokwire/tokwire/exporter"
	"github.com/tokwire/tokwire/internal/app/s3"
	"github.com/tokwire/tokwire/internal/history"
)

// keeper is the history, behind the queue that keeps requests from waiting for the disk.
type keeper struct {
	*exporter.Records
	writer *history.Writer
	upload *history.Upload // nil without a bucket
}

// startHistory keeps at least the latest records in memory, for the page and for other commands.
func (s *Stack) startHistory(cfg *Config) error {
	const inMemory = "history cannot be written, so only the latest records are kept, in memory: see --history"
	options := history.WriterOptions{
		Proxy: s.proxyName(cfg), Size: cfg.History.Size, Age: cfg.History.Age, GiveWay: s.turnstile.GiveWay,
		Failed: func(err error) { s.Log.Warn().Err(err).Msg(inMemory) },
	}
	if cfg.History.On {
		usual, err := history.DefaultFolder()
		options.Dir = cmp.Or(cfg.History.Dir, usual)
		if options.Dir == "" {
			cfg.Warnings = append(cfg.Warnings, err.Error()+": "+inMemory)
		}
	}
	s.HistoryDir = options.Dir
	bucket, err := openBucket(cfg.History.Upload, options.Dir)
	if err != nil {
		return fmt.Errorf("--history-upload: %w", err)
	}
	writer := history.NewWriter(options)
	var upload *history.Upload
	if bucket != nil {
		upload = writer.Upload(bucket, func(err error) {
			s.Log.Warn().Err(err).Msg("history cannot be uploaded, and waits in its folder until it can")
		})
	}
	queue, err := exporter.NewRecords(exporter.RecordsOptions{Writer: writer, Arrivals: cfg.Arrivals, Log: s.Log})
	s.history = &keeper{queue, writer, upload}
	return err
}

// openBucket returns nil for no address.
func openBucket(address, dir string) (history.Bucket, error) {
	if address == "" {
		return nil, nil
	}
	if dir == "" {
		return nil, errors.New("it copies the pieces in a folder, so give --history DIR")
	}
	return s3.Open(address)
}

// finishUpload belongs after the history has been closed.
func (s *Stack) finishUpload(ctx context.Context) error {
	if s.history.upload == nil {
		return nil
	}
	err := s.history.upload.Close(ctx)
	if err != nil {
		s.Log.Warn().Err(err).Msg("some history was not uploaded: the next start with this folder sends it")
	}
	return err
}

// proxyName is where clients find this proxy, since that stays the same through a restart and a takeover, and differs
// between two proxies on one machine. A port that the system picks does not, so the engines then stand in for it.
func (s *Stack) proxyName(cfg *Config) string {
	address := cfg.ForwardListen
	if len(cfg.Routes) > 0 {
		address = cfg.Routes[0].Listen
	}
	host, port, err := net.SplitHostPort(address)
	switch {
	case err != nil:
		return address
	case port == "0":
		return strings.Join(s.Upstreams, "-")
	case slices.Contains([]string{"", "0.0.0.0", "::", "localhost", "127.0.0.1"}, host):
		return port
	}
	return address
}

func (k *keeper) Close(ctx context.Context) error {
	return cmp.Or(k.Records.Close(ctx), k.writer.Close(ctx))
}

func (k *keeper) Dropped() uint64 { return k.Records.Dropped() + k.writer.Dropped() }
