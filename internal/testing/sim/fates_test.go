package sim

import (
	"context"
	"errors"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/internal/testing/sim/fabric"
	"github.com/railyard-mpi/railyard/mpi"
)

func mentions(err error, text string) bool { return err != nil && strings.Contains(err.Error(), text) }

// A plan says how the ranks of a job end, none of which sends a message. Most close. One may
// abort, be killed or be stopped, and some stay to see what they are told.
type plan struct {
	ends      []time.Duration
	observers []int
	odd       int // the one that does not close, or -1
	oddity    oddity
}

type oddity uint8

const (
	aborts oddity = iota
	crashes
	vanishes
	stalls
)

func newPlan(r *rand.Rand) plan {
	p := plan{ends: make([]time.Duration, 2+r.IntN(1+r.IntN(20))), odd: -1, oddity: oddity(r.IntN(4))}
	spread := []time.Duration{time.Microsecond, 200 * time.Microsecond, 5 * time.Millisecond, time.Second}[r.IntN(4)]
	for rank := range p.ends {
		p.ends[rank] = time.Duration(r.Int64N(int64(spread)))
	}
	if r.IntN(4) == 0 {
		slices.Sort(p.ends)
	}
	order := r.Perm(len(p.ends))
	p.observers = order[:1+r.IntN(min(3, len(order)-1))]
	if r.IntN(2) == 0 {
		p.odd = order[len(order)-1]
	}
	return p
}

func (p plan) end(r *Rank) {
	r.Sleep(p.ends[r.number])
	if r.number != p.odd {
		return
	}
	switch p.oddity {
	case aborts:
		r.Abort(7)
	case crashes, vanishes:
		r.Kill(0, p.oddity == crashes)
	case stalls:
		r.Stop(2 * PeerTimeout)
	}
}

// observe waits for every rank that ends, and then for any.
func (p plan) observe(ctx context.Context, r *Rank) error {
	prompt := time.Second + 2*outageBudget
	if p.odd >= 0 && p.oddity != aborts {
		prompt += 2*PeerTimeout + leaveTime
	}
	if r.Rand.IntN(2) == 0 {
		r.Sleep(prompt) // as if it computed, and asked only afterwards
	}
	for _, rank := range r.Rand.Perm(len(p.ends)) {
		if slices.Contains(p.observers, rank) {
			continue
		}
		_, err := mpi.Recv(ctx, r.World, []byte{0}, rank, 0)
		right := errors.Is(err, mpi.ErrPeerClosed)
		if rank == p.odd {
			// While a path is down, the proof of a rank's end can overtake its last word.
			explained := p.oddity != aborts || mentions(err, "code 7") || !r.world.cfg.Calm && mentions(err, "has gone")
			right = errors.Is(err, mpi.ErrPeerFailed) && explained || right && p.oddity == stalls
		}
		if !right || r.Now() > prompt+outageBudget { // it may be stopped itself
			return wrong("after %v, rank %d gave %v", r.Now(), rank, err)
		}
	}
	news, _ := r.Runtime.Engine().Ending()
	if aborted := p.odd >= 0 && p.oddity == aborts; aborted != (news.Code == 7) {
		return wrong("it was told %+v", news)
	}
	if r.number != p.observers[0] {
		return nil
	}
	r.World.AcknowledgeFailed()
	if _, err := mpi.Recv(ctx, r.World, []byte{0}, mpi.AnySource, 0); !errors.Is(err, mpi.ErrPeerClosed) && !errors.Is(err, mpi.ErrUnreachable) {
		return wrong("when all the others had gone, a wildcard gave %v", err)
	}
	return nil
}

// leaveTime is the longest that a rank looks for another to take over what it knows.
const leaveTime = 5 * time.Second

func TestWithNoLauncherEveryRankLearnsHowEachOtherHasEnded(t *testing.T) {
	Seeds(t, 600, func(seed uint64) error {
		p := newPlan(rand.New(rand.NewPCG(seed, 2<<32)))
		cfg := Config{Seed: seed, Ranks: len(p.ends), Launcher: NoLauncher, Calm: seed%2 == 0}
		if p.odd >= 0 {
			cfg.AtFault = []int{p.odd}
		}
		_, err := Run(cfg, func(ctx context.Context, r *Rank) error {
			if slices.Contains(p.observers, r.number) {
				return p.observe(ctx, r)
			}
			p.end(r)
			return nil
		})
		if err != nil {
			return fmt.Errorf("%w\n%+v", err, p)
		}
		return nil
	})
}

func TestAWildcardLearnsOfTheDeathOfARankThatItHasNeverMet(t *testing.T) {
	Seeds(t, 20, func(seed uint64) error {
		cfg := Config{Seed: seed, Ranks: 8, Launcher: NoLauncher, Shape: fabric.Shape{Rails: []fabric.Rail{likeTCP}}}
		_, err := Run(cfg, func(ctx context.Context, r *Rank) error {
			switch r.number {
			case 1:
				_, err := mpi.Recv(ctx, r.World, []byte{0}, mpi.AnySource, 0)
				if !errors.Is(err, mpi.ErrPeerFailed) || !mentions(err, "rank 7: rank 6 gave it up: silent") || r.Now() > PeerTimeout+2*time.Second {
					return wrong("after %v it gave %v", r.Now(), err)
				}
				// A wildcard that starts only now is told the cause too.
				if _, err = mpi.Recv(ctx, r.World, []byte{0}, mpi.AnySource, 0); !mentions(err, "silent") {
					return wrong("the next gave %v", err)
				}
			case 7:
				r.Sleep(time.Second)
				r.Kill(0, WithoutProof)
			}
			r.Sleep(2 * PeerTimeout)
			return nil
		})
		return err
	})
}

func TestRanksThatWatchEachOtherConnectFewPairs(t *testing.T) {
	const size = 128
	for name, delay := range map[string]func(rank int) time.Duration{
		"ClosingTogether":   func(int) time.Duration { return 0 },
		"ClosingFromTheTop": func(rank int) time.Duration { return time.Duration(rank) * 5 * time.Millisecond },
	} {
		t.Run(name, func(t *testing.T) {
			Seeds(t, 2, func(seed uint64) error {
				cfg := Config{Seed: seed, Ranks: size, Launcher: NoLauncher, Shape: fabric.Shape{Rails: []fabric.Rail{likeTCP}}}
				result, err := Run(cfg, func(_ context.Context, r *Rank) error {
					r.Sleep(100 * time.Millisecond)
					active := 0
					for rank := range size {
						if slices.ContainsFunc(r.Runtime.Paths(rank), func(s bml.PathState) bool { return s.FramesSent > 0 }) {
							active++
						}
					}
					if active > bits.Len(size) {
						return wrong("it has called %d ranks", active)
					}
					r.Sleep(100*time.Millisecond + delay(r.number))
					began := r.Now()
					if err := r.Close(context.Background()); err != nil || r.Now()-began >= leaveTime || r.Logged > 0 {
						return wrong("Close took %v, logged %d lines and gave %v", r.Now()-began, r.Logged, err)
					}
					return nil
				})
				if err == nil && result.Links > size*bits.Len(size) {
					return wrong("%d pairs were connected", result.Links)
				}
				return err
			})
		})
	}
}
