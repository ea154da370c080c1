//go:build linux

package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

// patience is how long a contender may take to start or to stop, even on a starved machine.
const patience = time.Minute

// transport is what the clients speak.
type transport string

const (
	overHTTP1   transport = ""
	overHTTP2   transport = "HTTP/2"
	overSocket  transport = "WebSocket"
	overDeflate transport = "WebSocket with deflate"
)

// setup is how a trial wants its contender started.
type setup struct {
	transport    transport
	secureEngine bool
	past         int      // records that tokwire's history starts with
	busy         int      // processes that spin on the proxy's core
	forward      bool     // the clients speak TLS too: through tokwire's forward mode, or to nginx itself
	accessLog    bool     // nginx writes a line of JSON for each request
	args         []string // more flags for tokwire
}

// subject is a contender that has been started for one trial.
type subject struct {
	*bench
	setup
	process  // 0 for direct
	name     string
	engine   *engine
	dir      string
	addr     string // where clients connect
	admin    string
	upstream string
	tls      *tls.Config // set if the clients speak TLS
	place    int         // 1 for the second of two proxies that share the core
	window   time.Duration
	started  []*exec.Cmd

	answered atomic.Int64 // requests that need a record, those of the warm-up included
	prompts  atomic.Int64 // the last number that was given to a prompt
}

func (b *bench) startSubject(ctx context.Context, name string, with setup) (s *subject, err error) {
	s = &subject{bench: b, setup: with, name: name}
	var secure *tls.Config
	if with.secureEngine {
		secure = &tls.Config{Certificates: []tls.Certificate{b.certificate}}
	}
	if s.engine, err = startEngine(secure); err != nil {
		return nil, err
	}
	s.upstream = s.engine.listener.Addr().String()
	if name == direct {
		s.addr = s.upstream
		return s, nil
	}
	if err := s.start(ctx); err != nil {
		defer s.remove()
		output, _ := os.ReadFile(filepath.Join(s.dir, "output"))
		return nil, fmt.Errorf("%s did not start: %w: %s", name, err, bytes.TrimSpace(output))
	}
	return s, nil
}

func (s *subject) start(ctx context.Context) (err error) {
	if s.dir, err = os.MkdirTemp(s.bench.dir, s.name); err != nil {
		return err
	}
	if s.addr, s.admin, err = freeAddrs(); err != nil {
		return err
	}
	program, err := s.program(s.name)
	if err != nil {
		return err
	}
	args, err := s.arguments()
	if err != nil {
		return err
	}
	if s.past > 0 {
		if err = s.writePast(ctx); err != nil {
			return err
		}
	}
	if s.process, err = s.spawn(program, args...); err != nil {
		return err
	}
	if err = waitForListener(s.addr); err != nil {
		return err
	}
	if err = s.warmUp(ctx); err != nil {
		return err
	}
	for range s.busy {
		if _, err = s.spawn("sh", "-c", "while :; do :; done"); err != nil {
			return err
		}
	}
	return nil
}

// waitForListener only connects, so that a request that fails is never hidden by a later try.
func waitForListener(addr string) error {
	deadline := time.Now().Add(patience)
	for {
		conn, err := net.Dial("tcp", addr)
		if err == nil {
			return conn.Close()
		}
		if time.Now().After(deadline) {
			return err
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// freeAddrs holds the first address while it picks the second, so that they differ.
func freeAddrs() (first, second string, err error) {
	var addrs [2]string
	for i := range addrs {
		ln, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return "", "", err
		}
		defer ln.Close()
		addrs[i] = ln.Addr().String()
	}
	return addrs[0], addrs[1], nil
}

func (s *subject) spawn(program string, args ...string) (process, error) {
	output, err := os.OpenFile(filepath.Join(s.dir, "output"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return 0, err
	}
	defer output.Close()
	cmd := exec.Command("taskset", append([]string{"-c", strconv.Itoa(s.proxyCPU), program}, args...)...)
	cmd.Stderr = output
	cmd.Env = append(os.Environ(), "XDG_DATA_HOME="+s.dir, "XDG_STATE_HOME="+s.dir) // for Caddy, and for tokwire's history
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	s.started = append(s.started, cmd)
	return process(cmd.Process.Pid), nil
}

// warmUp leaves first-use costs out of the trial.
func (s *subject) warmUp(ctx context.Context) error {
	c, err := s.dial(ctx)
	if err != nil {
		return err
	}
	defer c.close()
	req := s.request(warmUpID, script{tokens: 8}, chatBody(0, true))
	for i := 0; i < 20 && err == nil; i++ {
		err = c.stream(req, func(token) {})
	}
	return err
}

// stop may be called twice.
func (s *subject) stop() {
	for _, cmd := range s.started {
		_ = cmd.Process.Signal(syscall.SIGTERM) // it may have exited
	}
	for _, cmd := range s.started {
		killTimer := time.AfterFunc(patience, func() { _ = cmd.Process.Kill() })
		_ = cmd.Wait() // it ends by our signal
		killTimer.Stop()
	}
	s.started = nil
}

// remove stops the contender and its engine, and deletes its files.
func (s *subject) remove() {
	s.stop()
	s.engine.close()
	_ = os.RemoveAll(s.dir) // the whole folder is removed again at the end
}

// cpu is 0 for direct.
func (s *subject) cpu() time.Duration {
	if s.process == 0 {
		return 0
	}
	return s.process.cpu()
}

// settledCPU includes the work that is left after the last response, such as writing its record.
func (s *subject) settledCPU() time.Duration {
	time.Sleep(100 * time.Millisecond)
	return s.cpu()
}

// wait lets a trial's window pass.
func (s *subject) wait(ctx context.Context) error {
	return s.profiled(ctx, func() error {
		select {
		case <-ctx.Done():
		case <-time.After(s.window):
		}
		return nil
	})
}

// profiled takes a CPU profile, if one is wanted, during work that lasts for the window.
func (s *subject) profiled(ctx context.Context, work func() error) error {
	var profiling errgroup.Group
	profiling.Go(func() error {
		return s.saveProfile(ctx, fmt.Sprintf("profile?seconds=%.0f", math.Ceil(s.window.Seconds())))
	})
	return errors.Join(work(), profiling.Wait())
}

func (s *subject) saveProfile(ctx context.Context, kind string) error {
	if s.Profiles == "" || s.name != tokwire {
		return nil
	}
	profile, err := s.askAdmin(ctx, "/debug/pprof/"+kind)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(s.Profiles, filepath.Base(s.dir)+".prof"), profile, 0o644)
}
