//go:build linux

package main

import (
	"container/heap"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// tick is the grid on which tokens are due. Streams that share a tick share a wake-up, which keeps the load cheap.
const tick = 250 * time.Microsecond

// pacer sends the tokens of all paced streams when they are due.
// It waits on a timerfd, since Go's own timers fire up to a millisecond late.
type pacer struct {
	fd    int
	timer *os.File

	mu      sync.Mutex
	streams byDue
}

func startPacer() (*pacer, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_REALTIME, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	p := &pacer{fd: fd, timer: os.NewFile(uintptr(fd), "timer")}
	go p.run()
	return p, nil
}

// play returns when the stream has ended. Its tokens fall on its own phase of the pace,
// so that every contender gets the same evenly spread load, however fast it accepts requests.
func (p *pacer) play(s *stream) {
	pace, start := instant(s.pace), now()
	s.due = start - start%pace + instant(s.phase.Truncate(tick))
	for s.due < start+pace/2 {
		s.due += pace
	}
	s.done = make(chan struct{})
	p.mu.Lock()
	heap.Push(&p.streams, s)
	p.arm()
	p.mu.Unlock()
	<-s.done
}

func (p *pacer) run() {
	for expiries := make([]byte, 8); ; {
		if _, err := p.timer.Read(expiries); err != nil {
			return
		}
		p.mu.Lock()
		for limit := now(); len(p.streams) > 0 && p.streams[0].due <= limit; {
			if s := p.streams[0]; s.step() {
				s.due += instant(s.pace)
				heap.Fix(&p.streams, 0)
			} else {
				heap.Pop(&p.streams)
				close(s.done)
			}
		}
		p.arm()
		p.mu.Unlock()
	}
}

func (p *pacer) arm() {
	if len(p.streams) > 0 {
		due := unix.ItimerSpec{Value: unix.NsecToTimespec(int64(p.streams[0].due))}
		_ = unix.TimerfdSettime(p.fd, unix.TFD_TIMER_ABSTIME, &due, nil) // fails only once closed
	}
}

type byDue []*stream

func (h byDue) Len() int           { return len(h) }
func (h byDue) Less(i, j int) bool { return h[i].due < h[j].due }
func (h byDue) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *byDue) Push(s any)        { *h = append(*h, s.(*stream)) }

func (h *byDue) Pop() any {
	last := len(*h) - 1
	s := (*h)[last]
	*h = (*h)[:last]
	return s
}
