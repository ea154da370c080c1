package run

import "golang.org/x/sys/unix"

func liveProcesses() []process {
	const zombie = 5 // SZOMB in sys/proc.h

	all, _ := unix.SysctlKinfoProcSlice("kern.proc.all") // If it fails, only the tool itself can be signalled.
	var table []process
	for _, p := range all {
		if p.Proc.P_stat != zombie {
			table = append(table, process{id: int(p.Proc.P_pid), parent: int(p.Eproc.Ppid), group: int(p.Eproc.Pgid)})
		}
	}
	return table
}
