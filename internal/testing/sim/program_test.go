package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/railyard-mpi/railyard/mpi"
)

// unexpectedLimit is the least that the stack accepts, so that floods exceed it.
const unexpectedLimit = 16 << 10

// A script is a random program that checks itself. It has one or more lanes,
// each with a communicator and a goroutine in every rank. A lane is a list of
// episodes that all ranks go through in order. No episode needs buffering to
// finish, or takes another's messages, so the whole cannot deadlock.
type script struct {
	rand    *rand.Rand // for writing the script; a running rank uses its own
	ranks   int
	lanes   [][]episode
	victims map[int]victim
	tags    int
	ledger  ledger
	striped bool // some messages are long enough to be copied in pieces

	// These are for lasting faults.
	bound   time.Duration // on each episode, unless it is 0
	stall   func(*Rank)
	stays   bool // every rank waits for the healthy ones to finish
	staying int  // how many of those have yet to
}

type victim struct {
	turns int
	how   Death
}

// An episode is what the ranks of a lane do together for a while.
type episode func(*actor) error

// An actor is one rank's goroutine in a lane.
type actor struct {
	*Rank
	*ledger
	ctx  context.Context
	comm *mpi.Comm
	me   int
}

func newScript(seed uint64) *script { return writeScript(seed, false) }

func writeScript(seed uint64, striped bool) *script {
	r := rand.New(rand.NewPCG(seed, 1<<32))
	s := &script{rand: r, ranks: 2 + r.IntN(1+r.IntN(4)), victims: make(map[int]victim), striped: striped}
	for r.IntN(6) == 0 {
		s.victims[r.IntN(s.ranks)] = victim{r.IntN(1 + r.IntN(400)), r.IntN(3) > 0}
	}
	writers := []func() episode{
		s.batch, s.batch, s.batch, s.batch, s.gather, s.gather, s.withdrawals, s.withdrawals,
		s.crowd, s.ring, s.collective, s.collective, s.flood, s.stream,
	}
	s.lanes = make([][]episode, 1+r.IntN(1+r.IntN(3)))
	for i := range s.lanes {
		s.tags = 0 // lanes use the same tags, so that mixing them up would show
		for range 1 + r.IntN(6/len(s.lanes)) {
			s.lanes[i] = append(s.lanes[i], writers[r.IntN(len(writers))]())
		}
	}
	return s
}

// runScript runs the random program of a seed on the random network of that seed.
func runScript(seed uint64) (Result, error) {
	s := newScript(seed)
	options := []mpi.Option{mpi.WithUnexpectedLimit(unexpectedLimit)}
	if s.rand.IntN(8) == 0 {
		options = append(options, mpi.WithChecksum(mpi.ChecksumAlways))
	}
	result, err := Run(Config{Seed: seed, Ranks: s.ranks, Launcher: Launcher(1 + s.rand.IntN(3)), Options: options}, s.play)
	if err == nil {
		err = s.ledger.checkPoison()
	}
	return result, err
}

// play is one rank's part. There is no barrier at the end, so ranks close while
// others are still at work.
func (s *script) play(ctx context.Context, r *Rank) error {
	if v, ok := s.victims[r.number]; ok {
		r.Kill(v.turns, v.how)
	}
	var waits []func()
	for i, lane := range s.lanes[1:] {
		// One rank may use the communicator before another has finished making it.
		comm, err := s.newComm(ctx, r, i)
		if s.stays {
			err = everywhere(ctx, r, err)
		}
		if err != nil {
			if err = giveUp(r, r.World, err); err != nil {
				return err
			}
			break
		}
		waits = append(waits, r.Go(func() error { return s.playLane(ctx, r, comm, lane) }))
	}
	if err := s.playLane(ctx, r, r.World, s.lanes[0]); err != nil {
		return err
	}
	for _, wait := range waits {
		wait()
	}
	if err := r.checkVerdicts(); err != nil {
		return err
	}
	a := &actor{r, &s.ledger, ctx, r.World, r.number}
	if r.Rand.IntN(8) == 0 {
		// What is kept for retransmission, or came early, must not stay for ever.
		a.poll(func() bool {
			stats := r.Runtime.Dump().Stats
			return stats.KeptBytes+stats.EarlyBytes == 0
		})
	}
	return s.farewell(a)
}

func (s *script) newComm(ctx context.Context, r *Rank, lane int) (*mpi.Comm, error) {
	if (lane+len(s.lanes))%2 == 0 {
		return r.World.Dup(ctx)
	}
	return r.World.Split(ctx, 0, -r.number)
}

// everywhere returns err, or an error if another rank has one. A rank that has no communicator
// cannot revoke it, and those who have would wait for as long as it stays.
func everywhere(ctx context.Context, r *Rank, err error) error {
	var succeeded uint64
	if err == nil {
		succeeded = 1
	}
	all, failure := r.World.Agree(ctx, succeeded)
	if err == nil && all == 0 {
		return cmp.Or(failure, mpi.ErrRevoked)
	}
	return err
}

func (s *script) playLane(ctx context.Context, r *Rank, comm *mpi.Comm, lane []episode) error {
	a := &actor{r, &s.ledger, ctx, comm, comm.Rank()}
	for i, play := range lane {
		a.Tracef("starts episode %d of %d", i, len(lane))
		a.dawdle()
		began := r.Now()
		err := play(a)
		if took := r.Now() - began; s.bound > 0 && took > s.bound {
			return wrong("episode %d took %v", i, took)
		}
		if err != nil {
			return giveUp(r, comm, fmt.Errorf("episode %d: %w", i, err))
		}
	}
	return nil
}

// giveUp returns err unless a death explains it. Then it revokes the
// communicator, so that nobody waits for the rest of this rank's part.
func giveUp(r *Rank, comm *mpi.Comm, err error) error {
	if !r.excuses(err) {
		return err
	}
	r.Tracef("gives up: %v", err)
	comm.Revoke()
	return nil
}

func (r *Rank) excuses(err error) bool {
	return r.world.troubled() && !errors.Is(err, errWrong) && slices.ContainsFunc(
		[]error{mpi.ErrPeerFailed, mpi.ErrRevoked, mpi.ErrPeerClosed, mpi.ErrUnreachable, mpi.ErrGivenUp},
		func(target error) bool { return errors.Is(err, target) })
}
