package reliable_test

import (
	"strings"
	"testing"

	"github.com/railyard-mpi/railyard/pml/internal/conntest"
	"github.com/railyard-mpi/railyard/pml/internal/credit"
	"github.com/railyard-mpi/railyard/pml/internal/reliable"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

func TestFramesThatComeEarlyWaitForTheirTurn(t *testing.T) {
	p := newPair(t, conntest.Trusted())
	frames := p.send("a", "b", "c", "d")
	frames[3].Deliver()
	frames[1].Deliver()
	frames[1].Deliver()
	p.expectReceived("")
	frames[0].Deliver()
	p.expectReceived("ab")
	frames[2].Deliver()
	frames[0].Deliver()
	p.expectReceived("abcd")
	p.expectStats(reliable.Stats{Duplicate: 2})
}

func TestAPeerThatBreaksTheProtocolIsAtFault(t *testing.T) {
	sound := func() wire.Header { return forge(wire.Bare(data), first, first, 0) }
	unknown := sound()
	unknown[0] = byte(wire.Kinds)
	for _, c := range []struct {
		header wire.Header
		fault  string
	}{
		{sound()[:wire.PrefixSize-1], "cut short"},
		{append(sound(), 0), "wrong length"},
		{forge(wire.Bare(wire.KindStatus), 0, first, 0)[:wire.PrefixSize], "wrong length"},
		{unknown, "unknown kind"},
		{forge(wire.Status{}.Encode(), 0, first+1, 0), "never sent"},
		{forge(wire.Bare(data), 1<<21, first, 0), "too far ahead"},
	} {
		p := newPair(t, conntest.Trusted())
		p.inject(c.header)
		if got := p.sender.Faults; len(got) != 1 || !strings.Contains(got[0], c.fault) || len(p.sender.Arrivals) > 0 || p.sender.Conn.EverAcked() {
			t.Errorf("the faults are %q, and %d frames were acted on; want %q", got, len(p.sender.Arrivals), c.fault)
		}
	}
}

func TestAStatusThatTellsOfFramesNeverSentHarmsNothing(t *testing.T) {
	p := newPair(t, conntest.BestEffort())
	p.send("a", "b")[0].Drop()
	all := wire.Status{Early: [4]uint64{1<<64 - 1, 1<<64 - 1, 1<<64 - 1, 1<<64 - 1}}
	p.inject(forge(all.Encode(), 0, first, 0))
	p.inject(forge(all.Encode(), 0, first, 0))
	p.Run(p.PeerTimeout() / 2)
	p.expectReceived("ab")
	p.expectIdle()
}

func TestCreditIsTakenFromEveryFrameUnlessItsAckShowsItToBeOld(t *testing.T) {
	p := newPair(t, conntest.Sound())
	p.send("a")
	const fresh, stale = 2 * credit.MaxFloor, 8 * credit.MaxFloor
	p.inject(forge(wire.Status{}.Encode(), 0, first+1, fresh))
	p.inject(forge(wire.Status{}.Encode(), 0, first, stale))
	if a := &p.sender.Allowance; !a.Covers(fresh) || a.Covers(stale) || p.sender.Conn.Acked() != first+1 {
		t.Errorf("the allowance is %+v, and the ack %d", a, p.sender.Conn.Acked())
	}
	if got := p.Only(data).Credit; got != p.sender.Account.Granted() {
		t.Errorf("the frame that was sent grants %d", got)
	}
}

// FuzzHeaders gives any header to a rank that has frames in flight. It must not panic, and its
// ack must stay among the frames that it has sent.
func FuzzHeaders(f *testing.F) {
	f.Add([]byte(forge(wire.Status{Early: [4]uint64{3}}.Encode(), 0, first, 0)))
	f.Add([]byte(forge(wire.Bare(data), 9, 0, 0)))
	f.Add([]byte(forge(wire.Bare(data), first, 9, 0)))
	f.Fuzz(func(t *testing.T, header []byte) {
		rail := conntest.BestEffort()
		rail.Intact = true
		p := newPair(t, rail)
		p.send("a", "b", "c")
		p.inject(header)
		p.inject(header)
		if c := &p.sender.Conn; uint(c.Unacked()) > 3 || p.Ranks[0].Endpoint.KeptBytes() != c.Unacked() {
			t.Errorf("%d frames are unacknowledged, and %d bytes kept", c.Unacked(), p.Ranks[0].Endpoint.KeptBytes())
		}
	})
}
