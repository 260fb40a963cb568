package transfer_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/pml/internal/conntest"
	"github.com/railyard-mpi/railyard/pml/internal/reliable"
	"github.com/railyard-mpi/railyard/pml/internal/remote"
	"github.com/railyard-mpi/railyard/pml/internal/transfer"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// chunk is the length of a chunk on the tests' rails. Only a longer message is offered as remote memory.
const chunk = 256

// A pair is two ranks, of which rank 0 sends and rank 1 receives. The test does the matching.
type pair struct {
	*conntest.Network
	t                *testing.T
	sender, receiver *side
}

// A side is one rank's transfers with the other.
type side struct {
	*conntest.Peer
	copier     remote.Endpoint
	copies     remote.Peer
	endpoint   transfer.Endpoint
	transfers  transfer.Peer
	modules    []*conntest.Module
	ops        []*op                       // by token, less one
	onAnnounce func(transfer.Announcement) // may be nil
}

// An op is a send or a receive.
type op struct {
	buf     []byte
	loan    reliable.Loan
	send    *transfer.Send
	receive *transfer.Receive
	ends    []error // the calls of Transferred
}

func (o *op) Loan() *reliable.Loan { return &o.loan }

func (o *op) MayHandOver() bool { return true }

func (o *op) Transferred(err error) {
	o.receive = nil
	o.ends = append(o.ends, err)
}

func newPair(t *testing.T, rails ...conntest.Rail) *pair {
	t.Helper()
	for i := range rails {
		if rails[i].ChunkSize == 0 {
			rails[i].ChunkSize, rails[i].EagerLimit, rails[i].PipelineLimit = chunk, chunk, chunk
		}
	}
	n := conntest.New(t, conntest.Config{Rails: rails})
	return &pair{Network: n, t: t, sender: newSide(n, 0), receiver: newSide(n, 1)}
}

func standby(rail conntest.Rail) conntest.Rail {
	rail.Priority = -1
	return rail
}

func withMemory(rail conntest.Rail) conntest.Rail {
	rail.Memory = true
	return rail
}

func newSide(n *conntest.Network, rank int) *side {
	s := &side{Peer: n.Peer(rank, 1-rank), modules: n.Ranks[rank].Modules}
	s.copier.Done = s.handedBack
	s.copies = s.copier.NewPeer(&s.Conn)
	s.transfers = s.endpoint.NewPeer(&s.Conn, &s.copies)
	s.Hooks = conntest.Hooks{
		OnFrame: s.handle, OnPump: s.pump, OnTick: s.tick, Interest: s.interest, Chunks: &s.transfers, Place: s.place,
	}
	n.Ranks[rank].OnDone = s.handedBack
	return s
}

func (s *side) handle(a conntest.Arrival) {
	switch {
	case a.Kind.Part() == wire.Transfer:
		s.transfers.Handle(a.Kind, a.Flags, a.Path, a.Header, a.Payload)
	case (a.Kind == wire.KindAnnounce || a.Kind == wire.KindSpeculative) && s.onAnnounce != nil:
		s.onAnnounce(transfer.Announcement{Announce: wire.DecodeAnnounce(a.Header), Speculative: a.Kind == wire.KindSpeculative})
	case a.Kind == wire.KindRoom:
		s.transfers.RoomArrived(wire.DecodeRoom(a.Header))
	}
}

func (s *side) place(m wire.Chunk, size int) conntest.Placement {
	c := s.transfers.Place(m, size)
	return conntest.Placement{Dst: c.Dst, Chunk: c}
}

func (s *side) pump() {
	s.endpoint.Deregister()
	s.copies.Advance()
	s.transfers.StartPulls()
	s.transfers.SendChunkAcks()
	s.Conn.SendStatus()
	if !s.Conn.Resting() {
		s.Conn.SendPending()
		s.transfers.SendChunks()
	}
}

func (s *side) tick(step time.Duration) {
	s.Conn.Tick()
	s.Conn.TickStalls(step)
	s.transfers.Tick()
}

func (s *side) interest() bml.Interest {
	if s.transfers.Pushing() || s.transfers.Receiving() {
		return bml.Sending
	}
	return bml.Idle
}

func (s *side) handedBack(token btl.Token, err error) {
	if token == 0 || s.copier.HandedBack(token, err) {
		return
	}
	o := s.ops[token-1]
	o.loan.Out--
	if o.receive != nil {
		o.receive.HandedBack(err)
	}
}

