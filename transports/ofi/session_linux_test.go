package ofi

import (
	"math"
	"slices"
	"testing"

	"github.com/railyard-mpi/railyard/transports/ofi/internal/wire"
)

func TestASessionCountsAcrossTheWrap(t *testing.T) {
	var sender, receiver session
	oldAck := receiver.stamp(wire.Ping)
	for total := 0; total < 2*math.MaxUint16; {
		// A few go alone, so that the wrap falls inside a window.
		var flight []wire.Prefix
		for sender.hasRoom() && (total > 0 || len(flight) < 5) {
			flight = append(flight, sender.stamp(wire.Data))
		}
		if total > 0 && len(flight) != window {
			t.Fatalf("after %d messages there was room for %d, want %d", total, len(flight), window)
		}
		for i, p := range slices.Backward(flight) {
			must(t, receiver.hear(p))
			if receiver.missing() != (i > 0) {
				t.Fatalf("after %d messages and with %d on their way, missing is %t", total, i, receiver.missing())
			}
		}
		if total > 0 && !receiver.owesAck() {
			t.Fatalf("after %d messages, a whole window needs no ack", total)
		}
		ack := receiver.stamp(wire.Ping)
		must(t, sender.hear(ack))
		must(t, sender.hear(oldAck))
		if !sender.settled() {
			t.Fatalf("after %d messages, the ack has not settled the sender", total)
		}
		total, oldAck = total+len(flight), ack
	}
}
