//go:build !linux && !darwin

package run

// liveProcesses knows of none here, so only the tool itself is signalled. Windows sends Ctrl-C to all that share the console.
func liveProcesses() []process { return nil }
