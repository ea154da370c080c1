package stack

import (
	"net/url"
	"time"

	"github.com/tokwire/tokwire/proxy"
)

// Config says what Start starts. Its errors name the flags that these fields come from.
type Config struct {
	// Proxy configures the proxy. The stack sets its log, and calls its observers after the exporters.
	Proxy proxy.Config

	Routes        []Route        // reverse mode
	Forward       *proxy.Forward // forward mode, or nil for none
	ForwardListen string
	Web           Web
	ReusePort     bool // share every address with a process that takes over

	Records  string // a file, - for standard output, or empty for none
	Arrivals bool   // add every arrival to each record
	History  History

	Version  string
	LogLevel string   // empty for info
	Warnings []string // logged once the start has succeeded, so that a failure remains one line
}

// History configures the records that are kept for later.
type History struct {
	On   bool
	Dir  string // empty for the default
	Size int64
	Age  time.Duration
	// Upload is the address of a bucket, or empty.
	Upload string
}

// Route is one address of reverse mode and the engine behind it.
type Route struct {
	Listen   string
	Upstream string // [NAME=]URL
}

// Web configures the admin address.
type Web struct {
	Listen       string   // empty for none
	ExternalURL  *url.URL // nil if the page has no other address
	ConfigFile   string   // TLS and passwords
	Profiling    bool
	MaxLabelSets int // 0 for the default
}
