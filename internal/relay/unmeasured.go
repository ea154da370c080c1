package relay

import (
	"fmt"
	"net/http"

	"github.com/tokwire/tokwire/internal/measure"
)

// OnlyTunnelled is why the inference at a host of forward mode is not measured.
const OnlyTunnelled = "all is relayed unread, as --intercept does not name that host"

// countUnmeasured tells of a request that has no session, and why if it looks like inference.
func (x *exchange) countUnmeasured() {
	u := x.route.Upstream.Measure
	switch {
	case x.opensSocket:
		return
	case x.upgrading():
		u.Unmeasured(measure.UnmeasuredUpgrade)
	default:
		u.Unmeasured(measure.UnmeasuredRoute)
	}
	if api, _ := x.req.api(); api != "" || x.req.wantsResponsesSocket() && x.route.Unread {
		u.Missed(OnlyTunnelled)
		return
	}
	route := measure.InferenceRoute(x.req.path(), x.body.held.Data)
	switch {
	case route == "":
	case x.upgrading():
		u.Missed("the WebSocket whose path ends in " + route + " is relayed unread, as only those of the Responses API are measured")
	case x.req.isMethod(http.MethodPost):
		u.Missed("requests whose path ends in " + route + " are relayed unread, as that is not the route of a measured API")
	}
}

// countFailedHandshake tells of a WebSocket that never opened, and so has no turn to show the failure.
func (x *exchange) countFailedHandshake(reply *ErrorReply) {
	u := x.route.Upstream.Measure
	u.Unmeasured(measure.UnmeasuredUpgrade)
	switch {
	case reply != nil:
		u.Missed(fmt.Sprintf("a WebSocket of the Responses API did not open, as the upstream gave no answer (status %d)", reply.Status))
	case x.gotHead:
		u.Missed(fmt.Sprintf("a WebSocket of the Responses API did not open, as the upstream answered with status %d", x.status))
	}
}
