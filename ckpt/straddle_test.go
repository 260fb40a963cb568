package ckpt_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/ckpt"
	"github.com/railyard-mpi/railyard/internal/testing/sim"
	"github.com/railyard-mpi/railyard/internal/testing/sim/fabric"
	"github.com/railyard-mpi/railyard/mpi"
)

// eagerElements is a long vector, of which two fit in the credit that a sender starts with.
const eagerElements = 24 << 10

// halfways returns calls of every length, of which the longest Bcast has so many elements.
func halfways(long int) []halfway {
	return append(shortHalfways(), bcastOf(300), bcastOf(long), reduceOf(4000, inOrder), scanOf(17<<10, lowerHalf), gatherOf(3000), scatterOf(3000),
		halfway{"a Bcast that only one rank has yet to begin", func(rank, size int) bool { return rank < size-1 }, func(r *rank, c *mpi.Comm) {
			buf := ramp(c.Rank(), 40)
			must(mpi.Bcast(r.ctx, c, buf, 0))
			sameNumbers("the broadcast", ramp(0, 40), buf)
		}},
		halfway{"more calls than a board has room for", lastRank, func(r *rank, c *mpi.Comm) {
			for i := range 70 {
				bcastOf(1+i/6*10).call(r, c)
			}
		}},
		halfway{"posts and messages in turn", allButFirst, func(r *rank, c *mpi.Comm) {
			for range 2 {
				reduceOf(3, mpi.Sum).call(r, c)
				gatherOf(3).call(r, c)
			}
		}},
		halfway{"overlapping calls", firstRank, func(r *rank, c *mpi.Comm) {
			a, b, mine := ramp(c.Rank(), 2), ramp(c.Rank(), 900), make([]int32, 2)
			must(mpi.WaitAll(r.ctx, mpi.Ibcast(c, a, 0), mpi.Iscatter(c, ramp(0, 2*c.Size()), mine, 0), mpi.Ibcast(c, b, 0)))
			sameNumbers("the results", slices.Concat(ramp(0, 2), ramp(0, 900), ramp(0, 2*c.Size())[2*c.Rank():][:2]), slices.Concat(a, b, mine))
		}},
	)
}

// begin makes the communicators, has them surveyed, and makes the early calls. It calls between after
// each: a writer whose board is full goes on only once its readers have come to a cut. It reports
// whether this rank has a board.
func (s *straddle) begin(r *rank, between func()) (board bool) {
	for i := range s.comms {
		s.comms[i] = get(r.world.Dup(r.ctx))
		for range 4 {
			must(s.comms[i].Barrier(r.ctx))
		}
	}
	for i := range s.calls {
		(&straddle{s.calls[i : i+1], s.comms[i : i+1]}).run(r, true)
		between()
	}
	return s.comms[0].Internal().Group.State().Basis.Posts
}

func TestCutThatStraddlesCollectivesOnABoard(t *testing.T) {
	// The long Bcast is more than a board holds.
	cfg, calls := fresh(t), halfways(200<<10)
	cfg.Dir = memoryDir(t)
	runJob(t, cfg, 4, func(r *rank) {
		s := protectStraddle(r, calls...)
		equal("having a board", true, s.begin(r, r.save))
		s.run(r, false)
		s.goOn(r)
	}, mpi.WithTransports("shm", "self"))
	// Each run saves again before it finishes the calls, so the next has them too.
	for _, options := range [][]mpi.Option{
		{mpi.WithTransports("shm", "self")},
		{mpi.WithTransports("tcp", "self"), mpi.WithReproducible(true)},
		{mpi.WithCollectives("bcast=ring,reduce=direct,scan=chain,gather=tree,scatter=tree")},
	} {
		runJob(t, cfg, 4, func(r *rank) {
			s := protectStraddle(r, calls...)
			r.restore()
			r.save()
			s.run(r, false)
			s.goOn(r)
		}, options...)
	}
}

// simulate runs a job once, between Open and Close.
func simulate(cfg ckpt.Config, job sim.Config, body func(*rank, *sim.Rank)) (sim.Result, error) {
	return sim.Run(job, func(ctx context.Context, simulated *sim.Rank) error {
		me, ranks := simulated.Number(), simulated.World.Size()
		r := &rank{get(ckpt.Open(ctx, simulated.World, cfg)), ctx, simulated.World, me, (me + 1) % ranks, (me + ranks - 1) % ranks}
		body(r, simulated)
		return r.Close(ctx)
	})
}

// someJob draws nodes, rails and settings. Every message is sent eagerly, or no rank could finish a long
// call alone.
func someJob(random *rand.Rand, ranks int) sim.Config {
	const eager = 1 << 20
	info := btl.Info{
		Rail: "network", Priority: btl.PriorityNetwork, Latency: 5 * time.Microsecond, Bandwidth: 1e9, Delivery: btl.Durable,
		Intact: true, Polled: true, MaxPayload: eager, EagerLimit: eager,
	}
	rails := []fabric.Rail{{Info: info, Capacity: 16}}
	if random.IntN(4) > 0 {
		info.Rail, info.Priority, info.SharesMemory = "node", btl.PriorityNode, true
		rails = append(rails, fabric.Rail{Info: info, Capacity: 16, Local: true, Memory: true})
	}
	job := sim.Config{Seed: random.Uint64(), Calm: true, Shape: fabric.Shape{Rails: rails}, Placement: make([]int, ranks), Options: []mpi.Option{
		mpi.WithReproducible(random.IntN(4) == 0),
		mpi.WithCollectives(pick(random, "auto", "auto", "auto", "flat", "bcast=tree,reduce=tree,scan=chain,exscan=chain,gather=tree,scatter=tree")),
	}}
	nodes := 1 + random.IntN(3)
	for rank := range job.Placement {
		job.Placement[rank] = random.IntN(nodes)
	}
	if random.IntN(2) == 0 {
		slices.Sort(job.Placement)
	}
	return job
}

