package bml

import (
	"testing"

	"github.com/railyard-mpi/railyard/btl"
)

// stillOpening is a module whose paths take no frame yet.
type stillOpening struct{ btl.Module }

func (stillOpening) Send(int, *btl.Frame) (btl.Result, error) { return btl.Full, nil }

// On a busy machine shm's handshake can take longer than tcp's.
func TestADurablePathThatIsSlowToOpenIsGivenTime(t *testing.T) {
	a := network("a", 2)
	a.info.Delivery = btl.Durable
	s := tell(t, a, network("b", 1))
	s.route().Best().module = stillOpening{a}
	s.interest = Sending
	s.pass(idleProbe)
	s.owner()
	s.pass(idleProbe)
	s.owner("path down a")
}
