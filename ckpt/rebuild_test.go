package ckpt_test

import (
	"context"
	"errors"
	"log/slog"
	"testing"

	"github.com/railyard-mpi/railyard/ckpt"
	"github.com/railyard-mpi/railyard/mpi"
)

func TestCommunicatorsComeBackWithTheirMessages(t *testing.T) {
	cfg := fresh(t)
	// The grid has three of the four ranks, in the opposite order.
	makeGrid := func(r *rank) *mpi.Comm {
		return get(get(r.world.Split(r.ctx, 0, -r.me)).Cart(r.ctx, []int{3}, []bool{true}))
	}
	runJob(t, cfg, 4, func(r *rank) {
		freed, grid := get(r.world.Dup(r.ctx)), makeGrid(r)
		must(r.Protect("grid", &grid), r.Protect("alias", &grid), r.Protect("freed", &freed), freed.Free())
		if grid != nil {
			grid.SetName("ring")
			must(mpi.Send(r.ctx, grid, series(grid.Rank(), 4), (grid.Rank()+1)%3, 3))
		}
		r.save()
		r.interrupt()
	})
	for _, again := range []bool{false, true, false} {
		runJob(t, cfg, 4, func(r *rank) {
			// These take the ids that the saved ones had.
			others := []*mpi.Comm{get(r.world.Dup(r.ctx)), get(r.world.Split(r.ctx, 0, r.me))}
			var grid, alias *mpi.Comm
			if again {
				grid = makeGrid(r)
			}
			made := grid
			must(r.Protect("grid", &grid), r.Protect("alias", &alias))
			r.restore()
			r.save()
			for _, c := range append(others, get(r.world.Dup(r.ctx))) {
				r.expectNothing(c)
			}
			equal("there being a grid", r.me != 0, grid != nil)
			equal("the communicator's being the same", true, alias == grid && (!again || grid == made))
			if grid == nil {
				return
			}
			source, _, err := grid.CartShift(0, 1)
			must(err, get(grid.Dup(r.ctx)).Barrier(r.ctx))
			equal("the rank", 3-r.me, grid.Rank())
			r.expect(grid, source, 3, series(source, 4))
		})
	}
	runJob(t, cfg, 4, func(r *rank) {
		grid := get(r.world.Dup(r.ctx))
		must(r.Protect("grid", &grid), r.Protect("alias", &grid))
		r.cannotRestore(ckpt.ErrMismatch, `"grid"`, "had the ranks [3 2 1]")
		grid = makeGrid(r)
		if r.me == 2 {
			grid = nil
		}
		r.cannotRestore(ckpt.ErrMismatch, "only some of its ranks")
	})
}

func TestACollectiveThatOnlyItsRootHasFinishedGoesOn(t *testing.T) {
	cfg := fresh(t)
	runJob(t, cfg, 2, func(r *rank) {
		c := get(r.world.Dup(r.ctx))
		must(r.Protect("c", &c), c.Barrier(r.ctx))
		if r.me == 0 {
			must(mpi.Bcast(r.ctx, c, series(1, 3), 0))
		}
		r.save()
		r.interrupt()
	})
	runJob(t, cfg, 2, func(r *rank) {
		var c *mpi.Comm
		must(r.Protect("c", &c))
		r.restore()
		if r.me == 1 {
			got := make([]int32, 3)
			must(mpi.Bcast(r.ctx, c, got, 0))
			equal("the broadcast", series(1, 3), got)
		}
		must(c.Barrier(r.ctx))
	})
}

func TestSurvivorsSaveForASmallerJob(t *testing.T) {
	cfg := fresh(t)
	must(mpi.RunLocal(t.Context(), 3, func(ctx context.Context, world *mpi.Comm) error {
		if world.Rank() == 1 {
			return world.Runtime().Close(ctx)
		}
		rest := get(world.Shrink(ctx))
		m := get(ckpt.Open(ctx, rest, cfg))
		return errors.Join(mpi.Send(ctx, rest, series(rest.Rank(), 2), 1-rest.Rank(), 0), m.Save(ctx), m.Close(ctx))
	}, mpi.WithLogLevel(slog.LevelError)))
	runJob(t, cfg, 2, func(r *rank) {
		r.restore()
		r.expect(r.world, r.previous, 0, series(r.previous, 2))
	})
}

