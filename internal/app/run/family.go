package run

import (
	"os"
	"os/exec"
	"slices"
)

// process is a row of the system's table of live processes.
type process struct{ id, parent, group int }

// family is the tool and the processes that it has started.
//
// A process group of their own would be simpler to signal, but a terminal serves one group at a time: either the tool
// could not read it, or we would not see Ctrl-C.
type family struct {
	tool      *os.Process
	members   []int // those that lived at the last look
	strangers []int // orphans that were there before the tool
}

// startFamily starts the tool.
func startFamily(cmd *exec.Cmd) (*family, error) {
	strangers := orphans(liveProcesses())
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return &family{tool: cmd.Process, members: []int{cmd.Process.Pid}, strangers: strangers}, nil
}

// look forgets the members that have ended, and finds new ones.
func (f *family) look() {
	table := liveProcesses()
	known := slices.Concat(f.members, orphans(table))
	children := map[int][]int{}
	f.members = nil
	for _, p := range table {
		if slices.Contains(known, p.id) && !slices.Contains(f.strangers, p.id) {
			f.members = append(f.members, p.id)
		} else {
			children[p.parent] = append(children[p.parent], p.id)
		}
	}
	for i := 0; i < len(f.members); i++ {
		f.members = append(f.members, children[f.members[i]]...)
	}
}

// orphans returns the processes whose parents ended before we looked, as a script does at Ctrl-C.
// Only a group that we lead can tell: all else in it is the rest of our pipeline, which our own parent started.
func orphans(table []process) []int {
	us := os.Getpid()
	shell := os.Getppid()
	inGroup := map[int]bool{}
	for _, p := range table {
		inGroup[p.id] = p.group == us
	}
	var ids []int
	for _, p := range table {
		if inGroup[p.id] && !inGroup[p.parent] && p.parent != shell && p.id != us {
			ids = append(ids, p.id)
		}
	}
	return ids
}

// signal sends sig once to each member.
func (f *family) signal(sig os.Signal) {
	f.look()
	if err := f.tool.Signal(sig); err != nil { // Windows cannot send one
		_ = f.tool.Kill() // fails only if it has ended
	}
	for _, id := range f.members {
		if id == f.tool.Pid {
			continue
		}
		if member, err := os.FindProcess(id); err == nil {
			_ = member.Signal(sig) // fails if it has ended, or is another user's
			_ = member.Release()
		}
	}
}
