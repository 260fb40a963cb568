package ckpt_test

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/railyard-mpi/railyard/ckpt"
	"github.com/railyard-mpi/railyard/mpi"
)

var newHalfwayFixture = flag.String("halfway-fixture", "", "write a checkpoint of half-finished collectives to this new `directory`, to be kept under testdata")

// A halfway is a collective that some ranks can finish before the others begin it.
type halfway struct {
	name string
	// early says whether a rank is one of those.
	early func(rank, size int) bool
	// call makes it, and checks what this rank gets.
	call func(r *rank, c *mpi.Comm)
}

func firstRank(rank, _ int) bool    { return rank == 0 }
func lastRank(rank, size int) bool  { return rank == size-1 }
func lowerHalf(rank, size int) bool { return rank < (size+1)/2 }
func allButFirst(rank, _ int) bool  { return rank > 0 }

// ramp returns n numbers that differ for each seed, and that compress well.
func ramp(seed, n int) []int32 {
	s := make([]int32, n)
	for i := range s {
		s[i] = int32(1 + seed*100 + i%61)
	}
	return s
}

// inOrder is an operation that does not commute: its low half is the first operand's, and its high half the last's.
func inOrder(acc, in []int32) {
	for i := range acc {
		acc[i] = acc[i]&0xffff | in[i]&^0xffff
	}
}

func operand(rank, n int) []int32 {
	s := ramp(rank, n)
	for i := range s {
		s[i] *= 0x10001
	}
	return s
}

// reduced returns the reduction of the operands of so many ranks.
func reduced(ranks, n int, op mpi.Op[int32]) []int32 {
	acc := operand(0, n)
	for rank := 1; rank < ranks; rank++ {
		op(acc, operand(rank, n))
	}
	return acc
}

func sameNumbers(what string, want, got []int32) {
	equal(what+" being right", true, slices.Equal(want, got))
}

func bcastOf(n int) halfway {
	return halfway{fmt.Sprint("Bcast of ", n), lastRank, func(r *rank, c *mpi.Comm) {
		buf, root := make([]int32, n), c.Size()-1
		if c.Rank() == root {
			buf = ramp(7, n)
		}
		must(mpi.Bcast(r.ctx, c, buf, root))
		sameNumbers("the broadcast", ramp(7, n), buf)
	}}
}

func reduceOf(n int, op mpi.Op[int32]) halfway {
	return halfway{fmt.Sprint("Reduce of ", n), allButFirst, func(r *rank, c *mpi.Comm) {
		got := make([]int32, n)
		must(mpi.Reduce(r.ctx, c, operand(c.Rank(), n), got, op, 0))
		if c.Rank() == 0 {
			sameNumbers("the reduction", reduced(c.Size(), n, op), got)
		}
	}}
}

func scanOf(n int, early func(rank, size int) bool) halfway {
	return halfway{fmt.Sprint("Scan of ", n), early, func(r *rank, c *mpi.Comm) {
		got := make([]int32, n)
		must(mpi.Scan(r.ctx, c, operand(c.Rank(), n), got, mpi.Sum))
		sameNumbers("the scan", reduced(c.Rank()+1, n, mpi.Sum), got)
	}}
}

func exscanOf(n int) halfway {
	return halfway{fmt.Sprint("Exscan of ", n), lowerHalf, func(r *rank, c *mpi.Comm) {
		got := make([]int32, n)
		must(mpi.Exscan(r.ctx, c, operand(c.Rank(), n), got, inOrder))
		if c.Rank() > 0 {
			sameNumbers("the exclusive scan", reduced(c.Rank(), n, inOrder), got)
		}
	}}
}

func ramps(ranks int, length func(rank int) int) (blocks [][]int32) {
	for rank := range ranks {
		blocks = append(blocks, ramp(rank, length(rank)))
	}
	return blocks
}

func gatherOf(n int) halfway {
	return halfway{fmt.Sprint("Gather of ", n), allButFirst, func(r *rank, c *mpi.Comm) {
		got := make([]int32, n*c.Size())
		must(mpi.Gather(r.ctx, c, ramp(c.Rank(), n), got, 0))
		if c.Rank() == 0 {
			sameNumbers("what was gathered", slices.Concat(ramps(c.Size(), func(int) int { return n })...), got)
		}
	}}
}

