//go:build linux

package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"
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
	transport transport
	twoCores  bool
	busy      int      // processes that spin on the proxy's core
	forward   bool     // tokwire's forward mode, with TLS on both sides
	accessLog bool     // nginx writes a line of JSON for each request
	args      []string // more flags for tokwire
}

// subject is a contender that has been started for one trial.
type subject struct {
	*bench
	process   // 0 for direct
	dir       string
	addr      string // where clients connect
	admin     string
	upstream  string
	transport transport
	tls       *tls.Config // set in forward mode
	profile   string      // the file for a CPU profile, if one is wanted
	window    time.Duration
	started   []*exec.Cmd

	answered atomic.Int64 // requests that need a record, those of the warm-up included
	prompts  atomic.Int64 // the last number that was given to a prompt
}

func (b *bench) startSubject(ctx context.Context, name string, with setup) (*subject, error) {
	s := &subject{bench: b, transport: with.transport, upstream: b.engine.plain.Addr().String()}
	if with.forward {
		s.upstream = b.engine.secure.Addr().String()
	}
	if name == direct {
		s.addr = s.upstream
		return s, nil
	}
	if err := s.start(ctx, name, with); err != nil {
		s.stop()
		output, _ := os.ReadFile(filepath.Join(s.dir, "output"))
		return nil, fmt.Errorf("did not start: %w: %s", err, bytes.TrimSpace(output))
	}
	return s, nil
}

func (s *subject) start(ctx context.Context, name string, with setup) (err error) {
	if s.dir, err = os.MkdirTemp(s.bench.dir, name); err != nil {
		return err
	}
	if s.addr, s.admin, err = freeAddrs(); err != nil {
		return err
	}
	program, _ := s.program(name) // checked at the start
	args, err := s.arguments(name, with)
	if err != nil {
		return err
	}
	cpus := strconv.Itoa(s.proxyCPU)
	if with.twoCores {
		cpus += "," + strconv.Itoa(s.spareCPU)
	}
	if s.process, err = s.spawn(cpus, program, args...); err != nil {
		return err
	}
	if err = waitForListener(s.addr); err != nil {
		return err
	}
	if err = s.warmUp(ctx); err != nil {
		return err
	}
	for range with.busy {
		if _, err = s.spawn(cpus, "sh", "-c", "while :; do :; done"); err != nil {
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

func (s *subject) spawn(cpus, program string, args ...string) (process, error) {
	output, err := os.OpenFile(filepath.Join(s.dir, "output"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return 0, err
	}
	defer output.Close()
	cmd := exec.Command("taskset", append([]string{"-c", cpus, program}, args...)...)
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
	req := s.request(chatPath, warmUpID, script{tokens: 8}, chatBody(0, true))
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

// wait lets a trial's window pass, and returns the share of its core that the load used meanwhile.
func (s *subject) wait(ctx context.Context) (loadPercent float64, err error) {
	self := process(os.Getpid())
	start := time.Now()
	cpuAtStart := self.cpu()
	if s.profile != "" {
		err = s.saveProfile()
	}
	select {
	case <-ctx.Done():
	case <-time.After(s.window - time.Since(start)):
	}
	return 100 * float64(self.cpu()-cpuAtStart) / float64(time.Since(start)), err
}

func (s *subject) saveProfile() error {
	resp, err := http.Get(fmt.Sprintf("http://%s/debug/pprof/profile?seconds=%.0f", s.admin, math.Ceil(s.window.Seconds())))
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	profile, err := io.ReadAll(resp.Body)
	if err != nil || resp.StatusCode != http.StatusOK {
		return errors.Join(fmt.Errorf("profiling: %s", resp.Status), err)
	}
	return errors.Join(os.MkdirAll(s.Profiles, 0o755), os.WriteFile(s.profile, profile, 0o644))
}
