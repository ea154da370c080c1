package proxy

import (
	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/measure"
)

// Observer is told what the proxy sees. Its methods are called from many requests at once, and must not block.
// The calls for one request come one after another, on a goroutine that serves no other request meanwhile,
// apart from the other turns of the same WebSocket.
//
// The pointer to a record identifies its request. Until Ended the proxy still writes to the record, so it may
// be read only during a call. From Ended on the proxy leaves it alone, and it may be kept.
type Observer interface {
	// Started is called once for each request to a measured API, before it is sent. The record has its time,
	// id, upstream, API, labels and the request's model.
	Started(r *accounting.Record)
	// Arrived is called at the first sign of a token, then a few times a second while more come.
	// tokens is the growth of the server's running count since the last call, and 0 if there is no such count.
	// The record also has its status, its engine and, if the stream has named it yet, the response's model.
	//
	// It has TTFTMs as soon as that is known, and a call comes at once to say so. With the note ttft_upper_bound,
	// later events may still lower the time or prove it exact. Without that note, the time is final.
	Arrived(r *accounting.Record, tokens int)
	// Ended is called once for each Started, with the whole record, arrivals included.
	Ended(r *accounting.Record)
	// Unmeasured is called for a request that was relayed without being read.
	// The reason is route, upgrade, encoding or tunnel.
	Unmeasured(upstream, reason string)
	// Retried is called when a request is sent again. The reason is refusal or connection.
	Retried(upstream, reason string)
}

// OnEnd returns an Observer that calls f with each finished record, and ignores all else. f must not block.
func OnEnd(f func(*accounting.Record)) Observer { return measure.OnEnd(f) }
