package relay

import (
	"net"

	"github.com/tokwire/tokwire/internal/wire/http1"
)

// appendRequestHead appends the head that the engine gets, for a body of this length. docs/production.md lists the changes.
func (x *exchange) appendRequestHead(dst []byte, length int64) []byte {
	req := &x.req
	u := x.route.Upstream
	outerCredentials, viaOuterProxy := u.ViaOuterProxy()

	dst = append(dst, req.method...)
	dst = append(dst, ' ')
	if viaOuterProxy {
		dst = append(dst, "http://"...)
		dst = append(dst, u.Host...)
	}
	dst = append(dst, u.Prefix(req.target)...)
	dst = append(dst, req.target...)
	dst = append(dst, " HTTP/1.1\r\n"...)

	dst = x.appendHost(dst)
	dst = x.appendRequestFields(dst, length)
	if x.upgrading() {
		dst = append(dst, "Connection: Upgrade\r\n"...)
		dst = http1.AppendField(dst, "Upgrade", req.Get("upgrade"))
	}
	dst = append(dst, outerCredentials...)
	return append(dst, "\r\n"...)
}

// appendHost keeps the client's Host when both ends are on loopback, so that Ollama's guard against
// DNS rebinding still sees it, and when the client has signed it.
func (x *exchange) appendHost(dst []byte) []byte {
	allLocal := x.client.loopback && x.route.Upstream.Loopback
	keep := x.route.KeepHost || allLocal || x.signature.CoversHost
	host := x.req.Get("host")
	switch {
	case keep && x.req.Authority != "":
		return http1.AppendField(dst, "Host", x.req.Authority)
	case keep && len(host) > 0:
		return http1.AppendField(dst, "Host", host)
	}
	return http1.AppendField(dst, "Host", x.route.Upstream.Host)
}

func (x *exchange) appendRequestFields(dst []byte, length int64) []byte {
	req := &x.req
	mayChange := !x.signature.Present
	clientIP, forwardedAt := x.forwardedFor()
	framed := false
	for i := range req.Fields {
		f := &req.Fields[i]
		switch {
		case f.Is("host"), f.Is("http2-settings"):
		case mayChange && f.Is("expect") && http1.Equal(f.Value, "100-continue"): // we have answered it
		case mayChange && x.api != "" && f.Is("accept-encoding"):
			dst = http1.AppendField(dst, f.Name, "identity")
		case !framed && f.Frames(length):
			dst = f.AppendFraming(dst, length)
			framed = true
		case f.Is("te") && http1.Lists(f.Value, []byte("trailers")):
			dst = append(dst, "TE: trailers\r\nConnection: TE\r\n"...)
		case i == forwardedAt:
			dst = http1.AppendField(dst, f.Name, string(f.Value)+", "+clientIP)
		case !req.HopByHop(f):
			dst = http1.AppendField(dst, f.Name, f.Value)
		}
	}
	if !framed {
		dst = http1.AppendLength(dst, length)
	}
	if clientIP != "" && forwardedAt < 0 {
		dst = http1.AppendField(dst, "X-Forwarded-For", clientIP)
	}
	return dst
}

// forwardedFor returns the address to add to X-Forwarded-For, or "", and the index of the field that it goes on,
// or -1. That is the last such field, since an engine trusts the last address.
func (x *exchange) forwardedFor() (clientIP string, field int) {
	if !x.server.cfg.ForwardedFor {
		return "", -1
	}
	clientIP = x.clientIP()
	if clientIP == "" {
		return "", -1
	}
	field = -1
	for i := range x.req.Fields {
		if f := &x.req.Fields[i]; f.Is("x-forwarded-for") && !x.req.HopByHop(f) {
			field = i
		}
	}
	if field >= 0 && x.signature.Present {
		return "", -1 // the client's own may be signed
	}
	return clientIP, field
}

// clientIP returns the client's address, or "" on a unix socket.
func (x *exchange) clientIP() string {
	if addr, isTCP := x.client.out.RemoteAddr().(*net.TCPAddr); isTCP {
		return addr.IP.String()
	}
	return ""
}
