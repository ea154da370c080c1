package relay

import (
	"bytes"
	"strings"
	"testing"

	"github.com/rs/zerolog"
)

func TestAPanicAfterALoanIsCaught(t *testing.T) {
	var log bytes.Buffer
	x := &exchange{server: &Server{cfg: Config{TrafficLog: zerolog.New(&log)}}} // it has no client
	parked, keepAlive := x.resume(nil)
	if parked || keepAlive || !x.parking.panicked || !strings.Contains(log.String(), "finishLastRead") {
		t.Errorf("parked is %v, keepAlive is %v, and the log says %s", parked, keepAlive, &log)
	}
}
