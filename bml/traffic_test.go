package bml

import (
	"fmt"
	"testing"

	"github.com/railyard-mpi/railyard/btl"
)

func TestTrafficSumsThePathsInUseAndOutlivesThem(t *testing.T) {
	s := tell(t, network("a", 2), network("b", 1))
	expect := func(want string) {
		t.Helper()
		if got := fmt.Sprint(s.Traffic()); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
	const nothing = "sent 0 frames, 0 bytes; 0 resends"
	expect("[a: no path in use; " + nothing + " b: no path in use; " + nothing + "]")

	path := s.route().Best()
	path.Send(&btl.Frame{Payload: make([]byte, 5)})
	path.CountRetransmit()
	const sent = "sent 1 frames, 5 bytes; 1 resends"
	expect("[a: paths 1 active; " + sent + " b: paths 1 standby; " + nothing + "]")

	s.fail("a", 1, btl.ScopePath)
	expect(fmt.Sprintf("[a: paths 1 down (to rank 1: %v); %s b: paths 1 active; %s]", path.down, sent, nothing))

	s.RemovePeer(1)
	expect("[a: no path in use; " + sent + " b: no path in use; " + nothing + "]")
}
