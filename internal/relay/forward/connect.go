package forward

import (
	"context"
	"io"
	"net/http"

	"github.com/tokwire/tokwire/internal/engines"
	"github.com/tokwire/tokwire/internal/measure"
	"github.com/tokwire/tokwire/internal/relay"
	"github.com/tokwire/tokwire/internal/upstream"
)

// decision is what becomes of a CONNECT request. Exactly one of its fields is set.
type decision struct {
	refuse    *relay.ErrorReply
	intercept func()        // answers the request, and serves the tunnel
	relayTo   *relay.Stream // the far end of a tunnel that is not read
}

// Connect implements relay.Connector.
func (r *Router) Connect(ctx context.Context, req *relay.Request, t *relay.Tunnel) {
	r.connects.serve(ctx, req, t)
}

// decide refuses a CONNECT request, intercepts it or connects it.
func (r *Router) decide(ctx context.Context, req *relay.Request, t *relay.Tunnel) decision {
	to, reply := r.permit(req, true)
	switch {
	case reply != nil:
		return decision{refuse: reply}
	case r.intercept.match(to) && r.signer == nil:
		message := "decrypting " + to.name() + " needs a CA: make one with tokwire ca, and give it with --ca-dir"
		return decision{refuse: relay.NewErrorReply(http.StatusForbidden, message)}
	case r.intercept.match(to):
		return decision{intercept: func() { r.serveIntercepted(t, to) }}
	}
	far, err := r.cfg.Dialer.DialTunnel(ctx, to.address())
	if err != nil {
		return decision{refuse: relay.DialFailure(r.cfg.Dialer, to.name(), err)}
	}
	r.cfg.Core.Unmeasured(to.name(), measure.UnmeasuredTunnel)
	if engines.ByHost(to.host) != nil {
		r.cfg.Core.Missed(to.name(), relay.OnlyTunnelled)
	}
	return decision{relayTo: &relay.Stream{Conn: far.Conn}}
}

// serveIntercepted serves the requests inside a tunnel as reverse mode would.
func (r *Router) serveIntercepted(t *relay.Tunnel, to destination) {
	if _, err := io.WriteString(t, "HTTP/1.1 200 Connection established\r\n\r\n"); err != nil {
		return
	}
	err := t.Serve(r.signer.config(to.host), func(secure bool) relay.Router {
		to.secure = secure
		return tunnelRouter{r.upstream(to)}
	})
	if err != nil {
		r.cfg.Log.Warn().Str("host", to.name()).Err(err).Msg("a client ended the TLS handshake: does it trust tokwire's CA?")
	}
}

// tunnelRouter routes the requests inside an intercepted tunnel.
type tunnelRouter struct{ upstream *upstream.Upstream }

// Route refuses a request that names another host. The connection would go to the tunnel's host anyway,
// but a front end there could route by that name.
func (r tunnelRouter) Route(req *relay.Request) (relay.Route, *relay.ErrorReply) {
	if !r.leadsTo(req.Authority) || !r.leadsTo(string(req.Get("host"))) {
		return relay.Route{}, relay.NewErrorReply(http.StatusMisdirectedRequest, "this tunnel leads only to "+r.upstream.Name)
	}
	return relay.Route{Upstream: r.upstream, KeepHost: true}, nil
}

func (r tunnelRouter) leadsTo(authority string) bool {
	if authority == "" || authority == r.upstream.Hostname() {
		return true
	}
	to, _ := parseDestination(authority, r.upstream.TLS)
	return to.address() == r.upstream.Address
}
