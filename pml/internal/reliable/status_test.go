package reliable_test

import (
	"errors"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/pml/internal/conntest"
	"github.com/railyard-mpi/railyard/pml/internal/reliable"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// heardOnStandby returns a pair whose receiver has last heard the sender on its second rail.
func heardOnStandby(t *testing.T) *pair {
	t.Helper()
	p := newPair(t, conntest.Sound(), conntest.Sound())
	p.Ranks[0].Modules[0].Break(1)
	p.send("a")[0].Deliver()
	return p
}

func TestAnAckGoesWhereThePeerWasHeardAndWaitsThereForRoom(t *testing.T) {
	p := heardOnStandby(t)
	module := p.Ranks[1].Modules[1]
	module.SetFull(true)
	p.receiver.Conn.Tick()
	p.receiver.Conn.Tick()
	p.Progress()
	module.SetFull(false)
	p.Progress()
	p.receiver.Conn.SendStatus()
	if f := p.Only(wire.KindStatus); f.Rail != 1 || f.Ack != first+1 || f.Flags&wire.FlagAckNow != 0 {
		t.Errorf("%v has the prefix %+v", f, f.Prefix)
	}
}

func TestTheReturnPathIsWhereThePeerWasHeardOrElseTheBest(t *testing.T) {
	p := heardOnStandby(t)
	c := &p.receiver.Conn
	for _, rail := range []int{1, 0} {
		if c.ReturnPath() != p.receiver.Path(rail) {
			t.Fatalf("the return path is not on rail %d", rail)
		}
		p.Ranks[1].Modules[rail].SetFull(true)
		c.SendOn(p.receiver.Path(rail), &reliable.Outgoing{Frame: wire.Status{}.Encode()})
	}
	if c.ReturnPath() != nil {
		t.Error("there is a return path, though all are full")
	}
}

func TestAnotherFrameCanAnswerInThePlaceOfAStatus(t *testing.T) {
	p := heardOnStandby(t)
	c, module, dismissal := &p.receiver.Conn, p.Ranks[1].Modules[1], wire.Bare(wire.KindDismissal)
	c.AnswerWhereHeard()
	module.SetFull(true)
	c.AnswerWith(dismissal)
	module.SetFull(false)
	c.AnswerWith(dismissal)
	c.AnswerWith(dismissal)
	p.Progress()
	if f := p.Only(wire.KindDismissal); f.Rail != 1 || len(p.Held(wire.KindStatus)) > 0 {
		t.Errorf("the answers are %v", p.Held())
	}
}

func TestAnOfferIsFinishedWithWhenItsPathGivesAnError(t *testing.T) {
	p := newPair(t, conntest.Sound())
	p.Ranks[0].Modules[0].SendError = errors.New("no route to the host")
	if !p.sender.Conn.Offer(p.sender.Path(0), &reliable.Outgoing{Frame: wire.Bare(wire.KindTrial)}) {
		t.Error("it is still waited for")
	}
}

func TestARailThatFallsSilentIsFoundOutByProbesAndThePeerIsAlerted(t *testing.T) {
	p := newPair(t, conntest.Sound(), conntest.Sound())
	p.receiver.Interest = func() bml.Interest { return bml.Waiting }
	p.send("a")
	p.Run(bml.TickInterval)
	p.Loses = func(f *conntest.Frame) bool { return f.Rail == 0 }
	p.send("b")
	// This is sooner than a rank that only waits would begin to probe by itself.
	p.Run(p.PeerTimeout()/4 - 50*time.Millisecond)
	p.expectReceived("ab")
	p.expectIdle()
	if !p.sender.Path(0).Down() || !p.receiver.Path(0).Down() {
		t.Errorf("the path is down at the sender: %v, and at the receiver: %v", p.sender.Path(0).Down(), p.receiver.Path(0).Down())
	}
}

func TestAfterDisconnectNothingIsOwedOrHeard(t *testing.T) {
	p := newPair(t, conntest.Trusted())
	c, path := &p.receiver.Conn, p.receiver.Path(0)
	p.send("a")[0].Deliver()
	c.AnswerWhereHeard()
	p.receiver.Disconnect()
	c.AnswerWhereHeard()
	c.AnswerWith(wire.Bare(wire.KindDismissal))
	if c.Route() != nil || c.Heard() || c.Unchecked(path) || len(p.Held()) > 0 {
		t.Errorf("heard: %v; these were sent: %v", c.Heard(), p.Held())
	}
}
