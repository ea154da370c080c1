// Command bench measures what tokwire costs beside other proxies, and the error of its own figures.
//
//	go -C internal/test/e2e run ./bench --help
//
// One process on one core plays engines and their clients, and each contender runs between them on another core.
// Every event carries the time at which it was sent, and the kernel stamps its receipt, so the figures do not
// depend on when the load gets round to reading.
//
// A machine's speed drifts by more than most changes gain. So for CPU time a contender and the yardstick, nginx, run at
// the same time on the same core, each with an engine and clients of its own, and the drift falls on both alike. Delays
// and memory are measured one proxy at a time.
package main
