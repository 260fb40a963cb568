package pml

import (
	"errors"
	"reflect"
	"testing"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/trace"
	"github.com/railyard-mpi/railyard/pml/internal/credit"
	"github.com/railyard-mpi/railyard/pml/internal/membership"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

func TestALoanThatEndsInsideAnInlineSendDoesNotShareItsOp(t *testing.T) {
	r := newRig(t, trustedRail)
	r.rail.borrows = true
	r.World().Isend([]byte("a"), Layout{}, 1, 0, Standard).Detach()
	send := r.World().Isend([]byte("b"), Layout{}, 1, 0, Standard)
	recv := r.World().Irecv(nil, Layout{}, 1, 0)
	if send.o == recv.o {
		t.Fatal("a send and a receive have one op")
	}
	r.inPoll(func(btl.Sink) { r.rail.handBack() })
	r.expect(send, nil)
}

func TestTheInlineWayLeavesTheStateThatTheGeneralWayDoes(t *testing.T) {
	type state struct {
		next, acked uint32
		account     credit.Account
		allowance   credit.Allowance
		waiting     int
		stats       Stats
		status      Status
		frame       string
		wildcards   int
		arrived     uint64
		order       uint64
		stored      int
	}
	run := func(inline bool) (states []state) {
		r, buf := newRig(t, trustedRail), make([]byte, 16)
		c, p, layout := r.World(), r.peers.get(1), Layout{Signature: 7, Size: 2}
		for i := range 200 {
			if i == 100 {
				r.Checkpointer()
			}
			c.slow = !inline
			post := func() Request { return c.Irecv(buf, layout, []int{1, AnySource, 1}[i%3], []int{i, AnyTag}[i%2]) }
			var recv Request
			expected := i%5 != 0
			if expected {
				recv = post()
			}
			r.expect(c.Isend(buf[:i%17], layout, 1, i, Standard), nil)
			frame, sent := string(r.rail.last()), r.rail.last().Prefix().Sequence
			r.ack, r.granted = sent+1, r.granted+400
			m := r.envelope(worldID)
			m.Tag, m.Signature = uint32(i), 7
			r.arrive(r.header(wire.Eager{Envelope: m}.Encode()), make([]byte, i%9*2))
			if !expected {
				recv = post()
			}
			order, stored := recv.o.order, len(recv.o.buf)
			states = append(states, state{
				p.conn.Ack(), p.conn.Acked(), p.account, p.allowance, p.waiting, r.Stats(), r.expect(recv, nil), frame,
				r.comms.wildcards, p.arrived, order, stored,
			})
		}
		return states
	}
	general := run(false)
	for i, inline := range run(true) {
		// Each account points to a pool of its own, so that is compared by its contents.
		if !reflect.DeepEqual(inline, general[i]) {
			t.Fatalf("after message %d:\n inline %+v\ngeneral %+v", i, inline, general[i])
		}
	}
}

func TestASynchronousSendThatIsRefusedInlineLeavesNoTrace(t *testing.T) {
	r := newRig(t, trustedRail)
	c, p := r.World(), r.peers.get(1)
	r.expect(c.Isend(nil, Layout{}, 1, 0, Standard), nil)
	r.rail.full = true
	send := c.Isend([]byte("a"), Layout{}, 1, 0, Synchronous)
	send.Cancel()
	r.expect(send, ErrCancelled)
	if p.transfers.Announced() != 0 || r.ops.Peek().send != nil {
		t.Errorf("%d sends are announced, and the next op has the transfer %v", p.transfers.Announced(), r.ops.Peek().send)
	}
}

func TestCreditIsNotTakenInlineFromAFrameWhoseAckShowsItToBeOld(t *testing.T) {
	r := newRig(t, trustedRail)
	p := r.peers.get(1)
	r.expect(r.World().Isend(nil, Layout{}, 1, 0, Standard), nil)
	r.ack = p.conn.NextSequence()
	r.arrive(r.header(wire.Status{}.Encode()), nil)
	allowance, acked := p.allowance, r.ack

	// The grant has wrapped since these were sent, so theirs seems to be the later.
	r.ack, r.granted = acked-1, r.granted+1<<30
	r.arrive(r.header(wire.Eager{Envelope: r.envelope(worldID)}.Encode()), nil)
	r.arrive(r.header(wire.Room{}.Encode()), nil)
	if p.allowance != allowance || p.conn.Acked() != acked || r.Stats().UnexpectedMessages != 1 {
		t.Errorf("the allowance is %+v and the ack %d, want %+v and %d", p.allowance, p.conn.Acked(), allowance, acked)
	}
}

func TestARankThatIsClosingStoresNothingForACommunicatorThatItFirstHearsOfThen(t *testing.T) {
	r := newRig(t, trustedRail)
	r.lock()
	r.closer.begin()
	r.unlock()
	const messages = 3
	for range messages {
		r.arrive(r.header(wire.Eager{Envelope: r.envelope(worldID.Child(0))}.Encode()), []byte("a"))
	}
	if held, reported := r.credit.Held(), r.closer.unreceived.count; held != 0 || reported != messages {
		t.Errorf("%d bytes are held, and Close would report %d of %d messages", held, reported, messages)
	}
	// The store's memory goes with the engine, so a dump must find nothing queued.
	r.Abort()
	if got := r.Dump().Stats.UnexpectedMessages; got != 0 {
		t.Errorf("%d messages are queued", got)
	}
}

func TestTheFastPathIsClosedWhereItWouldBypassSomething(t *testing.T) {
	traced := func(cfg *Config) {
		cfg.Internal.Recorder = trace.NewRecorder(func([]byte) {})
		t.Cleanup(func() { cfg.Internal.Recorder.Close() })
	}
	// A peer's standing must close the path by itself, before any verdict has been carried out.
	standing := func(r *rig, want membership.Standing) {
		if got := r.peers.get(1).member.Standing(); got != want {
			r.tb.Fatalf("the peer's standing is %b, want %b", got, want)
		}
	}
	for name, test := range map[string]struct {
		adjust func(*Config)
		comm   func(*Engine) *Comm // nil for the world
		event  func(*rig)
		open   bool
	}{
		"nothing unusual":    {open: true},
		"revoked":            {event: func(r *rig) { r.World().Revoke() }},
		"removed":            {event: func(r *rig) { r.World().Remove() }},
		"closed":             {event: func(r *rig) { r.Abort() }},
		"system":             {comm: (*Engine).System},
		"recovery":           {comm: func(e *Engine) *Comm { return e.World().Recovery() }},
		"logged":             {adjust: withReplay},
		"left out of replay": {adjust: withReplay, event: func(r *rig) { private{}.Replayer(r.Engine).Exclude(uint64(r.World().ID())) }, open: true},
		"traced":             {adjust: traced},
		"a checkpointer":     {event: func(r *rig) { r.Checkpointer() }, open: true},
		"frozen":             {event: func(r *rig) { r.cutAlone() }},
		"left out of a cut": {
			event: func(r *rig) {
				r.Checkpointer().Exclude(r.World())
				r.cutAlone()
			},
			open: true,
		},
		"after a cut": {event: func(r *rig) { r.cutAlone().Resume() }, open: true},
		"revoked during a cut": {event: func(r *rig) {
			cut := r.cutAlone()
			r.World().Revoke()
			cut.Resume()
		}},
		"another member has failed":                 {event: (*rig).failRank2, open: true},
		"a collective of which a member has failed": {comm: func(e *Engine) *Comm { return e.World().Collective() }, event: (*rig).failRank2},
		"the peer has gone": {event: func(r *rig) {
			r.arrive(r.header(wire.Bare(wire.KindGoodbye)), nil)
			standing(r, membership.Gone)
		}},
		"the peer has faulted": {event: func(r *rig) {
			r.peers.get(1).Fault("the test says so")
			standing(r, membership.Faulted)
		}},
		"the peer has been dismissed": {event: func(r *rig) {
			r.job.Add(membership.Verdict{Rank: 1, Cause: errors.New("it is silent")})
			r.Progress()
			standing(r, membership.Dismissed|membership.Gone)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			var adjust []func(*Config)
			if test.adjust != nil {
				adjust = append(adjust, test.adjust)
			}
			r := newRig(t, trustedRail, adjust...)
			c := r.World()
			if test.comm != nil {
				c = test.comm(r.Engine)
			}
			l := c.laneTo(1, r.peers.get(1))
			if test.event != nil {
				test.event(r)
			}
			if got := l.fast(); got != test.open {
				t.Errorf("the fast path is open: %v, want %v", got, test.open)
			}
		})
	}
}

func TestACommunicatorThatIsAddedDuringACutIsFrozenUntilItsEnd(t *testing.T) {
	r := newRig(t, trustedRail)
	cut := r.cutAlone()
	c, err := r.AddComm(worldID.Child(1), []int{0, 1})
	if err != nil {
		t.Fatal(err)
	}
	l := c.laneTo(1, r.peers.get(1))
	during := l.fast()
	cut.Resume()
	if after := l.fast(); during || !after {
		t.Errorf("the fast path is open during the cut: %v, and after it: %v", during, after)
	}
}

// cutAlone takes a cut in which no other rank has a vote.
func (r *rig) cutAlone() *Cut {
	r.tb.Helper()
	alone, err := r.AddComm(worldID.Child(0), []int{0})
	if err != nil {
		r.tb.Fatal(err)
	}
	cut, err := r.Checkpointer().Quiesce(r.tb.Context(), alone, CutOptions{})
	if err != nil {
		r.tb.Fatal(err)
	}
	return cut
}

func (r *rig) failRank2() {
	r.PeerFailed(2, 0, nil)
	r.Progress()
}
