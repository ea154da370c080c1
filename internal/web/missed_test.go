package web

import (
	"strings"
	"testing"
)

func TestLivePageSaysWhyTrafficIsNotMeasured(t *testing.T) {
	l := newLive(t)
	l.Unmeasured("engine", "upgrade")
	l.Missed("on engine, a WebSocket is relayed unread")
	poll := get(t, l, "ask=present")
	said := poll.Get("missed").Raw == `["Not measured: on engine, a WebSocket is relayed unread."]`
	if !said || strings.Contains(poll.Get("empty.hint").Str, "/v1/models") {
		t.Error(poll)
	}
}
