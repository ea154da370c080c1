//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// process is the id of a running process.
type process int

// cpu is the run time of all its threads: the counter of /proc/PID/task/*/schedstat, with ended threads kept.
func (p process) cpu() time.Duration {
	// This is how Linux makes the id of a process's CPU clock, as clock_getcpuclockid does.
	const cpuClockSched = 2
	clock := int32(^p<<3 | cpuClockSched)
	var ts unix.Timespec
	_ = unix.ClockGettime(clock, &ts) // a process that died fails its trial anyway
	return time.Duration(ts.Nano())
}

func (p process) residentMiB() float64  { return p.statusMiB("VmRSS") }
func (p process) anonymousMiB() float64 { return p.statusMiB("RssAnon") }
func (p process) peakMiB() float64      { return p.statusMiB("VmHWM") }

func (p process) statusMiB(name string) float64 {
	return kibToMiB(procField(fmt.Sprintf("/proc/%d/status", p), name))
}

func kibToMiB(value string) float64 {
	kib, _ := strconv.ParseFloat(strings.TrimSuffix(value, " kB"), 64)
	return kib / 1024
}

// procField returns the value of a "name: value" line.
func procField(path, name string) string {
	text, _ := os.ReadFile(path)
	for line := range strings.Lines(string(text)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// pin moves every thread to one core. New threads inherit that.
func (p process) pin(cpu int) error {
	var set unix.CPUSet
	set.Set(cpu)
	threads, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", p))
	for _, thread := range threads {
		id, _ := strconv.Atoi(thread.Name())
		if pinErr := unix.SchedSetaffinity(id, &set); !errors.Is(pinErr, unix.ESRCH) { // the thread may have ended
			err = errors.Join(err, pinErr)
		}
	}
	return err
}

func allowedCPUs() (cpus []int) {
	var set unix.CPUSet
	_ = unix.SchedGetaffinity(0, &set) // an empty list is reported by the caller
	for cpu := 0; len(cpus) < set.Count(); cpu++ {
		if set.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	return cpus
}

// raiseFileLimit is for the contenders. Go raises its own limit, but children get the old one unless it is set by hand.
func raiseFileLimit() error {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return err
	}
	limit.Cur = limit.Max
	return syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)
}

// needFiles fails a trial if the limit on open files is too low. The load has two for each stream, and so has the proxy.
func needFiles(streams int) error {
	const spare = 200
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return err
	}
	if need := uint64(2*streams + spare); limit.Cur < need {
		return fmt.Errorf("it needs %d open files, and the limit is %d", need, limit.Cur)
	}
	return nil
}

func describeMachine() string {
	kernel, _ := os.ReadFile("/proc/sys/kernel/osrelease")
	load, _ := os.ReadFile("/proc/loadavg")
	lastMinute, _, _ := strings.Cut(string(load), " ")
	kind := "cores"
	if strings.Contains(procField("/proc/cpuinfo", "flags"), "hypervisor") {
		kind = "virtual cores"
	}
	return fmt.Sprintf("%s, %d %s, %.0f GiB, Linux %s, %s %s. Load average at the start: %s.",
		procField("/proc/cpuinfo", "model name"), runtime.NumCPU(), kind, kibToMiB(procField("/proc/meminfo", "MemTotal"))/1024,
		strings.TrimSpace(string(kernel)), runtime.Version(), runtime.GOARCH, lastMinute)
}
