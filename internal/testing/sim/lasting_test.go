package sim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/testing/sim/fabric"
	"github.com/railyard-mpi/railyard/mpi"
)

const (
	// episodeBound is the longest that an episode, and so any call in it, may take under one
	// lasting fault. A rank may wait out a stall, and then one timeout at each end of a link.
	episodeBound = 6 * PeerTimeout
	// maxLogged is the most lines that a rank may log for each of its paths in a run.
	maxLogged = 16
)

// wholeChunks cannot be cut shorter. Shorter ones would pass a flaw, and a run then crawls to its end.
var wholeChunks = mpi.WithChunkSize(125)

// lastingFaults each set a run up. The seed picks one.
var lastingFaults = []func(*script, *Config){
	flawedBesideAHealthyRail, flawedBesideAHealthyRail, flawedAtOneNode, flawedEverywhere, stalledRank, stalledRank,
}

// flawedBesideAHealthyRail excuses nothing: every message must arrive, and nobody may fail.
func flawedBesideAHealthyRail(s *script, cfg *Config) {
	for len(s.framed(cfg)) < 2 {
		cfg.Shape = fabric.RandomShape(s.rand, outageBudget)
	}
	for _, rail := range s.framed(cfg)[1:] {
		rail.Flaw = rail.RandomFlaw(s.rand)
	}
}

// flawedAtOneNode leaves two healthy nodes, whose ranks stay as each other's witnesses.
func flawedAtOneNode(s *script, cfg *Config) {
	if s.ranks < 3 {
		flawedEverywhere(s, cfg)
		return
	}
	cfg.Nodes, cfg.Launcher = 3+s.rand.IntN(s.ranks-2), NoLauncher
	node, way := s.rand.IntN(cfg.Nodes), s.rand.IntN(3)
	for rank := node; rank < s.ranks; rank += cfg.Nodes {
		cfg.AtFault = append(cfg.AtFault, rank)
	}
	for _, rail := range s.framed(cfg) {
		rail.Flaw = rail.RandomFlaw(s.rand)
		// Frames would pass this one, and it may be cut between two ranks alone. Neither is then at fault.
		for rail.Flaw.Kind == fabric.EndlessCopies && rail != &cfg.Shape.Rails[0] {
			rail.Flaw = rail.RandomFlaw(s.rand)
		}
		rail.Flaw.Node, rail.Flaw.In, rail.Flaw.Out = fmt.Sprint("node", node), way != 0, way != 1
		rail.Local = rail.Local || rail.Info.SharesMemory && rail != &cfg.Shape.Rails[0]
	}
	s.stays, s.staying = true, s.ranks-len(cfg.AtFault)
	cfg.Options = append(cfg.Options, wholeChunks)
}

func flawedEverywhere(s *script, cfg *Config) {
	for _, rail := range s.framed(cfg) {
		rail.Flaw = rail.RandomFlaw(s.rand)
	}
	for rank := range s.ranks {
		cfg.AtFault = append(cfg.AtFault, rank)
	}
	cfg.Options = append(cfg.Options, wholeChunks)
}

// stalledRank stops one for about the peer timeout or for much longer, and lets it go on.
func stalledRank(s *script, cfg *Config) {
	rank, turns := s.rand.IntN(s.ranks), s.rand.IntN(1+s.rand.IntN(400))
	pause := PeerTimeout*3/4 + time.Duration(s.rand.Int64N(int64(2*PeerTimeout)))
	cfg.AtFault = []int{rank}
	s.stall = func(r *Rank) {
		if r.number == rank {
			r.StopAfter(turns, pause)
		}
	}
}

// framed returns the rails that carry frames.
func (s *script) framed(cfg *Config) (rails []*fabric.Rail) {
	for i := range cfg.Shape.Rails {
		if rail := &cfg.Shape.Rails[i]; rail.Info.MaxPayload > 0 {
			rails = append(rails, rail)
		}
	}
	return rails
}

func runUnderALastingFault(seed uint64) (Result, error) {
	s := newScript(seed)
	clear(s.victims)
	s.bound = episodeBound
	cfg := Config{
		Seed: seed, Ranks: s.ranks, Shape: fabric.RandomShape(s.rand, outageBudget), Launcher: Launcher(1 + s.rand.IntN(3)),
		Options: []mpi.Option{mpi.WithUnexpectedLimit(unexpectedLimit)},
	}
	lastingFaults[s.rand.IntN(len(lastingFaults))](s, &cfg)
	result, err := Run(cfg, func(ctx context.Context, r *Rank) error {
		if s.stall != nil {
			s.stall(r)
		}
		err := s.play(ctx, r)
		if limit := maxLogged * s.ranks * len(cfg.Shape.Rails); err == nil && r.Logged > limit {
			return wrong("%d lines were logged", r.Logged)
		}
		if !slices.Contains(cfg.AtFault, r.number) {
			s.staying--
		}
		for err == nil && s.staying > 0 {
			r.Sleep(100 * time.Millisecond)
		}
		return err
	})
	if err == nil {
		err = s.ledger.checkPoison()
	}
	return result, err
}

