// Package measure follows one request from its bytes to its record: it forces usage, decodes the response,
// accounts for its tokens, undoes the forcing, and learns what the engine is.
//
// It opens no socket and reads no clock. A transport pushes bytes and times into a Session, and does what that
// answers. internal/relay and proxy/tokhttp are the two transports.
package measure

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/sync/semaphore"

	"github.com/tokwire/tokwire/internal/engines"
	"github.com/tokwire/tokwire/internal/measure/conversation"
)

const (
	defaultMaxBody          = 64 << 20
	defaultMaxEvent         = 16 << 20
	defaultMaxEvents        = 128 << 20
	defaultMaxConversations = 10000
	// defaultMaxArrivals is accounting's own default. The budget for arrivals needs to know it.
	defaultMaxArrivals = 131072
	// leastKeyBytes keeps out a key that could be guessed along with a prompt.
	leastKeyBytes = 16
)

// Config configures a Core. The zero value of each field is its default.
type Config struct {
	// Engine names the profile to use. Empty or "auto" recognises it.
	Engine string
	// Force is what to ask of the engine: "tokens", "usage" or "off".
	Force string
	// KeepUsage leaves the usage event in.
	KeepUsage bool
	// NoRetry turns off sending a request again whose reused connection failed at once.
	NoRetry bool
	// Labels maps the name of a record's label to the request header that holds its value.
	Labels map[string]string
	// Tags maps the name of a record's tag to its source: a constant, header:NAME, body:NAME or client.
	Tags map[string]string
	// Instance is written into every record.
	Instance string
	// BackendHeader is the response header that names the engine, in place of those that are known.
	BackendHeader string
	// FleetKey, if set, keys the fingerprints of conversations.
	FleetKey []byte
	// MaxConversations is how many conversations are remembered, unless NoConversations is set.
	MaxConversations int
	NoConversations  bool
	// MaxEvent bounds one event or one response that is not streamed, and MaxEvents all that are held at once.
	MaxEvent, MaxEvents int
	// MaxBody bounds a request that is decoded on the side. That draws on MaxEvents too.
	MaxBody int
	// MaxArrivals is how many arrivals one request keeps.
	MaxArrivals int

	Observers []Observer
	// After is time.After, for a transport that gives a client its last bytes before it calls Close.
	// A record then waits briefly for that of the turn before, if that is still being made. Close does not wait with it.
	After func(time.Duration) <-chan time.Time
	// GiveWay, if set, is called between the steps of a huge event, each of which may take milliseconds.
	GiveWay func()
	// Panicked, if set, is told of a panic in measuring or in an observer, on the goroutine that recovered from it.
	Panicked func(value any)
	// EventsFull, if set, is called when an event is relayed unread because MaxEvents is used up.
	EventsFull func()
	// Missed, if set, hears what a MissObserver does.
	Missed func(sentence string)
}

// Core is what all requests share: the settings, the observers and the budgets.
type Core struct {
	cfg           Config
	engine        *engines.Profile // nil unless one was named
	level         engines.Level
	labels        []label
	tags          []tag
	conversations *conversation.Table // nil if they are not followed
	events        *semaphore.Weighted // in bytes
	arrivals      *semaphore.Weighted // in entries

	endings     endings
	lateRecords sync.WaitGroup // those that wait for an earlier turn
	misses      misses
	zstdDecoder func() *zstd.Decoder
	scratches   sync.Pool
	hugeBuffers sync.Pool // see huge.go
}

type label struct{ name, header string }

// New checks the configuration.
func New(cfg Config) (*Core, error) {
	if min(cfg.MaxEvent, cfg.MaxEvents, cfg.MaxArrivals, cfg.MaxConversations) < 0 {
		return nil, errors.New("limits cannot be negative")
	}
	cfg.MaxBody = cmp.Or(cfg.MaxBody, defaultMaxBody)
	if cfg.FleetKey != nil && len(cfg.FleetKey) < leastKeyBytes {
		return nil, fmt.Errorf(`the fleet's key must have at least %d bytes: make one with "openssl rand -hex 32"`, leastKeyBytes)
	}
	cfg.BackendHeader = strings.ToLower(cfg.BackendHeader)
	if namesCredential(cfg.BackendHeader) {
		return nil, fmt.Errorf("the backend's header %s holds credentials, which must not reach records", cfg.BackendHeader)
	}
	cfg.MaxEvent = cmp.Or(cfg.MaxEvent, defaultMaxEvent)
	cfg.MaxArrivals = cmp.Or(cfg.MaxArrivals, defaultMaxArrivals)
	// A raised limit on one event would be of no use if the shared one stayed below it.
	// MaxEvent itself is listed in case the product overflows.
	cfg.MaxEvents = cmp.Or(cfg.MaxEvents, max(defaultMaxEvents, cfg.MaxEvent, rewriteCopies*cfg.MaxEvent))
	c := &Core{
		cfg:      cfg,
		events:   semaphore.NewWeighted(int64(cfg.MaxEvents)),
		arrivals: semaphore.NewWeighted(sharedArrivals),

		zstdDecoder: sync.OnceValue(newZstdDecoder),
	}
	if cfg.Engine != "" && cfg.Engine != "auto" {
		c.engine = engines.Named(cfg.Engine)
		if c.engine == nil {
			return nil, fmt.Errorf("unknown engine %q: use auto, %s", cfg.Engine, strings.Join(engines.Names(), ", "))
		}
	}
	var ok bool
	c.level, ok = engines.ParseLevel(cmp.Or(cfg.Force, engines.Tokens.String()))
	if !ok {
		return nil, fmt.Errorf("unknown force level %q: use tokens, usage or off", cfg.Force)
	}
	for name, header := range cfg.Labels {
		header = strings.ToLower(header)
		if namesCredential(header) {
			return nil, fmt.Errorf("label %s: the header %s holds credentials, which must not reach records or metrics", name, header)
		}
		c.labels = append(c.labels, label{name, header})
	}
	for name, source := range cfg.Tags {
		t, err := parseTag(name, source)
		if err != nil {
			return nil, err
		}
		if _, isLabel := cfg.Labels[name]; isLabel {
			return nil, fmt.Errorf("tag %s: a label has that name too: choose another", name)
		}
		c.tags = append(c.tags, t)
	}
	if !cfg.NoConversations {
		c.conversations = conversation.NewTable(cmp.Or(cfg.MaxConversations, defaultMaxConversations))
		if cfg.FleetKey != nil {
			c.conversations.Share(cfg.FleetKey)
		}
	}
	return c, nil
}

// MaxEvent returns the limit on one event, with its default.
func (c *Core) MaxEvent() int { return c.cfg.MaxEvent }

// Idle reports whether no request holds any of the shared budgets. Tests use it to find leaks.
func (c *Core) Idle() bool {
	isWhole := func(budget *semaphore.Weighted, size int64) bool {
		if !budget.TryAcquire(size) {
			return false
		}
		budget.Release(size)
		return true
	}
	return isWhole(c.events, int64(c.cfg.MaxEvents)) && isWhole(c.arrivals, sharedArrivals)
}
