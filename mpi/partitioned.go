package mpi

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
	"github.com/railyard-mpi/railyard/internal/sched"
	"github.com/railyard-mpi/railyard/pml"
)

// A partitioned message travels in pieces, on a communicator of its two ranks alone. The pieces depend
// only on its length, so the two ends need not agree on their partitions.
const (
	maxPieces = 64
	minPiece  = 32 << 10
	// MaxPartitions is the most partitions that a message can have.
	MaxPartitions = 1 << 24
)

// A Partitioned is one end of a message that many goroutines fill or read, each its own partition.
// It is set up once and started many times. The message leaves in pieces as they become ready.
//
// A [PsendInit] pairs with the [PrecvInit] of the same two ranks and tag, the first with the first and
// so on, and with no other receive. Both have the same length and type, and each has its own number
// of partitions. A bad argument is reported by Start, and ends that differ by the receiver's Wait, as
// ErrType. Call [Partitioned.Free] when it is no longer needed.
type Partitioned struct {
	comm, channel *Comm // nil if it was refused
	refusal       error
	sends         bool
	peer, tag     int // the peer in comm
	buf           []byte
	layout        pml.Layout
	partition     int // its length in bytes
	piece         int
	// lent keeps a restart from replacing buf.
	lent *Persistent

	mu       sync.Mutex
	active   bool
	ready    []bool     // by partition
	missing  []int      // the bytes of each piece that are not ready
	requests []Request  // by piece
	unready  int        // the partitions
	next     int        // under replay, the first piece that has not been sent
	err      error      // why a message has failed, which is for good
	waiting  bool       // a goroutine is in Wait
	bell     sched.Bell // on which that waits for the last partition, or nil
	ending   Promise    // what Request has returned for this message, or zero
}

// PsendInit sets up a partitioned send of buf, which is cut into so many equal partitions. After
// each Start, every partition is to be filled and marked with [Partitioned.Ready].
func PsendInit[T any](c *Comm, buf []T, partitions, dest, tag int) *Partitioned {
	return newPartitioned("PsendInit", c, buf, partitions, dest, tag, true)
}

// PrecvInit sets up the receive of such a message. [Partitioned.Arrived] tells which partitions can be
// read before the whole has come.
func PrecvInit[T any](c *Comm, buf []T, partitions, source, tag int) *Partitioned {
	return newPartitioned("PrecvInit", c, buf, partitions, source, tag, false)
}

func newPartitioned[T any](name string, c *Comm, buf []T, partitions, peer, tag int, sends bool) *Partitioned {
	t := layout.Of[T]()
	refuse := func(format string, args ...any) *Partitioned {
		return &Partitioned{refusal: c.errorf(name, peer, tag, invalidf(format, args...))}
	}
	switch {
	case !c.accepts(t):
		return &Partitioned{refusal: c.refusal(name, t, peer, tag)}
	case partitions < 1 || partitions > MaxPartitions || len(buf)%partitions != 0:
		return refuse("%d elements cannot be cut into %d equal partitions, of which there may be from 1 to %d", len(buf), partitions, MaxPartitions)
	case (peer < 0 || peer >= c.peers()) && peer != ProcNull || tag < 0 || tag > MaxTag:
		return refuse("the peer must be a rank from 0 to %d or ProcNull, and the tag from 0 to %d", c.peers()-1, MaxTag)
	}
	p := &Partitioned{comm: c, sends: sends, peer: peer, tag: tag, buf: layout.Bytes(buf), ready: make([]bool, partitions)}
	p.partition = len(p.buf) / partitions
	p.piece = max((len(p.buf)+maxPieces-1)/maxPieces, minPiece)
	pieces := max((len(p.buf)+p.piece-1)/p.piece, 1)
	p.missing, p.requests = make([]int, pieces), make([]Request, pieces)
	// Ends that differ in length would wait for different pieces, so the first must show that.
	p.layout.Signature = uint32(digest([]int{int(t.Wire), len(p.buf)})) | 1
	if err := p.connect(); err != nil {
		return &Partitioned{refusal: renamed(err, name)}
	}
	p.lent = c.persistentOther([][]byte{p.buf}, nil)
	return p
}

// lock locks p, unless that cannot be used.
func (p *Partitioned) lock(name string) error {
	switch {
	case p == nil || p.comm == nil && p.refusal == nil:
		return (*Comm)(nil).invalid(name, "the partitioned request is nil or zero")
	case p.refusal != nil:
		return p.refusal
	}
	p.mu.Lock()
	return nil
}

func (p *Partitioned) invalid(name, format string, args ...any) error {
	return p.comm.errorf(name, p.peer, p.tag, invalidf(format, args...))
}