func TestUnderALastingFaultEveryCallEndsAndOnlyTheFaultyFail(t *testing.T) {
	var mu sync.Mutex
	var total fabric.Counts
	failed := 0
	ran := Seeds(t, 600, func(seed uint64) error {
		result, err := runUnderALastingFault(seed)
		mu.Lock()
		defer mu.Unlock()
		for kind, n := range result.Counts {
			total[kind] += n
		}
		failed += min(len(result.GivenUp), 1)
		return err
	})
	t.Logf("%d seeds, in %d of which a rank was given up", ran, failed)
	for kind := fabric.LongCorrupted; kind <= fabric.EndlessCopies; kind++ {
		t.Logf("%10d %v", total[kind], kind)
		if total[kind] == 0 && ran >= 600 {
			t.Errorf("%d seeds had no %v", ran, kind)
		}
	}
}

func TestAPeerThatTakesNothingLongFailsAtItsTimeoutWithTheCause(t *testing.T) {
	for _, kind := range []fabric.Kind{fabric.LongCorrupted, fabric.LongResets, fabric.LongRefused, fabric.LongDropped, fabric.LongStuck} {
		t.Run(kind.String(), func(t *testing.T) {
			rail := likeTCP
			rail.Flaw = fabric.Flaw{Kind: kind, Longer: 100}
			Seeds(t, 10, func(seed uint64) error {
				cfg := Config{Seed: seed, Ranks: 2, Nodes: 2, Shape: fabric.Shape{Rails: []fabric.Rail{rail}}, AtFault: []int{0, 1}}
				_, err := Run(cfg, func(ctx context.Context, r *Rank) error {
					if r.number == 1 {
						r.Sleep(2 * PeerTimeout)
						return nil
					}
					_ = mpi.Send(ctx, r.World, make([]byte, 500), 1, 0) // which may only have left
					_, err := mpi.Recv(ctx, r.World, []byte{0}, 1, 0)
					if late := r.Now() - PeerTimeout; !errors.Is(err, mpi.ErrPeerFailed) || late < 0 || late > time.Second || !mentions(err, "sim net: ") {
						return wrong("after %v it gave %v", r.Now(), err)
					}
					return nil
				})
				return err
			})
		})
	}
}

func TestChunksThatAFastRailLosesAreRetransmittedOnASlowOne(t *testing.T) {
	slow, fast := likeTCP, likeTCP
	slow.Info.Rail, slow.Info.Bandwidth, slow.Info.PipelineLimit = "slow", 1e7, 128
	fast.Info.Rail, fast.Info.Bandwidth, fast.Info.Delivery = "fast", 1e8, btl.BestEffort
	fast.Info.Latency = 2 * slow.Info.Latency
	fast.Flaw = fabric.Flaw{Kind: fabric.LongDropped, Longer: 100}
	Seeds(t, 10, func(seed uint64) error {
		cfg := Config{
			Seed: seed, Ranks: 2, Nodes: 2, Shape: fabric.Shape{Rails: []fabric.Rail{slow, fast}},
			Options: []mpi.Option{mpi.WithEagerLimit(100), wholeChunks},
		}
		result, err := Run(cfg, func(ctx context.Context, r *Rank) error {
			message := make([]byte, 4000)
			if r.number == 0 {
				return mpi.Send(ctx, r.World, message, 1, 0)
			}
			if _, err := mpi.Recv(ctx, r.World, message, 0, 0); err != nil || r.Now() > 100*time.Millisecond {
				return wrong("after %v it gave %v", r.Now(), err)
			}
			return nil
		})
		if err == nil && result.Counts[fabric.LongDropped] == 0 {
			return wrong("no chunk took the fast rail")
		}
		return err
	})
}

