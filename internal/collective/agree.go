package collective

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/pml"
)

// Tags on the recovery side, besides the 0 of notices. Each agreement has its own,
// because one that met a death can leave messages behind.
const (
	unusedTag      = 1
	firstBallotTag = 2
	ballotTags     = pml.MaxTag - firstBallotTag
)

// agreements is the state of Agree and Shrink. They are numbered apart from the
// collectives, of which the survivors of a death have not all started as many.
type agreements struct {
	started atomic.Uint64
	busy    atomic.Bool  // a blocking one is open
	running atomic.Int32 // all that are, and those that were abandoned

	mu           sync.Mutex
	acknowledged []int
}

// AcknowledgeFailed acknowledges the failures known so far, and returns them.
func (g *Group) AcknowledgeFailed() []int {
	g.agreements.mu.Lock()
	defer g.agreements.mu.Unlock()
	g.agreements.acknowledged = g.comm.AcknowledgeFailed()
	return slices.Clone(g.agreements.acknowledged)
}

// An Agreement is one that this rank has started, and must finish with the method for its purpose.
//
// Nothing can release the ranks that wait for this one, so it runs in the background and is seen
// through even if the wait for it ends early.
type Agreement struct {
	g       *Group
	purpose purpose
	number  uint64
	blocks  bool // it is a blocking call's
	run     pml.Request
	verdict verdict // run sets it
}

// StartAgree starts an agreement on flags. blocks says that the caller will wait for it at once.
func (g *Group) StartAgree(flags uint64, blocks bool) (*Agreement, error) {
	a, err := g.startAgreement(forAgree, flags, blocks)
	if err != nil {
		return nil, g.describe("Agree", err)
	}
	return a, nil
}

// StartShrink is StartAgree for an agreement on who is left.
func (g *Group) StartShrink(blocks bool) (*Agreement, error) {
	a, err := g.startAgreement(forShrink, 0, blocks)
	if err != nil {
		return nil, g.describe("Shrink", err)
	}
	return a, nil
}

// Flags waits for the bitwise AND of the flags of the ranks that take part, and stores it. It then
// returns an error, the same on all of them, if some rank has closed, or has failed without all of
// them having acknowledged that. With any other error it stores nothing.
func (a *Agreement) Flags(ctx context.Context, flags *uint64) error {
	if err := a.wait(ctx); err != nil {
		return a.g.describe("Agree", err)
	}
	*flags = a.verdict.flags
	for _, absence := range []struct {
		marks mark
		err   error
	}{{markFailed | markUnacknowledged, pml.ErrPeerFailed}, {markClosed, pml.ErrPeerClosed}} {
		if rank := slices.IndexFunc(a.verdict.marks, func(m mark) bool { return m&absence.marks == absence.marks }); rank >= 0 {
			return a.g.describe("Agree", &pml.Error{Peer: rank, Err: absence.err})
		}
	}
	return nil
}

// Survivors waits for a communicator of the ranks that have neither failed nor closed, in their order.
func (a *Agreement) Survivors(ctx context.Context) (*pml.Comm, error) {
	if err := a.wait(ctx); err != nil {
		return nil, a.g.describe("Shrink", err)
	}
	survivors, err := a.g.addSurvivors(a.verdict, a.number)
	if err != nil {
		return nil, a.g.describe("Shrink", err)
	}
	return survivors, nil
}

func (g *Group) addSurvivors(v verdict, number uint64) (*pml.Comm, error) {
	const absent = markFailed | markClosed
	if v.minority {
		return nil, fmt.Errorf("%w: the ranks that answer are no majority, and the others are silent but not known to be dead", pml.ErrUnreachable)
	}
	if v.marks[g.comm.Rank()]&absent != 0 {
		return nil, fmt.Errorf("%w: the other ranks have given this one up", pml.ErrUnreachable)
	}
	var peers []int
	for rank, m := range v.marks {
		if m&absent == 0 {
			peers = append(peers, g.comm.Peer(rank))
		}
	}
	// Child 0 is nobody's: NextChild starts at 1.
	return g.engine.AddComm(g.comm.ID().Child(0).Child(number), peers)
}