// Start begins the next message. It fails with ErrInvalid if p is active or freed.
func (p *Partitioned) Start() error {
	if err := p.lock("Start"); err != nil {
		return err
	}
	defer p.mu.Unlock()
	switch {
	case p.active || p.lent == nil:
		return p.invalid("Start", "the partitioned request is active, or has been freed")
	case !p.comm.live():
		return p.comm.errorf("Start", p.peer, p.tag, p.comm.whyUnusable())
	case p.err != nil:
		return p.explain("Start")
	}
	p.active, p.next = true, 0
	p.comm.rt.partitioned.Add(1)
	if p.sends {
		p.unready = len(p.ready)
		clear(p.ready)
	}
	for i := range p.requests {
		p.missing[i] = len(p.pieceAt(i))
		if !p.sends && p.channel != nil {
			p.requests[i] = Request{p.channel.p.Irecv(p.pieceAt(i), p.layout, 0, i)}
		}
	}
	return nil
}

func (p *Partitioned) pieceAt(i int) []byte { return p.buf[i*p.piece : min((i+1)*p.piece, len(p.buf))] }

// pieces returns those that a partition lies in, from first up to end.
func (p *Partitioned) pieces(name string, partition int, sends bool) (first, end int, err error) {
	switch {
	case p.lent == nil:
		return 0, 0, p.invalid(name, "the partitioned request has been freed")
	case p.err != nil:
		return 0, 0, p.explain(name)
	case p.sends != sends:
		return 0, 0, p.invalid(name, "Ready is for the sender, and Arrived for the receiver")
	case partition < 0 || partition >= len(p.ready):
		return 0, 0, p.invalid(name, "partition %d is not from 0 to %d", partition, len(p.ready)-1)
	}
	return partition * p.partition / p.piece, max((partition+1)*p.partition-1, 0)/p.piece + 1, nil
}

// Ready says that a partition has been filled. It must then stay as it is until Wait has returned.
// Any goroutine may call it, once for each partition after each Start.
func (p *Partitioned) Ready(partition int) error {
	if err := p.lock("Ready"); err != nil {
		return err
	}
	defer p.mu.Unlock()
	first, end, err := p.pieces("Ready", partition, true)
	if err != nil {
		return err
	}
	if p.unready == 0 || p.ready[partition] {
		return p.invalid("Ready", "partition %d is ready already, or the send has not been started", partition)
	}
	p.ready[partition] = true
	p.unready--
	for i := first; i < end; i++ {
		p.missing[i] -= min((i+1)*p.piece, (partition+1)*p.partition) - max(i*p.piece, partition*p.partition)
	}
	if p.comm.rt.replay != nil { // a replacement must send in the same order
		first, end = p.next, len(p.missing)
	}
	for i := first; i < end && p.channel != nil && (p.partition > 0 || p.unready == 0); i++ {
		if p.missing[i] == 0 {
			p.requests[i] = Request{p.channel.p.Isend(p.pieceAt(i), p.layout, p.channel.Size()-1, i, pml.Standard)}
			p.ending.After(p.requests[i])
			p.next = i + 1
		} else if p.comm.rt.replay != nil {
			break
		}
	}
	private.Flush(p.comm.rt.engine)
	if p.unready == 0 {
		p.ending.Complete(nil)
	}
	if p.unready == 0 && p.bell != nil {
		p.bell.Ring()
	}
	return nil
}

// Arrived reports whether a partition has been received whole, and so may be read. Any goroutine may
// call it, also during Wait. It makes progress, and does not wait. As in MPI, it reports true while p
// is not active.
func (p *Partitioned) Arrived(partition int) (bool, error) {
	if err := p.lock("Arrived"); err != nil {
		return false, err
	}
	defer p.mu.Unlock()
	first, end, err := p.pieces("Arrived", partition, false)
	if err != nil {
		return false, err
	}
	for _, r := range p.requests[first:end] {
		_, done, err := r.Test()
		if !done && first > 0 { // if the sender's message is shorter, only the first piece shows it
			_, _, err = p.requests[0].Test()
		}
		p.fail(err)
		if !done || err != nil {
			return false, p.explain("Arrived")
		}
	}
	return true, nil
}

// Wait returns when the whole message has been sent or received, and p can be started again. A sender
// first waits for every partition to be ready. After an error, as when ctx ends, the message may have
// got through in part, so both ends fail from then on. Two Waits at once are ErrInvalid.
func (p *Partitioned) Wait(ctx context.Context) error {
	if err := p.lock("Wait"); err != nil {
		return err
	}
	defer p.mu.Unlock()
	return p.wait(ctx)
}

