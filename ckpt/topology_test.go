package ckpt_test

import (
	"context"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/railyard-mpi/railyard/ckpt"
	"github.com/railyard-mpi/railyard/internal/testing/sim"
	"github.com/railyard-mpi/railyard/mpi"
)

// topologies are communicators of five ranks, each with something that a cut catches halfway.
type topologies struct {
	chain, grid, inter, group, self *mpi.Comm
	request                         *mpi.Persistent
	buf                             []int32
}

func protectTopologies(r *rank) *topologies {
	x := &topologies{buf: make([]int32, 2)}
	must(r.Protect("chain", &x.chain), r.Protect("grid", &x.grid), r.Protect("inter", &x.inter), r.Protect("group", &x.group),
		r.Protect("self", &x.self), r.Protect("request", &x.request), r.Protect("buf", &x.buf))
	return x
}

// chainOf has two edges from rank 0 to 1, and one from 1 to 2. The others have no neighbours.
func chainOf(rank int) (sources, dests []int) {
	return [][]int{nil, {0, 0}, {1}, nil, nil}[rank], [][]int{{1, 1}, {2}, nil, nil, nil}[rank]
}

// evenAndOdd returns the intercommunicator between those ranks.
func evenAndOdd(r *rank) *mpi.Comm {
	half := get(r.world.Split(r.ctx, r.me%2, 0))
	defer func() { must(half.Free()) }()
	return get(half.Intercomm(r.ctx, 0, r.world, 1-r.me%2, 9))
}

func (x *topologies) make(r *rank) {
	sources, dests := chainOf(r.me)
	x.chain, x.grid = get(r.world.Graph(r.ctx, sources, dests)), get(r.world.Cart(r.ctx, []int{5}, []bool{false}))
	x.inter, x.group, x.self = evenAndOdd(r), get(r.world.FromGroup([]int{4, 1, 2}, 0)), r.world.Runtime().Self()
	x.request = mpi.RecvInit(x.inter, x.buf, x.inter.RemoteSize()-1, 2)
}

// halfway makes the collectives, which rank 0 does before the cut and the others after.
func (x *topologies) halfway(r *rank) {
	sources, _ := chainOf(r.me)
	got, want := make([]int32, len(sources)), []int32{}
	for _, source := range sources {
		want = append(want, int32(source+10))
	}
	must(mpi.NeighborAllgather(r.ctx, x.chain, []int32{int32(r.me + 10)}, got))
	equal("what the neighbours gave", want, got)

	buf := ramp(r.me, 3)
	must(mpi.Bcast(r.ctx, x.inter, buf, []int{mpi.Root, 0, mpi.ProcNull, 0, mpi.ProcNull}[r.me]))
	equal("the broadcast between the groups", ramp([]int{0, 0, 2, 0, 4}[r.me], 3), buf)
}

func (x *topologies) before(r *rank) {
	for dest := range x.inter.RemoteSize() {
		must(mpi.Send(r.ctx, x.inter, series(r.me, 2), dest, 1))
		if x.inter.Rank() == x.inter.Size()-1 {
			must(mpi.Send(r.ctx, x.inter, series(r.me+20, 2), dest, 2))
		}
	}
	must(mpi.Send(r.ctx, x.self, series(r.me, 4), 0, 3))
	if r.me == 0 {
		x.halfway(r)
	}
	if r.me == 2 {
		bcastOf(3).call(r, x.group)
	}
}

func (x *topologies) after(r *rank) {
	if r.me > 0 {
		x.halfway(r)
	}
	if x.group != nil && r.me != 2 {
		bcastOf(3).call(r, x.group)
	}
	for source := range x.inter.RemoteSize() {
		r.expect(x.inter, source, 1, series(2*source+1-r.me%2, 2))
	}
	must(x.request.Start())
	get(x.request.Wait(r.ctx))
	equal("the persistent receive's message", series(23+r.me%2, 2), x.buf)
	equal("the communicator of this rank alone being the runtime's", true, x.self == r.world.Runtime().Self())
	r.expect(x.self, 0, 3, series(r.me, 4))

	beside := []int32{-1, -1}
	must(mpi.NeighborAllgather(r.ctx, x.grid, []int32{int32(r.me)}, beside))
	equal("the neighbours on the grid", []int32{int32(r.me - 1), []int32{1, 2, 3, 4, -1}[r.me]}, beside)
	equal("the other group's sum", []int{4, 6}[r.me%2], get(mpi.AllreduceOne(r.ctx, x.inter, r.me, mpi.Sum)))
	merged := get(x.inter.Merge(r.ctx, r.me%2 == 1))
	equal("the merged rank", slices.Index([]int{0, 2, 4, 1, 3}, r.me), merged.Rank())
	if again := get(r.world.FromGroup([]int{4, 1, 2}, 0)); again != nil {
		equal("the sum of the same group, made again", 7, get(mpi.AllreduceOne(r.ctx, again, r.me, mpi.Sum)))
	}
}

