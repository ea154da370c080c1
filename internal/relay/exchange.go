package relay

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/measure"
	"github.com/tokwire/tokwire/internal/measure/force"
	"github.com/tokwire/tokwire/internal/note"
	"github.com/tokwire/tokwire/internal/upstream"
	"github.com/tokwire/tokwire/internal/wire/http1"
	"github.com/tokwire/tokwire/internal/wire/sock"
	"github.com/tokwire/tokwire/sseparse"
)

// leftPatience is how long a write still waits for a client that has closed its side.
const leftPatience = 20 * time.Millisecond

// exchange is one request and its response. Exchanges are reused.
type exchange struct {
	server  *Server
	session measure.Session
	exchangeState

	// These are made once, so that a request allocates none.
	onLeft, onCut func()

	// Other goroutines reach the exchange through these.
	mu          sync.Mutex
	engine      *upstream.Conn
	cancelDial  context.CancelFunc
	interrupted atomic.Int32 // an ending
	bodyRead    atomic.Bool  // nothing more is to be read from the client
	responding  atomic.Bool  // the engine's response has begun and not ended
}

// exchangeState is zero between requests.
type exchangeState struct {
	client *client
	attempt

	// Of the response that the client gets. A later attempt can continue it.
	answered    bool  // the client has been given a head
	length      int64 // the body's framing towards the client
	closing     bool  // the client's connection ends with this response
	undelivered bool  // a write to the client failed

	req         Request
	route       Route
	api         sseparse.API // empty if the request is not measured
	resumed     bool
	opensSocket bool // the request asks for a WebSocket that is measured
	signature   force.Signature
	body        requestBody
}

// attempt is one sending of the request, and the response to that.
type attempt struct {
	end ending
	err error

	gotFirstByte bool
	gotHead      bool
	response     http1.Body       // its body's framing
	gathered     *measure.Scratch // for the client, between reads that follow each other at once
	silentSince  time.Time        // when we last began to wait for the engine, if that has a limit
	tickAt       time.Time        // the session's deadline, as the wait was last set up
	lingerUntil  time.Time        // after the client has left a finished answer

	parking parkState

	status     int    // of the response
	extensions string // that a 101 has agreed to
	headEnd    http1.HeadEnd
	partial    []byte // a head that is not whole yet, or what followed a 101
	heldError  *heldError
	reusable   bool

	sentAt       time.Time
	sender       *sender // nil if the request was written at once
	bodyReleased bool
}

func (s *Server) borrowExchange() *exchange {
	x := borrow[exchange](&s.exchanges)
	if x.server == nil {
		x.server = s
		x.onCut = func() { x.interrupt(shutDown) }
		x.onLeft = func() {
			x.interrupt(clientLeft)
			x.client.out.LosePatience(leftPatience)
		}
	}
	return x
}

// run relays x.req. It returns our own reply if the engine gave none, and whether the client's connection is fit
// for another request. A stream that a loop can take is left in c.toPark instead.
func (x *exchange) run(c *client, route Route) (reply *ErrorReply, keepAlive bool) {
	x.begin(c, route)
	err := x.holdBody()
	x.openSession(err)
	if err != nil {
		x.end = x.uploadEnding(err)
		return x.conclude()
	}
	if x.body.whole {
		x.bodyEnded()
	}
	if len(x.body.held.Data) > pieceSize {
		x.server.cfg.Sockets.GiveWay() // checking its JSON has taken a while
	}
	toPark := route.Upstream.Measure.Drive((*attempts)(x))
	if toPark {
		x.keepRequest()
		c.toPark = x
		return nil, false
	}
	return x.conclude()
}

// conclude ends a request that has an ending. It returns what run does.
func (x *exchange) conclude() (reply *ErrorReply, keepAlive bool) {
	reply = x.errorReply()
	if x.end != switched && x.opensSocket {
		x.countFailedHandshake(reply)
	}
	x.session.Close(time.Now(), x.recordEnding(reply))

	// The record is out, so a slow client or a slow upload holds up nothing but itself.
	uploaded := x.finishUpload()
	x.body.release(x.server.bodies)
	if x.client.out.Flush() != nil {
		x.undelivered = true
	}
	return reply, x.finish(reply != nil, uploaded)
}

func (x *exchange) begin(c *client, route Route) {
	x.client = c
	x.route = route
	x.signature = x.req.signature()
	if !route.Unread {
		x.api, x.resumed = x.req.api()
	}
	x.interrupted.Store(int32(running))
	x.bodyRead.Store(false)
	c.whenCut(x.onCut)
	c.out.SetBuffering(x.api != "")
}