func scatterOf(n int) halfway {
	return halfway{fmt.Sprint("Scatter of ", n), firstRank, func(r *rank, c *mpi.Comm) {
		got := make([]int32, n)
		must(mpi.Scatter(r.ctx, c, slices.Concat(ramps(c.Size(), func(int) int { return n })...), got, 0))
		sameNumbers("what was scattered", ramp(c.Rank(), n), got)
	}}
}

// otherHalfways has those of uneven blocks, of values and of arrays.
var otherHalfways = []halfway{
	{"Gatherv", allButFirst, func(r *rank, c *mpi.Comm) {
		want, got := ramps(c.Size(), func(rank int) int { return rank % 3 }), make([][]int32, c.Size())
		for rank := range got {
			got[rank] = make([]int32, rank%3)
		}
		must(mpi.Gatherv(r.ctx, c, want[c.Rank()], got, 0))
		if c.Rank() == 0 {
			equal("the blocks", want, got)
		}
	}},
	{"Scatterv", firstRank, func(r *rank, c *mpi.Comm) {
		all, got := ramps(c.Size(), func(rank int) int { return rank % 3 }), make([]int32, c.Rank()%3)
		must(mpi.Scatterv(r.ctx, c, all, got, 0))
		equal("the block", all[c.Rank()], got)
	}},
	{"BcastValue", firstRank, func(r *rank, c *mpi.Comm) {
		equal("the value", []string{"from", "0"}, get(mpi.BcastValue(r.ctx, c, []string{"from", fmt.Sprint(c.Rank())}, 0)))
	}},
	{"BcastValue of an array", firstRank, func(r *rank, c *mpi.Comm) {
		equal("the value", [3]float64{0, 1, 2}, get(mpi.BcastValue(r.ctx, c, [3]float64{float64(c.Rank()), 1, 2}, 0)))
	}},
	{"GatherValues", allButFirst, func(r *rank, c *mpi.Comm) {
		if got := get(mpi.GatherValues(r.ctx, c, fmt.Sprint(c.Rank()), 0)); c.Rank() == 0 {
			equal("the values", numerals(c.Size()), got)
		}
	}},
	{"ScatterValues", firstRank, func(r *rank, c *mpi.Comm) {
		equal("the value", fmt.Sprint(c.Rank()), get(mpi.ScatterValues(r.ctx, c, numerals(c.Size()), 0)))
	}},
	{"Bcast of arrays", firstRank, func(r *rank, c *mpi.Comm) {
		got := [][3]float64{{1, 2, float64(c.Rank())}, {4, 5, 6}}
		must(mpi.Bcast(r.ctx, c, got, 0))
		equal("the arrays", [][3]float64{{1, 2, 0}, {4, 5, 6}}, got)
	}},
}

func numerals(n int) (all []string) {
	for i := range n {
		all = append(all, fmt.Sprint(i))
	}
	return all
}

func shortHalfways() []halfway {
	return append([]halfway{bcastOf(5), reduceOf(5, mpi.Sum), reduceOf(6, inOrder), scanOf(5, lowerHalf), exscanOf(5), gatherOf(2), scatterOf(2)}, otherHalfways...)
}

// A straddle is some halfways, each with a communicator of its own on which a cut catches it.
type straddle struct {
	calls []halfway
	comms []*mpi.Comm
}

// protectStraddle protects communicators that are still nil.
func protectStraddle(r *rank, calls ...halfway) *straddle {
	s := &straddle{calls, make([]*mpi.Comm, len(calls))}
	for i := range calls {
		must(r.Protect(fmt.Sprint("comm ", i), &s.comms[i]))
	}
	return s
}

// run makes the calls in which this rank is early, or those in which it is not.
func (s *straddle) run(r *rank, early bool) {
	for i, h := range s.calls {
		if c := s.comms[i]; c != nil && h.early(c.Rank(), c.Size()) == early {
			s.labelled(h.name, func() { h.call(r, c) })
		}
	}
}

