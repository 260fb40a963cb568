package reliable_test

import (
	"testing"

	"github.com/railyard-mpi/railyard/pml/internal/conntest"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

func TestAFrameMayGoInlineOnlyOnATrustedPathWithNothingAheadOfIt(t *testing.T) {
	p := newPair(t, conntest.Trusted(), conntest.Sound())
	c, module := &p.sender.Conn, p.Ranks[0].Modules[0]
	expect := func(when string, may bool) {
		t.Helper()
		if path, ok := c.InlinePath(); ok != may || may && path != p.sender.Path(0) {
			t.Errorf("%s, a frame may go inline: %v", when, path != nil)
		}
	}
	expect("before the first frame", false)
	p.send("a")
	expect("after it", true)
	c.Queue(wire.Bare(data))
	expect("with a frame queued", false)
	p.Progress()
	expect("when that has gone", true)
	module.SetFull(true)
	p.offer("b")
	expect("when the path is full", false)
	module.SetFull(false)
	module.Break(1)
	expect("on the standby", false)
}

func TestAFrameMayArriveInlineOnlyInItsTurnOnAnUncheckedPath(t *testing.T) {
	p := newPair(t, conntest.Trusted(), conntest.Sound())
	c := &p.receiver.Conn
	frames := p.send("a", "b", "c")
	frames[0].Deliver()
	if !c.Unchecked(p.receiver.Path(0)) || !c.ExpectsInline(frames[1].Sequence) || c.ExpectsInline(frames[2].Sequence) {
		t.Error("the second frame is not the one that is expected")
	}
	frames[2].Deliver()
	if c.ExpectsInline(frames[1].Sequence) {
		t.Error("it is expected, though another waits behind it")
	}
	frames[1].Deliver()
	p.Ranks[0].Modules[0].Break(1)
	p.send("d")[0].Deliver()
	if c.Unchecked(p.receiver.Path(0)) || c.Unchecked(p.receiver.Path(1)) {
		t.Error("a path is unchecked, though the last frame had checksums")
	}
}

func TestAFrameMayNotArriveInlineIfItsAckCouldFreeAKeptOne(t *testing.T) {
	p := newPair(t, conntest.Sound())
	p.send("a")
	if c := &p.sender.Conn; c.ExpectsInline(c.Ack()) {
		t.Error("it may")
	}
}

func TestInlineFramesAreCountedLikeOthersAndTheirAckNeverGoesBack(t *testing.T) {
	p := newPair(t, conntest.Trusted())
	c := &p.sender.Conn
	c.SentInline()
	c.SentInline()
	next := c.NextSequence()
	if c.Unacked() != 2 || !c.IsCurrent(next-2) || !c.IsCurrent(next) || c.IsCurrent(next+1) {
		t.Errorf("%d frames are unacknowledged", c.Unacked())
	}
	c.ReceivedInline(next)
	c.ReceivedInline(next)
	if c.Unacked() != 0 || c.Ack() != next || c.IsCurrent(next-1) {
		t.Errorf("%d frames are unacknowledged, and %d is expected next", c.Unacked(), c.Ack())
	}
}