func TestARankThatHasBeenGivenUpIsToldToEndAndHasNoVoice(t *testing.T) {
	Seeds(t, 60, func(seed uint64) error {
		const size, stalled = 6, 5
		local := likeShm
		local.Local, local.Info.Revocable = true, seed%2 == 0
		cfg := Config{
			Seed: seed, Ranks: size, Nodes: 3, Launcher: Launcher(1 + seed%3), AtFault: []int{stalled},
			Shape: fabric.Shape{Rails: []fabric.Rail{likeTCP, local}},
		}
		_, err := Run(cfg, func(ctx context.Context, r *Rank) error {
			x := make([]int, size)
			if err := mpi.Alltoall(ctx, r.World, x, x); err != nil {
				return err
			}
			switch r.number {
			case stalled:
				r.Sleep(200 * time.Millisecond)
				r.Stop(2 * PeerTimeout)
				woke := r.Now()
				if _, err := mpi.Recv(ctx, r.World, x, 0, 0); !errors.Is(err, mpi.ErrGivenUp) || r.Now()-woke > 2*time.Second {
					return wrong("%v after it woke, it got %v", r.Now()-woke, err)
				}
				return nil
			case 0:
				_, _ = mpi.Recv(ctx, r.World, x, stalled, 0)
			}
			c, err := r.World.Shrink(ctx)
			if err == nil && (c.Size() != size-1 || r.Now() > PeerTimeout+2*time.Second) {
				return wrong("after %v it shrank to %d ranks", r.Now(), c.Size())
			}
			for err == nil && r.Now() < 4*PeerTimeout {
				now := []time.Duration{r.Now()}
				err = mpi.Allreduce(ctx, c, now, now, mpi.Max)
				r.Sleep(now[0] + time.Second - now[0]%time.Second - r.Now())
			}
			return err
		})
		return err
	})
}

// The rank is cut off for long enough to give a peer up, and nobody waits for it meanwhile.
func TestARankThatWasCutOffCannotHaveAnotherFailed(t *testing.T) {
	Seeds(t, 30, func(seed uint64) error {
		cfg := Config{Seed: seed, Ranks: 4, Nodes: 4, Launcher: NoLauncher, AtFault: []int{3}, Shape: fabric.Shape{Rails: []fabric.Rail{likeTCP}}}
		_, err := Run(cfg, func(ctx context.Context, r *Rank) error {
			if r.number == 3 {
				r.Sleep(time.Duration(r.Rand.Int64N(int64(2 * time.Second))))
				r.CutOff(PeerTimeout + time.Duration(r.Rand.Int64N(int64(time.Second/2))) - time.Second/4)
				ctx, cancel := r.WithTimeout(ctx, 2*PeerTimeout)
				defer cancel()
				_, _ = mpi.Recv(ctx, r.World, []byte{0}, 1, 0)
			}
			r.Sleep(3*PeerTimeout - r.Now())
			return nil
		})
		return err
	})
}

func TestAShortageIsTheRanksOwnError(t *testing.T) {
	Seeds(t, 30, func(seed uint64) error {
		cfg := Config{Seed: seed, Ranks: 4, Launcher: Launcher(1 + seed%3), Shape: fabric.Shape{Rails: []fabric.Rail{likeTCP}}}
		_, err := Run(cfg, func(ctx context.Context, r *Rank) error {
			if r.number == 1 {
				r.Sleep(time.Second)
				r.RunShort(true)
				reqs := []mpi.Request{mpi.Isend(r.World, []byte{0}, 2, 0), mpi.Irecv(r.World, []byte{0}, 2, 0)}
				if _, err := reqs[seed%2].Wait(ctx); errors.Is(err, mpi.ErrPeerFailed) || !mentions(err, "rank 1 has run out of descriptors") {
					return wrong("it got %v", err)
				}
				_ = mpi.WaitAll(ctx, reqs...)
				r.RunShort(false)
			}
			r.Sleep(2*PeerTimeout - r.Now())
			x := make([]int, 4)
			return mpi.Alltoall(ctx, r.World, x, x)
		})
		return err
	})
}

// Silence alone would never fail the peer, since it shares memory.
func TestAPeerThatTakesNothingFromAClosingRankIsGivenUp(t *testing.T) {
	Seeds(t, 30, func(seed uint64) error {
		cfg := Config{Seed: seed, Ranks: 2, Nodes: 1, Launcher: Launcher(1 + seed%3), AtFault: []int{1}, Shape: fabric.Shape{Rails: []fabric.Rail{likeShm}}}
		_, err := Run(cfg, func(ctx context.Context, r *Rank) error {
			if err := r.World.Barrier(ctx); err != nil {
				return err
			}
			if r.number == 1 {
				r.Stop(2 * PeerTimeout)
				return nil
			}
			r.Sleep(time.Second)
			sent := mpi.Send(ctx, r.World, []byte{0}, 1, 0)
			if err := r.Close(ctx); sent != nil || !errors.Is(err, mpi.ErrPeerFailed) {
				return wrong("the send gave %v, and in Close it got %v", sent, err)
			}
			return nil
		})
		return err
	})
}