func (s *side) newOp(buf []byte) *op {
	o := &op{buf: buf, loan: reliable.Loan{Token: btl.Token(len(s.ops) + 1)}}
	s.ops = append(s.ops, o)
	return o
}

// newSend returns a send of bytes that no other has.
func (p *pair) newSend(size int) *op {
	o := p.sender.newOp(make([]byte, size))
	_, _ = rand.NewChaCha8([32]byte{byte(len(p.sender.ops))}).Read(o.buf) // it never fails
	o.send = p.sender.transfers.NewSend(o, o.buf)
	return o
}

// announce starts a send, and returns it with its announcement, which has been delivered.
func (p *pair) announce(size int) (*op, *conntest.Frame) {
	p.t.Helper()
	o := p.newSend(size)
	if !o.send.Announce(wire.Envelope{}, false) {
		p.t.Fatal("the announcement was refused")
	}
	f := p.Only(wire.KindAnnounce)
	f.Deliver()
	return o, f
}

// match has the receiver take the start of an announced message. What it answers is held.
func (p *pair) match(announcement *conntest.Frame, size int) *op {
	o := p.receiver.newOp(make([]byte, size))
	o.receive = p.receiver.transfers.Receive(o, o.buf, wire.DecodeAnnounce(announcement.Header).Send, announcement.Payload)
	p.Progress()
	return o
}

// start announces a message and matches it.
func (p *pair) start(size int) (send, receive *op) {
	p.t.Helper()
	send, announcement := p.announce(size)
	return send, p.match(announcement, size)
}

// startChunks is start, up to the point where the first chunks are held.
func (p *pair) startChunks(size int) (send, receive *op, chunks []*conntest.Frame) {
	p.t.Helper()
	send, receive = p.start(size)
	p.Only(wire.KindAccept).Deliver()
	return send, receive, p.Held(wire.KindChunk)
}

// answer has the receiver say something of the test's choosing.
func (p *pair) answer(f wire.Frame) {
	p.t.Helper()
	p.receiver.Conn.Queue(f)
	p.Progress()
	p.Only(f.Kind).Deliver()
}

func (p *pair) expectEnd(o *op, want error) {
	p.t.Helper()
	if len(o.ends) != 1 || !errors.Is(o.ends[0], want) {
		p.t.Fatalf("the operation has ended with %v; want once, with %v", o.ends, want)
	}
}

func (p *pair) expectPending(ops ...*op) {
	p.t.Helper()
	for _, o := range ops {
		if len(o.ends) > 0 {
			p.t.Fatalf("an operation has ended too soon, with %v", o.ends)
		}
	}
}

// expectMoved requires that both ends of a transfer are over, and that the bytes are right.
func (p *pair) expectMoved(send, receive *op) {
	p.t.Helper()
	p.expectEnd(receive, nil)
	p.expectEnd(send, nil)
	if !bytes.Equal(receive.buf, send.buf[:len(receive.buf)]) {
		p.t.Fatal("the receiver has other bytes than were sent")
	}
	if send.loan.Out != 0 || receive.loan.Out != 0 {
		p.t.Fatalf("%d loans of the send are out, and %d of the receive", send.loan.Out, receive.loan.Out)
	}
	p.expectIdle()
}

func (p *pair) expectIdle() {
	p.t.Helper()
	for _, s := range []*side{p.sender, p.receiver} {
		if x := &s.transfers; x.Announced() > 0 || x.Pushing() || x.Receiving() || len(s.Faults) > 0 || s.GivenUp != nil {
			p.t.Fatalf("with rank %d, %d sends are announced; pushing: %v; receiving: %v; faults: %q; given up: %v",
				s.Rank, x.Announced(), x.Pushing(), x.Receiving(), s.Faults, s.GivenUp)
		}
	}
}

// expectFault requires that a side has found its peer at fault, once.
func (p *pair) expectFault(s *side, want string) {
	p.t.Helper()
	if len(s.Faults) != 1 || !strings.Contains(s.Faults[0], want) {
		p.t.Fatalf("the faults are %q; want %q", s.Faults, want)
	}
}

func (p *pair) expectSent(k wire.Kind, want int) {
	p.t.Helper()
	if got := len(p.Sent(k)); got != want {
		p.t.Fatalf("%d frames of the kind %v were sent; want %d", got, k, want)
	}
}

// sendUnsequenced sends a frame that is not sequenced, on the first rail.
func (s *side) sendUnsequenced(f wire.Frame, payload []byte) {
	s.Conn.SendOn(s.Path(0), &reliable.Outgoing{Frame: f, Payload: payload})
}
