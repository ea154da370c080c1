package run

import "github.com/prometheus/procfs"

func liveProcesses() []process {
	all, _ := procfs.AllProcs() // Without /proc, only the tool itself can be signalled.
	var table []process
	for _, p := range all {
		if stat, err := p.Stat(); err == nil && stat.State != "Z" {
			table = append(table, process{id: stat.PID, parent: stat.PPID, group: stat.PGRP})
		}
	}
	return table
}
