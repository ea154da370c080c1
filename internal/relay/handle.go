package relay

import (
	"context"
	"errors"
	"net/http"

	"github.com/tokwire/tokwire/internal/upstream"
	"github.com/tokwire/tokwire/internal/wire/http1"
)

// Router decides where the requests on a connection go.
type Router interface {
	// Route returns the route of a request, or a reply that refuses it.
	Route(req *Request) (Route, *ErrorReply)
}

// Connector is a Router that also serves CONNECT.
type Connector interface {
	// Connect returns when the tunnel is of no more use, or soon after ctx has ended.
	Connect(ctx context.Context, req *Request, t *Tunnel)
}

// Route is where one request goes.
type Route struct {
	Upstream *upstream.Upstream
	// Unread relays the request without measuring it, whatever its path.
	Unread bool
	// KeepHost passes the client's Host on, as it has named the engine itself.
	KeepHost bool
}

// Reverse is the Router of reverse mode, which sends every request to one upstream.
type Reverse struct{ Upstream *upstream.Upstream }

// Route implements Router.
func (r Reverse) Route(*Request) (Route, *ErrorReply) { return Route{Upstream: r.Upstream}, nil }

// handle serves a request whose head has been read. It returns a reply if the client needs one of ours,
// and whether the connection is fit for another request.
func (s *Server) handle(c *client, line requestLine, fields []byte) (reply *ErrorReply, keepAlive bool) {
	x := s.borrowExchange()
	defer func() {
		// One request's fault must not end the others.
		if v := recover(); v != nil {
			LogPanic(&s.cfg.TrafficLog, v)
			x.abandon()
			c.mustReset = true
		}
	}()
	head := borrow[http1.Head](&s.requestHeads)
	defer s.requestHeads.Put(head)
	req := &x.req
	*req = Request{Head: head, requestLine: line}
	if reply := req.parse(fields); reply != nil {
		return reply, false
	}
	if req.isMethod(http.MethodConnect) {
		return s.connect(c, req), false
	}
	route, reply := c.router.Route(req)
	if reply != nil {
		return reply, false
	}
	reply, keepAlive = x.run(c, route)
	if c.toPark != nil {
		return nil, false
	}
	if reply != nil && s.wantsClose() {
		keepAlive = false
	}
	s.exchanges.Put(x)
	return reply, keepAlive
}

// wantsClose reports whether responses should end their connections: because we are about to stop,
// or because other clients wait for a descriptor.
func (s *Server) wantsClose() bool { return s.draining.Load() || s.clients.waiting.Load() > 0 }

func (s *Server) connect(c *client, req *Request) *ErrorReply {
	connector, ok := c.router.(Connector)
	if !ok {
		return NewErrorReply(http.StatusMethodNotAllowed, "CONNECT is served only on the address of --forward-listen")
	}
	connector.Connect(s.alive, req, &Tunnel{Stream: c.takeStream(), client: c})
	return nil
}

// parse reads a request's header fields and target. It returns a reply if they cannot be relayed safely.
func (r *Request) parse(fields []byte) *ErrorReply {
	err := r.Parse(fields)
	switch {
	case errors.Is(err, http1.ErrCoding):
		return NewErrorReply(http.StatusNotImplemented, err.Error())
	case err != nil:
		return NewErrorReply(http.StatusBadRequest, err.Error())
	case r.isMethod(http.MethodConnect):
		r.Authority = r.target
	case !r.splitTarget():
		return NewErrorReply(http.StatusBadRequest, "the request target is malformed")
	}
	return nil
}