func TestWindowsComeBackWithNewKeys(t *testing.T) {
	cfg := fresh(t)
	runJob(t, cfg, 3, func(r *rank) {
		cells, regions := make([]int32, 10), make([]mpi.Region, 3)
		w := get(mpi.NewWindow(r.ctx, r.world, cells[2:6]))
		must(w.Detach(r.ctx, get(w.Attach(make([]int32, 1)))))
		must(mpi.Allgather(r.ctx, r.world, []mpi.Region{get(w.Attach(make([]int32, 100_000)))}, regions))
		must(r.Protect("window", &w), r.Protect("cells", &cells), r.Protect("regions", &regions))
		mpi.Iput(w, series(r.me, 100_000), regions[r.next], 0)
		mpi.IputNotify(w, series(r.me, 4), w.Region(r.next), 0, 8)
		r.save()
		must(w.Free(r.ctx))
		r.interrupt()
	})
	for _, again := range []bool{false, true, false} {
		runJob(t, cfg, 3, func(r *rank) {
			var w *mpi.Window[int32]
			var cells []int32
			var regions []mpi.Region
			if again {
				cells = make([]int32, 10)
				w = get(mpi.NewWindow(r.ctx, r.world, cells[2:6]))
			}
			must(r.Protect("window", &w), r.Protect("cells", &cells), r.Protect("regions", &regions))
			r.restore()
			r.save()
			get(w.WaitNotify(r.ctx, r.previous, 8))
			equal("the first region", series(r.previous, 4), cells[2:6])
			got := make([]int32, 100)
			must(w.Fence(r.ctx), mpi.Get(r.ctx, w, got, regions[r.next], 99_900), mpi.Put(r.ctx, w, []int32{-1}, w.Region(r.next), 3), w.Fence(r.ctx))
			equal("the attached region", series(r.me, 100_000)[99_900:], got)
			equal("a put after the restart", -1, cells[5])
			must(w.Free(r.ctx))
		}, mpi.WithTransports("tcp"))
	}
	runJob(t, cfg, 3, func(r *rank) {
		cells := make([]int32, 10)
		w := get(mpi.NewWindow(r.ctx, r.world, cells[3:7]))
		must(r.Protect("window", &w), r.Protect("cells", &cells), r.Protect("regions", new([]mpi.Region)))
		r.cannotRestore(ckpt.ErrMismatch, "region 0 of the window")
		must(w.Free(r.ctx), r.Unprotect("window"), r.Protect("window", new(*mpi.Window[float32])))
		r.cannotRestore(mpi.ErrType, `"window"`)
	})
}

func TestPersistentRequestsComeBackInactive(t *testing.T) {
	cfg := fresh(t)
	type program struct {
		c          *mpi.Comm
		buf        []int32
		send, recv *mpi.Persistent
	}
	protect := func(r *rank, p *program) {
		must(r.Protect("send", &p.send), r.Protect("recv", &p.recv), r.Protect("buf", &p.buf), r.Protect("c", &p.c))
	}
	prepare := func(r *rank, tag int) *program {
		p := &program{c: get(r.world.Dup(r.ctx)), buf: series(r.me, 4)}
		p.send, p.recv = mpi.SendInit(p.c, p.buf[:2], r.next, tag), mpi.RecvInit(p.c, p.buf[2:], r.previous, tag)
		return p
	}
	runJob(t, cfg, 2, func(r *rank) {
		p := prepare(r, 1)
		protect(r, p)
		must(mpi.StartAll(p.send, p.recv), r.Save(r.ctx))
		r.interrupt()
	})
	for _, again := range []bool{false, true} {
		runJob(t, cfg, 2, func(r *rank) {
			p := new(program)
			if again {
				p = prepare(r, 1)
			}
			protect(r, p)
			r.restore()
			for round := range 2 {
				p.buf[0], p.buf[2] = -5, 0
				must(p.recv.Start())
				get(p.recv.Wait(r.ctx))
				equal("the message", []int32{series(r.previous, 1)[0], -5}[round], p.buf[2])
				must(p.send.Start())
				get(p.send.Wait(r.ctx))
			}
			must(p.recv.Start())
			get(p.recv.Wait(r.ctx))
			r.barrier()
		})
	}
	runJob(t, cfg, 2, func(r *rank) {
		p := prepare(r, 2)
		protect(r, p)
		r.cannotRestore(ckpt.ErrMismatch, `"send"`, "differs")
		p.send = mpi.SendInit(r.world, make([]int32, 1), 0, 0)
		r.save()
		p.send = nil
		r.cannotRestore(ckpt.ErrMismatch, `"send"`, "make it before Restore")
	})
}

func TestWhatOnlySomeMembersProtectFailsTheSave(t *testing.T) {
	runJob(t, fresh(t), 4, func(r *rank) {
		pair := get(r.world.Split(r.ctx, r.me/2, r.me))
		pair.SetName("pair")
		// The first of one pair, and the second of the other.
		early := r.me == 0 || r.me == 3
		if early {
			must(r.Protect("pair", &pair))
		}
		fails(r.Save(r.ctx), mpi.ErrInvalid, `"pair"`, "not on rank 1")
		if !early {
			must(r.Protect("pair", &pair))
		}
		r.save()
		r.restore()
	})
}
