package relay

import (
	"strings"

	"github.com/tokwire/tokwire/internal/measure"
	"github.com/tokwire/tokwire/internal/measure/force"
	"github.com/tokwire/tokwire/internal/wire/http1"
	"github.com/tokwire/tokwire/sseparse"
)

type requestLine struct {
	method string
	target string
	http11 bool
}

// Request is a request's head. Its slices last until the request has been served.
type Request struct {
	*http1.Head
	requestLine
	// Authority is the host that CONNECT or a target in absolute form names. It outranks Host.
	Authority string
	// Secure is set if that target's scheme was https.
	Secure bool
}

// splitTarget takes the scheme and authority off a target in absolute form. It reports whether the target is valid.
func (r *Request) splitTarget() bool {
	if strings.HasPrefix(r.target, "/") || r.target == "*" {
		return true
	}
	scheme, rest, _ := strings.Cut(r.target, "://")
	r.Secure = strings.EqualFold(scheme, "https")
	if !r.Secure && !strings.EqualFold(scheme, "http") {
		return false
	}
	end := strings.IndexAny(rest+"/", "/?")
	r.Authority = rest[:end]
	r.target = rest[end:]
	if !strings.HasPrefix(r.target, "/") {
		r.target = "/" + r.target
	}
	return r.Authority != ""
}

func (r *Request) isMethod(method string) bool { return r.method == method }

func (r *Request) path() string {
	path, _, _ := strings.Cut(r.target, "?")
	return path
}

func (r *Request) api() (api sseparse.API, resumed bool) {
	path, query, _ := strings.Cut(r.target, "?")
	return measure.APIOf(r.method, path, query)
}

func (r *Request) wantsResponsesSocket() bool {
	return http1.Equal(r.Get("upgrade"), "websocket") && sseparse.APIOf(r.path()) == sseparse.Responses
}

// wantsUpgrade leaves out h2c: the engine is spoken to in HTTP/1.1, and uvicorn loses the body when offered that.
func (r *Request) wantsUpgrade() bool {
	if !r.Upgrade || !r.http11 {
		return false
	}
	protocols := r.Get("upgrade")
	return len(protocols) > 0 && !http1.Lists(protocols, []byte("h2c"))
}

// wantsClose reports whether the client will send no further request on its connection.
func (r *Request) wantsClose() bool {
	if r.http11 {
		return r.Close
	}
	return r.Close || !r.KeepAlive
}

func (r *Request) expectsContinue() bool {
	return r.http11 && http1.Equal(r.Get("expect"), "100-continue")
}

func (r *Request) signature() force.Signature {
	var s force.Signature
	for i := range r.Fields {
		s.AddHeader(r.Fields[i].Name, r.Fields[i].Value)
	}
	if _, query, ok := strings.Cut(r.target, "?"); ok {
		s.AddQuery(query)
	}
	return s
}
