package ckpt_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/ckpt"
	"github.com/railyard-mpi/railyard/internal/testing/sim"
	"github.com/railyard-mpi/railyard/mpi"
)

// viewsOf returns a view of n elements of each kind, in memory of 3n. n is a multiple of 4.
func viewsOf(memory []int32, n int) []mpi.View[int32] {
	backwards := make([]int, n)
	for i := range backwards {
		backwards[i] = 2 * (n - i)
	}
	return []mpi.View[int32]{
		mpi.Strided(memory[1:], n, 1, 3),
		mpi.Indexed(memory, backwards, nil),
		mpi.Indexed(memory, []int{2 * n, 1}, []int{1, n - 1}),
		mpi.Subarray(memory, []int{n / 4, 3, 4}, []int{n / 4, 2, 2}, []int{0, 1, 1}),
		mpi.Strided(memory[2:], 1, n, 0),
	}
}

func TestPersistentViewsComeBackWithTheirShapes(t *testing.T) {
	for kind, n := range []int{8, 6000, 20_000, 400, 8} {
		t.Run(fmt.Sprint("kind=", kind), func(t *testing.T) { restorePersistentViews(t, kind, n) })
	}
}

func restorePersistentViews(t *testing.T, kind, n int) {
	type program struct {
		out, in    []int32
		send, recv *mpi.Persistent
	}
	cfg := fresh(t)
	protect := func(r *rank, p *program) {
		must(r.Protect("send", &p.send), r.Protect("recv", &p.recv), r.Protect("out", &p.out), r.Protect("in", &p.in))
	}
	prepare := func(r *rank) *program {
		p := &program{out: make([]int32, 3*n), in: make([]int32, 3*n)}
		p.send = mpi.SendViewInit(r.world, viewsOf(p.out, n)[kind], r.next, 1, mpi.SendMode(kind%2)*mpi.Buffered)
		p.recv = mpi.RecvViewInit(r.world, viewsOf(p.in, n)[kind], r.previous, 1)
		return p
	}
	runJob(t, cfg, 2, func(r *rank) {
		p := prepare(r)
		protect(r, p)
		viewsOf(p.out, n)[kind].Unpack(series(7, n))
		must(p.recv.Start())
		r.barrier()
		must(p.send.Start())
		if r.me == 0 {
			<-p.recv.Request().Done() // so the message is in the view, and has not been reported
		}
		must(r.Save(r.ctx))
		r.interrupt()
	})
	for _, again := range []bool{false, true} {
		runJob(t, cfg, 2, func(r *rank) {
			p := new(program)
			if again {
				p = prepare(r)
			}
			protect(r, p)
			r.restore()
			for round := range 2 {
				if round > 0 {
					viewsOf(p.out, n)[kind].Unpack(series(7+round, n))
					must(p.send.Start())
				}
				clear(p.in)
				must(p.recv.Start(), mpi.WaitAll(r.ctx, p.send.Request(), p.recv.Request()))
				want := make([]int32, 3*n)
				viewsOf(want, n)[kind].Unpack(series(7+round, n))
				equal("the memory of the view is right", true, slices.Equal(want, p.in))
			}
		})
	}
}

func TestAPersistentViewOfAnotherShapeIsRefused(t *testing.T) {
	runJob(t, fresh(t), 1, func(r *rank) {
		memory := make([]int32, 5)
		recv := mpi.RecvViewInit(r.world, mpi.Indexed(memory, []int{0, 1, 4}, nil), 0, 0)
		must(r.Protect("recv", &recv), r.Protect("memory", &memory))
		r.save()
		for _, other := range []*mpi.Persistent{
			mpi.RecvViewInit(r.world, mpi.Indexed(memory, []int{0, 2, 4}, nil), 0, 0), mpi.RecvInit(r.world, memory, 0, 0),
		} {
			recv = other
			r.cannotRestore(ckpt.ErrMismatch, `"recv"`, "differs")
		}
	})
}

// The receives are pending at each save, and a rank dies at any moment.
func TestPersistentViewsAreReplayed(t *testing.T) {
	ordeal{Config: sim.Config{Ranks: 3}, seeds: 10, excuses: tooLate}.run(t, func(r *mortal) {
		if r.Incarnation() == 0 && r.me == int(r.seed)%3 {
			r.KillAfter(time.Duration(r.luck.IntN(60000))*time.Microsecond, r.seed%2 == 0, r.unlock)
		}
		kind, n := int(r.seed%5), []int{8, 3000}[r.seed%2]
		step, out, in := 0, make([]int32, 3*n), make([]int32, 3*n)
		outView, inView := viewsOf(out, n)[kind], viewsOf(in, n)[kind]
		send, recv := mpi.SendViewInit(r.World, outView, r.next, 0), mpi.RecvViewInit(r.World, inView, r.previous, 0)
		m := r.open(&step, &out, &in)
		get(m.Restore(r.ctx))
		for ; step < 6; step++ {
			must(recv.Start())
			r.dawdle()
			if step%2 == 1 {
				must(m.Save(r.ctx))
			}
			outView.Unpack(series(step+r.me, n))
			must(send.Start(), mpi.WaitAll(r.ctx, send.Request(), recv.Request()))
			want := make([]int32, 3*n)
			viewsOf(want, n)[kind].Unpack(series(step+r.previous, n))
			equal("the memory of the view is right", true, slices.Equal(want, in))
		}
		must(m.Close(r.ctx))
	})
}
