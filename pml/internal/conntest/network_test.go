package conntest_test

import (
	"testing"

	"github.com/railyard-mpi/railyard/pml/internal/conntest"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

func TestAFrameIsHeldUntilTheTestDeliversIt(t *testing.T) {
	for _, rail := range []conntest.Rail{conntest.Trusted(), conntest.Sound(), conntest.BestEffort()} {
		n := conntest.New(t, conntest.Config{Ranks: 3, Rails: []conntest.Rail{rail}})
		n.Peer(0, 2).Conn.QueueWith(wire.Bare(wire.KindNext), []byte("hello"))
		n.Progress()
		if got := n.Peer(2, 0).Arrivals; len(got) != 0 {
			t.Fatalf("%v: %v arrived by itself", rail.Delivery, got)
		}
		n.Only(wire.KindNext).Deliver()
		n.Run(2 * n.PeerTimeout())
		if got := n.Peer(2, 0).Arrivals; len(got) != 1 || string(got[0].Payload) != "hello" {
			t.Errorf("%v: %v arrived", rail.Delivery, got)
		}
		if p := n.Peer(0, 2); p.Conn.Busy() || p.GivenUp != nil {
			t.Errorf("%v: the sender is busy: %v, and has given up: %v", rail.Delivery, p.Conn.Busy(), p.GivenUp)
		}
	}
}