// openSession starts measuring. uploadErr is why the body could not be read, if it could not.
func (x *exchange) openSession(uploadErr error) {
	if x.api == "" {
		x.opensSocket = !x.route.Unread && x.upgrading() && x.req.wantsResponsesSocket()
		x.countUnmeasured()
		return
	}
	req := x.describeRequest()
	if uploadErr != nil {
		req.Held = measure.HeldBroken
	} else if !x.body.whole {
		req.Held = measure.HeldTooLarge
	}
	x.session.Open(x.route.Upstream.Measure, &req)
}

func (x *exchange) describeRequest() measure.Request {
	req := measure.Request{
		Began:     x.client.began,
		API:       x.api,
		Path:      x.route.Upstream.Prefix(x.req.target) + x.req.path(),
		Header:    x.req.Head,
		Body:      x.body.held.Data,
		Signed:    x.signature.Present,
		Transport: x.client.transport,
		Resumed:   x.resumed,
	}
	if x.server.cfg.Core.TagsClient() {
		req.Client = x.clientIP()
	}
	return req
}

// finish hands the connection back, and reports whether it is fit for another request.
func (x *exchange) finish(replied, uploaded bool) (keepAlive bool) {
	c := x.client
	c.out.Unwatch()
	c.out.SetBuffering(false)
	c.whenCut(nil)

	delivered := x.end == completed && !x.undelivered
	cutShort := x.answered && !delivered && x.end != switched
	c.mustReset = cutShort && x.length == http1.UntilClose

	// A client that has left may have sent another request first, which is due its record.
	keepAlive = delivered && uploaded && !x.closing
	if replied {
		keepAlive = !x.undelivered && !x.req.wantsClose()
	}
	if !x.bodyRead.Load() || x.interruption() == shutDown {
		keepAlive = false
	}
	x.exchangeState = exchangeState{}
	return keepAlive
}

// abandon gives up the request after a panic, so that its record comes out and nothing stays open or allocated.
func (x *exchange) abandon() {
	if x.client == nil {
		return // it had not begun
	}
	x.client.whenCut(nil)
	if x.engine != nil {
		x.engine.Abort()
	}
	x.stopSender()
	x.client.out.Unwatch()
	x.releaseHeldError()
	x.session.Reading().Do() // it may still need the body
	x.body.release(x.server.bodies)
	x.session.Close(time.Now(), measure.Ending{Outcome: accounting.Truncated, Note: note.MeasurePanic})
}

func (x *exchange) upgrading() bool { return x.api == "" && x.body.whole && x.req.wantsUpgrade() }

// connect returns nil, and sets the ending, if there is to be no connection.
func (x *exchange) connect(reuse bool) *upstream.Conn {
	u := x.route.Upstream
	var engine *upstream.Conn
	if reuse {
		engine = u.Idle(time.Now(), !x.body.whole)
	}
	if engine != nil && !x.couldSendAgain() {
		// A new connection cannot turn out to be closed. It takes this one's place, so that the pool does not grow.
		engine.Abort()
		engine = nil
	}
	if engine == nil {
		engine, x.err = x.dial()
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.cancelDial = nil
	x.end = x.interruption()
	switch {
	case x.end != running && engine != nil:
		engine.Abort()
	case x.end != running:
	case sock.OutOfDescriptors(x.err):
		x.end = noDescriptors
	case x.err != nil:
		x.end = unconnected
		u.Lost()
	default:
		x.engine = engine
	}
	return x.engine
}

// dial works on a goroutine of its own. Resolving and TLS need a deep stack, which an open stream should not keep.
func (x *exchange) dial() (engine *upstream.Conn, err error) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	x.mu.Lock()
	x.cancelDial = cancel
	if x.interruption() != running {
		cancel()
	}
	x.mu.Unlock()
	var dialling sync.WaitGroup
	dialling.Go(func() { engine, err = x.server.dial(ctx, x.route.Upstream) })
	dialling.Wait()
	return engine, err
}

// dial connects to an upstream. If the process has no descriptor left, it frees some and tries again,
// for as long as connecting may take.
func (s *Server) dial(ctx context.Context, u *upstream.Upstream) (*upstream.Conn, error) {
	giveUp := time.Now().Add(s.cfg.Dialer.ConnectTimeout())
	for {
		engine, err := u.Dial(ctx)
		if !sock.OutOfDescriptors(err) || time.Now().After(giveUp) {
			return engine, err
		}
		s.freeDescriptors()
		select {
		case <-time.After(20 * time.Millisecond):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// interrupt ends whatever the exchange waits for. It may be called from any goroutine, and the first reason counts.
func (x *exchange) interrupt(why ending) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.interrupted.CompareAndSwap(int32(running), int32(why))
	if x.cancelDial != nil {
		x.cancelDial()
	}
	if x.engine != nil {
		x.engine.Wake()
	}
}

func (x *exchange) interruption() ending { return ending(x.interrupted.Load()) }