func TestEveryKindOfCommunicatorComesBack(t *testing.T) {
	cfg := fresh(t)
	runJob(t, cfg, 5, func(r *rank) {
		x := protectTopologies(r)
		x.make(r)
		x.before(r)
		r.save()
		x.after(r)
	})
	for _, madeAgain := range []bool{false, true} {
		runJob(t, cfg, 5, func(r *rank) {
			x := protectTopologies(r)
			if madeAgain {
				x.make(r)
			}
			r.restore()
			r.save()
			x.after(r)
		})
	}
	for _, change := range []func(*rank, *topologies){
		func(r *rank, x *topologies) { x.chain = get(r.world.Graph(r.ctx, []int{r.previous}, []int{r.next})) },
		func(r *rank, x *topologies) { x.chain = get(r.world.Dup(r.ctx)) },
		func(r *rank, x *topologies) { x.inter = get(evenAndOdd(r).Merge(r.ctx, r.me%2 == 1)) },
	} {
		runJob(t, cfg, 5, func(r *rank) {
			change(r, protectTopologies(r))
			r.cannotRestore(ckpt.ErrMismatch, "another graph, or other groups")
		})
	}
}

var newTopologiesFixture = flag.String("topologies-fixture", "", "write a checkpoint of every kind of communicator to this new `directory`, to be kept under testdata")

func TestTheFixtureOfTopologiesAndErrorsStillRestores(t *testing.T) {
	cfg := fresh(t)
	if *newTopologiesFixture != "" {
		runJob(t, ckpt.Config{Dir: *newTopologiesFixture}, 5, func(r *rank) {
			x, errs := protectTopologies(r), []error{nil, fmt.Errorf("the mesh: %w", io.ErrUnexpectedEOF)}
			x.make(r)
			x.before(r)
			must(r.Protect("errors", &errs), r.Save(r.ctx))
			x.after(r)
		}, mpi.WithNode("a"))
		return
	}
	must(os.CopyFS(cfg.Dir, os.DirFS("testdata/version2-topologies")))
	runJob(t, cfg, 5, func(r *rank) {
		x, errs := protectTopologies(r), []error{io.EOF, nil}
		must(r.Protect("errors", &errs))
		r.restore()
		must(errs[0])
		fails(errs[1], io.ErrUnexpectedEOF, "the mesh: ")
		x.after(r)
	})
}

func TestSaveRefusesACollectiveThatIsUnderWay(t *testing.T) {
	for name, start := range map[string]func(c *mpi.Comm, sum []int) (wait func(context.Context) (mpi.Status, error)){
		"nonblocking": func(c *mpi.Comm, sum []int) func(context.Context) (mpi.Status, error) {
			return mpi.Iallreduce(c, sum, sum, mpi.Sum).Wait
		},
		"persistent": func(c *mpi.Comm, sum []int) func(context.Context) (mpi.Status, error) {
			p := mpi.AllreduceInit(c, sum, sum, mpi.Sum)
			must(p.Start())
			return p.Wait
		},
	} {
		t.Run(name, func(t *testing.T) {
			runJob(t, fresh(t), 3, func(r *rank) {
				unprotected := get(r.world.Dup(r.ctx))
				for _, c := range []*mpi.Comm{r.world, unprotected} {
					for range 3 { // before, at and after the survey
						must(c.Barrier(r.ctx))
						sum := []int{1}
						var wait func(context.Context) (mpi.Status, error)
						if r.me == 1 {
							wait = start(c, sum)
						}
						fails(r.Save(r.ctx), mpi.ErrInvalid, "collective")
						if r.me != 1 {
							wait = start(c, sum)
						}
						get(wait(r.ctx))
						equal("the sum", 3, sum[0])
					}
					// One that is over may have written to memory that is not protected.
					wait := start(c, []int{1})
					must(c.Barrier(r.ctx))
					fails(r.Save(r.ctx), mpi.ErrInvalid, "collective")
					get(wait(r.ctx))
					r.save()
				}
			})
		})
	}
}