// wait is Wait with p locked.
func (p *Partitioned) wait(ctx context.Context) error {
	switch {
	case p.waiting:
		return p.invalid("Wait", "another goroutine is waiting for the partitioned request")
	case !p.active:
		return nil
	}
	p.waiting = true
	if p.ending != (Promise{}) {
		p.hasEnded() // the promise may have told of a piece that has failed
	}
	p.awaitPartitions(ctx)
	for i := 0; i < len(p.requests) && p.err == nil; i++ {
		p.awaitPiece(ctx, i)
	}
	err := p.explain("Wait")
	if err != nil {
		p.unlocked(func() {
			withdraw(p.requests)
			_ = WaitAll(context.WithoutCancel(ctx), p.requests...) // they fail for that, which says less than err does
		})
		p.err = errEarlierMessage
	}
	p.ending.Request().Free(nil)
	p.ending = Promise{}
	p.active, p.waiting = false, false
	p.comm.rt.partitioned.Add(-1)
	return err
}

// Request returns a request that is complete once Wait would not wait for the peer or for a
// partition, so that the message can be among those of [WaitAny] and its kin. It is only a signal:
// Wait must follow, and has the outcome. It is zero while p is not active, and is a [Promise].
func (p *Partitioned) Request() Request {
	if err := p.lock("Request"); err != nil {
		return failedRequest(err)
	}
	defer p.mu.Unlock()
	if p.active && !p.ending.p.Active() {
		p.ending = p.comm.rt.NewPromise()
		for _, piece := range p.requests {
			p.ending.After(piece)
		}
		if p.unready == 0 || p.err != nil {
			p.ending.Complete(p.err)
		}
	}
	return p.ending.Request()
}

// Test makes progress, and is then like Wait if the message is complete or has failed. Otherwise it
// reports false, as it does while another goroutine is in Wait.
func (p *Partitioned) Test() (bool, error) {
	if err := p.lock("Test"); err != nil {
		return true, err
	}
	defer p.mu.Unlock()
	if p.waiting || p.active && !p.hasEnded() {
		return false, nil
	}
	return true, p.wait(context.Background())
}

// hasEnded reports whether a wait would return at once, and notes a piece that has failed.
func (p *Partitioned) hasEnded() bool {
	for i := 0; i < len(p.requests) && p.err == nil; i++ {
		_, done, err := p.requests[i].Peek()
		if !done {
			return false
		}
		p.fail(err)
	}
	return p.unready == 0 || p.err != nil
}

var errEarlierMessage = fmt.Errorf("%w: a message of this partitioned request has failed; set up another at both ends", ErrRevoked)

func (p *Partitioned) unlocked(f func()) {
	p.mu.Unlock()
	defer p.mu.Lock()
	f()
}

func (p *Partitioned) awaitPartitions(ctx context.Context) {
	if p.unready == 0 || p.err != nil {
		return
	}
	p.bell = p.comm.rt.sched.NewBell()
	p.unlocked(func() { p.bell.Wait(ctx, sched.Forever) })
	p.bell = nil
	if p.unready > 0 {
		p.fail(ctx.Err())
	}
}

// awaitPiece spends the request only with p locked. Otherwise Arrived could take one that has failed
// for one that has succeeded.
func (p *Partitioned) awaitPiece(ctx context.Context, i int) {
	var err error
	p.unlocked(func() { _, err = waitReady(ctx, p.requests[i:i+1]) })
	if err == nil {
		_, err = p.requests[i].Wait(ctx)
	}
	p.fail(err)
}

// fail notes the first error that is not nil, and ends the other pieces at both ends.
func (p *Partitioned) fail(err error) {
	if err != nil && p.err == nil {
		p.err = causeOf(err)
		p.channel.Revoke()
		p.ending.Complete(err)
	}
}

// explain reports why the message has failed, if it has.
func (p *Partitioned) explain(name string) error {
	err := p.err
	switch {
	case err == nil:
		return nil
	case errors.Is(err, ErrType):
		err = fmt.Errorf("%w: the two ends of the partitioned message differ in length or in type", ErrType)
	}
	return p.comm.errorf(name, p.peer, p.tag, err)
}

// Free releases p, after which it cannot be started. It fails with ErrInvalid if p is active.
func (p *Partitioned) Free() error {
	if p.lock("Free") != nil {
		return nil
	}
	defer p.mu.Unlock()
	if p.active {
		return p.invalid("Free", "the partitioned request is active: wait for it first")
	}
	if p.lent != nil && p.channel != nil && p.comm.rt.loops.leave(p.channel) {
		_ = p.channel.Free() // nobody else can have freed it
	}
	err := p.lent.Free()
	p.lent = nil
	return err
}