// startAgreement starts the next agreement, unless a blocking one is open: then the caller is a
// second goroutine, and the two have no order.
func (g *Group) startAgreement(p purpose, flags uint64, blocks bool) (*Agreement, error) {
	alone := g.agreements.busy.CompareAndSwap(false, blocks)
	if !alone {
		return nil, errOverlap
	}
	a := &Agreement{g: g, purpose: p, number: g.agreements.started.Inc(), blocks: blocks}
	w := newRecoveryWire(g.comm, a.number)
	view := g.view(p, flags)

	g.agreements.running.Inc()
	a.run = g.engine.Go(func(ctx context.Context) (_ pml.Status, err error) {
		defer g.agreements.running.Dec()
		a.verdict, err = decide(ctx, w, g.comm.Rank(), view)
		if err == nil {
			g.learnDeaths(ctx, a.verdict)
		}
		return pml.Status{}, err
	})
	return a, nil
}

// wait returns nil once the verdict is there.
func (a *Agreement) wait(ctx context.Context) error {
	g := a.g
	if a.blocks {
		defer g.agreements.busy.Store(false)
	}
	if _, err := pml.WaitAny(ctx, 1, func(int) pml.Request { return a.run }); err != nil {
		g.comm.Revoke()
		g.engine.Go(func(ctx context.Context) (pml.Status, error) {
			if _, err := a.run.Wait(ctx); err == nil && a.verdict.purpose == forShrink {
				g.disown(a.verdict, a.number)
			}
			return pml.Status{}, nil
		}).Detach()
		return err
	}
	if _, err := a.run.Wait(context.WithoutCancel(ctx)); err != nil {
		return err
	}
	if a.verdict.purpose != a.purpose {
		return fmt.Errorf("%w: some ranks called Agree and others Shrink", pml.ErrInvalid)
	}
	return nil
}

// disown revokes the outcome of a Shrink that this rank no longer waits for,
// because the others count on it there.
func (g *Group) disown(v verdict, number uint64) {
	if survivors, err := g.addSurvivors(v, number); err == nil {
		survivors.Revoke()
		survivors.Remove()
	}
}

// view returns what this rank brings to an agreement.
func (g *Group) view(p purpose, flags uint64) verdict {
	marks := slices.Repeat([]mark{markUnacknowledged}, g.comm.Size())
	g.agreements.mu.Lock()
	for _, rank := range g.agreements.acknowledged {
		marks[rank] = 0
	}
	g.agreements.mu.Unlock()
	for _, rank := range g.comm.Failed() {
		marks[rank] |= markFailed
	}
	for _, rank := range private.Suspected(g.comm) {
		marks[rank] |= markFailed | markSuspected
	}
	return verdict{flags: flags, purpose: p, marks: marks}
}

// learnDeaths waits until this rank too knows of the deaths in v, so that they
// can be acknowledged. It does not wait for suspicions, which a rank on the
// suspect's node never shares.
func (g *Group) learnDeaths(ctx context.Context, v verdict) {
	for rank, m := range v.marks {
		if m&(markFailed|markSuspected) == markFailed && rank != g.comm.Rank() {
			_, _ = g.comm.Recovery().Recv(ctx, nil, pml.Layout{}, rank, unusedTag) // it can only fail
		}
	}
}

// recoveryWire carries one agreement on a communicator's recovery side.
type recoveryWire struct {
	comm *pml.Comm
	tag  int
	// lap counts the times that the tags have come round. It travels as the messages'
	// signature, and tells them from those that an agreement with the same tag left behind.
	lap uint32
}

func newRecoveryWire(c *pml.Comm, number uint64) recoveryWire {
	return recoveryWire{c, firstBallotTag + int(number%ballotTags), uint32(number / ballotTags)}
}

func (w recoveryWire) send(ctx context.Context, b ballot, dest int) error {
	return w.comm.Recovery().Send(ctx, b.encode(), pml.Layout{Signature: w.lap}, dest, w.tag, pml.Standard)
}

func (w recoveryWire) recv(ctx context.Context, source int) (ballot, error) {
	data := make([]byte, ballotHeader+w.comm.Size())
	for {
		status, err := w.comm.Recovery().Recv(ctx, data, pml.Layout{}, source, w.tag)
		if err != nil {
			return ballot{}, err
		}
		if status.Signature == w.lap {
			return decodeBallot(data[:status.Count], w.comm.Size())
		}
	}
}

func (w recoveryWire) suspected() []int { return private.Suspected(w.comm) }