func TestSaveRefusesAPostOnACommunicatorThatIsNotProtected(t *testing.T) {
	runJob(t, fresh(t), 3, func(r *rank) {
		s := &straddle{[]halfway{bcastOf(3)}, make([]*mpi.Comm, 1)}
		equal("having a board", true, s.begin(r, func() { fails(r.Save(r.ctx), mpi.ErrInvalid, "communicator") }))
		s.run(r, false)
		r.save()
	})
}

func TestAPersistentCollectiveIsNotProtectedAndOutlivesARestore(t *testing.T) {
	cfg := fresh(t)
	for run := range 2 {
		runJob(t, cfg, 3, func(r *rank) {
			sum := []int{1}
			p := mpi.AllreduceInit(r.world, sum, sum, mpi.Sum)
			triple := func() {
				for range 5 {
					must(p.Start(), mpi.WaitAllPersistent(r.ctx, p))
				}
			}
			triple()
			must(r.Protect("sum", &sum))
			get(r.Restore(r.ctx))
			triple()
			equal("the sum", []int{59049, 59049 * 243}[run], sum[0])
			must(r.Protect("request", &p))
			fails(r.Save(r.ctx), mpi.ErrInvalid, "a persistent collective cannot be protected")
			must(r.Unprotect("request"))
			r.save()
		})
	}
}

func TestSaveRefusesAPartitionedTransferThatIsUnderWay(t *testing.T) {
	runJob(t, fresh(t), 2, func(r *rank) {
		buf := ramp(r.me, 4)
		p := []func(*mpi.Comm, []int32, int, int, int) *mpi.Partitioned{mpi.PsendInit[int32], mpi.PrecvInit[int32]}[r.me](r.world, buf, 2, r.next, 0)
		r.save()
		if r.me == 0 {
			must(p.Start(), p.Ready(0)) // which sends nothing yet
		}
		fails(r.Save(r.ctx), mpi.ErrInvalid, "a partitioned request has been started")
		if r.me == 0 {
			must(p.Ready(1), p.Wait(r.ctx))
		}
		fails(r.Save(r.ctx), mpi.ErrInvalid, "partitioned")
		if r.me == 1 {
			must(p.Start(), p.Wait(r.ctx))
		}
		equal("the message", ramp(0, 4), buf)
		r.save()
		must(p.Free())
	})
}

// A replacement comes to another node, and must still send what its first incarnation did, to the last bit.
func TestEveryKindOfCommunicatorAndCollectiveIsReplayed(t *testing.T) {
	t.Parallel()
	root := memoryDir(t)
	sim.Seeds(t, 6, func(seed uint64) error {
		random, cfg := rand.New(rand.NewPCG(seed, 0)), ckpt.Config{Dir: filepath.Join(root, fmt.Sprint(seed))}
		defer os.RemoveAll(cfg.Dir)
		job, victim, fatal := someJob(random, 5), random.IntN(5), random.IntN(3)
		job.Replay, job.Moves = true, true
		result, err := simulate(cfg, job, func(r *rank, simulated *sim.Rank) {
			x, step, field := protectTopologies(r), 0, make([]float64, 10_000)
			sum := mpi.AllreduceInit(r.world, field, field, mpi.Sum)
			send, receive := mpi.PsendInit(r.world, field[:10], 1, r.next, 0), mpi.PrecvInit(r.world, field[10:20], 2, r.previous, 0)
			must(r.Protect("step", &step), r.Protect("field", &field))
			if !get(r.Restore(r.ctx)) {
				x.make(r)
				x.before(r)
			}
			for ; step < 3; step++ {
				r.save()
				x.after(r)
				for i := range field {
					field[i] += 1 / float64(3+i+7*r.me)
				}
				must(sum.Start(), mpi.WaitAllPersistent(r.ctx, sum))
				sums := get(mpi.AllgatherValues(r.ctx, r.world, field[9_000:9_020]))
				equal("another rank's sums", sums[r.next], sums[r.me])
				must(mpi.WaitAll(r.ctx, mpi.Ialltoall(r.world, field[:50], field[50:100]), mpi.IreduceScatter(r.world, field[100:150], field[150:160], mpi.Sum)))
				must(receive.Start(), send.Start(), send.Ready(0), send.Wait(r.ctx), receive.Wait(r.ctx))
				if r.me == victim && step == fatal {
					dieOnceIn(cfg, simulated)
				}
				r.barrier()
				x.before(r)
			}
			x.after(r)
		})
		return replayedOnce(result, err)
	})
}