func TestStraddledCollectivesEndOnOtherNodesAndUnderOtherSettings(t *testing.T) {
	t.Parallel()
	root := memoryDir(t)
	sim.Seeds(t, 8, func(seed uint64) error {
		random, cfg := rand.New(rand.NewPCG(seed, 0)), ckpt.Config{Dir: filepath.Join(root, fmt.Sprint(seed))}
		defer os.RemoveAll(cfg.Dir)
		ranks := 3 + random.IntN(4)
		first, calls := someJob(random, ranks), halfways(eagerElements)
		// Elsewhere the ranks meet in a long Reduce.
		if p := first.Placement; slices.IsSorted(p) && !slices.ContainsFunc([]int{0, 1, 2}, func(i int) bool { return i+3 < ranks && p[i] == p[i+3] }) {
			calls = append(calls, reduceOf(eagerElements, inOrder))
		}
		random.Shuffle(len(calls), func(i, j int) { calls[i], calls[j] = calls[j], calls[i] })
		calls = calls[:8]
		_, err := simulate(cfg, first, func(r *rank, _ *sim.Rank) {
			s := protectStraddle(r, calls...)
			s.begin(r, r.save)
			s.run(r, false)
			s.goOn(r)
		})
		for run := 0; run < 2 && err == nil; run++ {
			_, err = simulate(cfg, someJob(random, ranks), func(r *rank, _ *sim.Rank) {
				s := protectStraddle(r, calls...)
				r.restore()
				r.save()
				s.run(r, false)
				s.goOn(r)
			})
		}
		return err
	})
}

// The job starts from a checkpoint that may hold posts, and a rank dies at some step of each seed.
func TestStraddledCollectivesAreReplayed(t *testing.T) {
	t.Parallel()
	root := memoryDir(t)
	sim.Seeds(t, 8, func(seed uint64) error {
		random, cfg := rand.New(rand.NewPCG(seed, 0)), ckpt.Config{Dir: filepath.Join(root, fmt.Sprint(seed))}
		defer os.RemoveAll(cfg.Dir)
		ranks, calls := 3+random.IntN(3), halfways(eagerElements)
		random.Shuffle(len(calls), func(i, j int) { calls[i], calls[j] = calls[j], calls[i] })
		calls = calls[:5]
		_, err := simulate(cfg, someJob(random, ranks), func(r *rank, _ *sim.Rank) {
			s := protectStraddle(r, calls...)
			must(r.Protect("step", new(int)))
			s.begin(r, r.save)
			s.run(r, false)
		})
		if err != nil {
			return err
		}
		job, victim, fatal := someJob(random, ranks), random.IntN(ranks), random.IntN(3)
		job.Replay, job.Moves = true, random.IntN(2) == 0
		result, err := simulate(cfg, job, func(r *rank, simulated *sim.Rank) {
			s, step := protectStraddle(r, calls...), 0
			must(r.Protect("step", &step))
			r.restore()
			for ; step < 3; step++ {
				if step > 0 {
					r.save()
				}
				s.run(r, false)
				if step > 0 {
					s.goOn(r)
				}
				if r.me == victim && step == fatal {
					dieOnceIn(cfg, simulated)
				}
				r.barrier()
				s.run(r, true)
			}
			s.run(r, false)
		})
		return replayedOnce(result, err)
	})
}

// dieOnceIn kills a rank's first incarnation, when the others have all that it sent.
func dieOnceIn(cfg ckpt.Config, r *sim.Rank) {
	if r.Incarnation() == 0 {
		r.Sleep(time.Second)
		(&plague{dir: cfg.Dir}).unlock()
		r.Kill(0, sim.WithProof)
	}
}

func replayedOnce(result sim.Result, err error) error {
	if err == nil && (len(result.Killed) != 1 || result.FellBack != "") {
		return fmt.Errorf("after the deaths %v it fell back with %q", result.Killed, result.FellBack)
	}
	return err
}

func TestAHalfFinishedCallIsNotEndedByAnotherAlgorithmOfTheProgram(t *testing.T) {
	cfg := fresh(t)
	runJob(t, cfg, 2, func(r *rank) {
		s := protectStraddle(r, bcastOf(3))
		s.begin(r, r.save)
		s.run(r, false)
	})
	runJob(t, cfg, 2, func(r *rank) {
		s := protectStraddle(r, bcastOf(3))
		r.restore()
		if r.me == 0 {
			fails(mpi.Bcast(r.ctx, s.comms[0], make([]int32, 3), 1), mpi.ErrInvalid, "other settings for its algorithm")
		}
		r.barrier()
	}, mpi.WithAlgorithm(mpi.Algorithm{Collective: "Bcast", Name: "mine", Plan: func(*mpi.Schedule) bool { return false }}))
}
