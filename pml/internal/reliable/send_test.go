package reliable_test

import (
	"slices"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/pml/internal/conntest"
	"github.com/railyard-mpi/railyard/pml/internal/reliable"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

func TestOnATrustedRailAFrameIsNotSummedNorKeptNorAcknowledged(t *testing.T) {
	p := newPair(t, conntest.Trusted())
	f := p.send("a")[0]
	if len(f.Header) != data.Size() || p.sender.Conn.Busy() {
		t.Errorf("the header has %d bytes; busy: %v", len(f.Header), p.sender.Conn.Busy())
	}
	p.Run(time.Second)
	p.expectReceived("a")
	if len(p.Sent()) != 1 {
		t.Errorf("these were sent: %v", p.Sent())
	}
}

func TestTheUserChoosesWhichRailsAreChecked(t *testing.T) {
	p := newPair(t, conntest.Trusted(), conntest.Sound())
	for _, cfg := range []reliable.Config{{}, {CheckOthers: true}, {CheckIntact: true, CheckOthers: true}} {
		e := reliable.NewEndpoint(cfg)
		if e.Checks(p.sender.Path(0)) != cfg.CheckIntact || e.Checks(p.sender.Path(1)) != cfg.CheckOthers {
			t.Errorf("%+v is not obeyed", cfg)
		}
	}
}

func TestOnASoundRailAFrameIsKeptUntilTheNextTickAcknowledgesIt(t *testing.T) {
	p := newPair(t, conntest.Sound())
	p.send("ab", "c")
	p.Settle()
	c := &p.sender.Conn
	if p.Ranks[0].Endpoint.KeptBytes() != 3 || !c.IsUnacked(first) || c.IsUnacked(c.NextSequence()) || c.EverAcked() {
		t.Fatalf("%d bytes are kept, and frames %d to %d are unacknowledged", p.Ranks[0].Endpoint.KeptBytes(), c.Acked(), c.NextSequence())
	}
	p.Run(bml.TickInterval)
	p.expectIdle()
	if c.IsUnacked(first) || !c.EverAcked() || c.Acked() != p.receiver.Conn.Ack() {
		t.Errorf("the ack is %d", c.Acked())
	}
}

func TestAnAckThatRidesOnAReplyNeedsNoStatus(t *testing.T) {
	p := newPair(t, conntest.Sound())
	var madeRoom []bool
	p.sender.OnAcked = func(room bool) { madeRoom = append(madeRoom, room) }
	p.send("a")[0].Deliver()
	p.receiver.Conn.Queue(wire.Bare(data))
	p.Settle()
	p.expectIdle()
	p.receiver.Conn.Tick()
	p.Progress()
	if len(p.Sent(wire.KindStatus)) != 0 || !slices.Equal(madeRoom, []bool{true}) {
		t.Errorf("the statuses are %v, and the host has heard %v", p.Sent(wire.KindStatus), madeRoom)
	}
}

func TestARefusedFrameTakesNoNumberAndNoLoan(t *testing.T) {
	for _, rail := range []conntest.Rail{conntest.Trusted(), conntest.Sound()} {
		p := newPair(t, rail)
		c, module := &p.sender.Conn, p.Ranks[0].Modules[0]
		var loan reliable.Loan
		module.SetFull(true)
		if c.Send(&reliable.Outgoing{Frame: wire.Bare(data), Payload: []byte("a"), Loan: &loan}) {
			t.Fatal("a full rail has taken a frame")
		}
		if !c.Refused() || c.NextSequence() != first || c.Contacted() || loan.Out != 0 {
			t.Errorf("refused: %v; contacted: %v; the next number is %d, and %d loans are out", c.Refused(), c.Contacted(), c.NextSequence(), loan.Out)
		}
		c.QueueWith(wire.Bare(data), []byte("b"))
		c.QueueWith(wire.Bare(data), []byte("c"))
		p.Progress()
		c.Trim()
		module.SetFull(false)
		p.Settle()
		p.expectReceived("bc")
		if c.Refused() || c.Queued() != 0 {
			t.Errorf("refused: %v, with %d queued", c.Refused(), c.Queued())
		}
	}
}

func TestALoanCountsOnlyThePayloadsThatAreBorrowed(t *testing.T) {
	p := newPair(t, conntest.Trusted())
	loan := reliable.Loan{Token: 7}
	for want, borrows := range []bool{false, true} {
		p.Ranks[0].Modules[0].Borrows = borrows
		p.sender.Conn.Send(&reliable.Outgoing{Frame: wire.Bare(data), Payload: []byte("a"), Loan: &loan})
		if int(loan.Out) != want {
			t.Errorf("if the module borrows is %v, %d loans are out", borrows, loan.Out)
		}
	}
}

func TestASenderThatHearsNoAckStopsAtItsLimitAndHasAskedForOne(t *testing.T) {
	p := newPair(t, conntest.Sound())
	sent := 0
	for sent <= 1<<15 && p.offer(long) {
		sent++
	}
	asked := slices.DeleteFunc(p.Held(), func(f *conntest.Frame) bool { return f.Flags&wire.FlagAckNow == 0 })
	if kept := p.Ranks[0].Endpoint.KeptBytes(); kept < 16<<20 || kept > 24<<20 || len(asked) < 16 {
		t.Fatalf("%d frames went, and %d asked for an ack", sent, len(asked))
	}
	p.sender.Conn.QueueWith(wire.Bare(data), []byte(long))
	frames := p.Held()
	frames[0].Deliver()
	p.receiver.Conn.AnswerWhereHeard()
	p.Progress()
	p.Only(wire.KindStatus).Deliver()
	if len(p.Held()) != len(frames) {
		t.Error("an ack has made no room")
	}
}

func TestTheHostHearsOfTheFirstFrameOnceButNotOfATrial(t *testing.T) {
	p := newPair(t, conntest.Sound())
	var contacts [2]int
	p.sender.OnFirstContact = func() { contacts[0]++ }
	p.receiver.OnFirstContact = func() { contacts[1]++ }
	p.sender.Conn.SendOn(p.sender.Path(0), &reliable.Outgoing{Frame: wire.Bare(wire.KindTrial)})
	p.Settle()
	if contacts != [2]int{0, 1} || p.sender.Conn.Heard() || !p.receiver.Conn.Heard() {
		t.Errorf("after a trial the contacts are %v", contacts)
	}
	p.send("a", "b")
	p.Run(time.Second)
	if contacts != [2]int{1, 1} {
		t.Errorf("in the end the contacts are %v", contacts)
	}
}

func TestNewsIsOwedApartFromOtherFramesAndIsAcknowledgedAtOnce(t *testing.T) {
	p := newPair(t, conntest.Trusted())
	c := &p.sender.Conn
	expect := func(when string, ack, news bool) {
		t.Helper()
		if c.OwesAck() != ack || c.OwesNews() != news {
			t.Errorf("%s, OwesAck is %v and OwesNews is %v", when, c.OwesAck(), c.OwesNews())
		}
	}
	c.Queue(wire.Bare(wire.KindLeavers))
	c.Queue(wire.Bare(wire.KindLeavers))
	expect("with news queued", false, true)
	p.Progress()
	expect("with news sent", false, true)
	p.Settle()
	expect("with news delivered", false, false)
	c.Queue(wire.Bare(data))
	expect("with another frame queued", true, false)
	p.Progress()
	expect("with that sent", true, false)
	p.Ranks[0].Endpoint.QueueOnlyNews()
	c.Queue(wire.Bare(data))
	p.Progress()
	expect("with news behind it", true, true)
	p.Settle()
	expect("in the end", false, false)
}

func TestAConnectionThatIsShutSendsOnlyWhatWasQueuedBefore(t *testing.T) {
	p := newPair(t, conntest.Trusted())
	c := &p.sender.Conn
	c.QueueWith(wire.Bare(data), []byte("a"))
	c.Shut()
	c.QueueWith(wire.Bare(data), []byte("b"))
	p.Settle()
	p.expectReceived("a")
}

func TestTheZeroConnectionDropsWhatIsQueued(t *testing.T) {
	var c reliable.Conn
	c.Queue(wire.Bare(data))
	if c.Busy() || !c.IsShut() || c.Route() != nil {
		t.Error("it has taken a frame")
	}
}

func TestDroppingAPeerCountsTheMessagesThatNeverArrivedAndStillAnswersIt(t *testing.T) {
	p := newPair(t, conntest.BestEffort())
	c := &p.sender.Conn
	frames := p.send("a", "b", "c")
	c.Queue(wire.Bare(wire.KindAskRoom)) // no message
	p.Progress()
	frames[1].Deliver()
	p.Only(wire.KindStatus).Deliver()
	c.Queue(wire.Bare(wire.KindAskRoom))
	if unacked := c.Drop(); unacked != 2 {
		t.Errorf("%d messages are counted, though the first and the third are missing", unacked)
	}
	p.receiver.Conn.Drop()
	if e := &p.Ranks[0].Endpoint; c.Busy() || !c.IsShut() || e.KeptBytes() != 0 || e.HasTimers() || p.receiver.Conn.EarlyBytes() != 0 {
		t.Errorf("something is left: %d bytes are kept, and %d early", e.KeptBytes(), p.receiver.Conn.EarlyBytes())
	}
	c.AnswerWhereHeard()
	p.Progress()
	if f := p.Only(wire.KindStatus); f.From != 0 {
		t.Errorf("the answer is %v", f)
	}
}

func TestReleasingAConnectionLeavesOnlyItsCounts(t *testing.T) {
	p := newPair(t, conntest.BestEffort())
	c, e := &p.sender.Conn, &p.Ranks[0].Endpoint
	p.send("a", "b")
	c.Release()
	if c.Busy() || e.KeptBytes() != 0 || e.HasTimers() || c.Unacked() != 2 {
		t.Errorf("%d bytes are kept, and %d frames unacknowledged", e.KeptBytes(), c.Unacked())
	}
}
