package history

import (
	"cmp"

	"github.com/tokwire/tokwire/accounting"
)

// These are the names by which a grouping or a filter takes a record's [Replica].
const (
	byReplica = "replica"
	// OwnReplica is the page's. No label can have that name, and so take its place.
	OwnReplica = "upstream replica"
)

// Replica names the engine that answered, among those of a fleet. A router's word for it comes first. Every sidecar's
// engine has the same address, so one on loopback is known by its instance.
func Replica(r *accounting.Record) string {
	if r.Backend == "" && r.Loopback && r.Instance != "" {
		return r.Instance + "/" + r.Upstream
	}
	return cmp.Or(r.Backend, r.Upstream)
}