func (*straddle) labelled(name string, call func()) {
	defer func() {
		if why := recover(); why != nil {
			panic(fmt.Sprintf("%s: %v", name, why))
		}
	}()
	call()
}

// goOn checks that the communicators still work, until after they have been surveyed.
func (s *straddle) goOn(r *rank) {
	for _, c := range s.comms {
		for i := 0; i < 5 && c != nil; i++ {
			got := make([]int32, 3)
			must(mpi.Allreduce(r.ctx, c, operand(c.Rank(), 3), got, mpi.Sum))
			sameNumbers("a later sum", reduced(c.Size(), 3, mpi.Sum), got)
			bcastOf(3).call(r, c)
		}
	}
}

// The fixture has nine ranks, on which short gathers go by a tree. Three of them make the long calls.
// In version 1 no rank could finish a long Reduce alone, so it has none.
func TestTheFixturesOfHalfFinishedCollectivesStillRestore(t *testing.T) {
	const ranks, few = 9, 3
	short, long := shortHalfways(), []halfway{bcastOf(few * 8 << 10), scanOf(16<<10, firstRank), gatherOf(200), scatterOf(200)}
	type arrays struct {
		buf     [][3]float64
		request *mpi.Persistent
	}
	protect := func(r *rank) (*straddle, *arrays) {
		a := &arrays{buf: make([][3]float64, 1)}
		must(r.Protect("buf", &a.buf), r.Protect("request", &a.request))
		return protectStraddle(r, slices.Concat(short, long)...), a
	}
	if *newHalfwayFixture != "" {
		runJob(t, ckpt.Config{Dir: *newHalfwayFixture}, ranks, func(r *rank) {
			s, a := protect(r)
			for i := range s.comms {
				color := 0
				if i >= len(short) && r.me >= few {
					color = mpi.Undefined
				}
				s.comms[i] = get(r.world.Split(r.ctx, color, 0))
				for n := 0; n < 4 && color == 0; n++ {
					must(s.comms[i].Barrier(r.ctx))
				}
			}
			a.request = mpi.RecvInit(r.world, a.buf, r.previous, 4)
			for tag := 1; tag <= 4; tag++ {
				must(mpi.Send(r.ctx, r.world, [][3]float64{{float64(r.me), float64(tag), 3}}, r.next, tag))
			}
			must(mpi.SendValue(r.ctx, r.world, [3]float64{float64(r.me), 5, 3}, r.next, 5))
			s.run(r, true)
			r.save()
			s.run(r, false)
			receiveArrays(r, a.request, a.buf, false)
		}, mpi.WithNode("a"))
		return
	}
	for _, version := range []string{"version1-halfway", "version2-halfway"} {
		t.Run(version, func(t *testing.T) {
			cfg := fresh(t)
			must(os.CopyFS(cfg.Dir, os.DirFS("testdata/"+version)))
			// The second run takes the same calls from a checkpoint of today's.
			for range 2 {
				runJob(t, cfg, ranks, func(r *rank) {
					s, a := protect(r)
					r.restore()
					r.save()
					s.run(r, false)
					receiveArrays(r, a.request, a.buf, true)
					s.goOn(r)
				})
			}
		})
	}
}

func receiveArrays(r *rank, request *mpi.Persistent, buf [][3]float64, asNumbers bool) {
	want := func(tag float64) [3]float64 { return [3]float64{float64(r.previous), tag, 3} }
	get(mpi.Recv(r.ctx, r.world, buf, r.previous, 1))
	equal("the array", want(1), buf[0])
	got, _, err := mpi.RecvSlice[[3]float64](r.ctx, r.world, r.previous, 2)
	must(err)
	equal("the arrays", [][3]float64{want(2)}, got)
	if asNumbers {
		get(mpi.Recv(r.ctx, r.world, buf[0][:], r.previous, 3))
	} else {
		get(mpi.Recv(r.ctx, r.world, buf, r.previous, 3))
	}
	equal("the numbers", want(3), buf[0])
	must(request.Start())
	get(request.Wait(r.ctx))
	equal("the persistent receive's array", want(4), buf[0])
	value, _, err := mpi.RecvValue[[3]float64](r.ctx, r.world, r.previous, 5)
	must(err)
	equal("the value", want(5), value)
}
