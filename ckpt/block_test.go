package ckpt_test

import (
	"fmt"
	"testing"

	"github.com/railyard-mpi/railyard/ckpt"
	"github.com/railyard-mpi/railyard/mpi"
)

// blockOf divides an array among a grid of ranks, as evenly as can be.
func blockOf(rank int, global, grid []int, ghost int) ckpt.Block {
	n := len(global)
	b := ckpt.Block{Global: global, Offset: make([]int, n), Size: make([]int, n), Ghost: make([]int, n)}
	for d := n - 1; d >= 0; d-- {
		at := rank % grid[d]
		rank /= grid[d]
		b.Offset[d], b.Ghost[d] = global[d]*at/grid[d], ghost
		b.Size[d] = global[d]*(at+1)/grid[d] - b.Offset[d]
	}
	return b
}

// cellsOf returns a block's slice, with a value from each cell's place.
func cellsOf(b ckpt.Block, value func(place int, owned bool) int) []int {
	cells := []int{}
	var fill func(d, place int, owned bool)
	fill = func(d, place int, owned bool) {
		if d == len(b.Global) {
			cells = append(cells, value(place, owned))
			return
		}
		for i := b.Offset[d] - b.Ghost[d]; i < b.Offset[d]+b.Size[d]+b.Ghost[d]; i++ {
			others := i >= 0 && i < b.Global[d] && (i < b.Offset[d] || i >= b.Offset[d]+b.Size[d])
			fill(d+1, place*1_000_000+i+5, owned && !others)
		}
	}
	fill(0, 0, true)
	return cells
}

func product(numbers []int) int {
	p := 1
	for _, n := range numbers {
		p *= n
	}
	return p
}

func TestBlocksRestoreOntoOtherRanks(t *testing.T) {
	for _, c := range []struct{ global, from, to []int }{
		{[]int{13, 9}, []int{4, 2}, []int{3, 2}},
		{[]int{13, 9}, []int{1, 4}, []int{2, 2}},
		{[]int{2, 5, 7}, []int{3, 1, 1}, []int{1, 2, 2}},
		{[]int{3}, []int{1}, []int{5}},
		{[]int{300_000}, []int{2}, []int{1}},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			cfg := fresh(t)
			runJob(t, cfg, product(c.from), func(r *rank) {
				b := blockOf(r.me, c.global, c.from, 2)
				cells := cellsOf(b, func(place int, owned bool) int { return map[bool]int{true: place, false: -1}[owned] })
				must(r.ProtectBlock("cells", &cells, b), r.ProtectShared("step", new(3)), r.ProtectShared("names", &[]string{"a"}), r.Save(r.ctx))
			})
			runJob(t, cfg, product(c.to), func(r *rank) {
				var cells []int
				var names []string
				b, step := blockOf(r.me, c.global, c.to, 1), 0
				must(r.ProtectBlock("cells", &cells, b), r.ProtectShared("step", &step), r.ProtectShared("names", &names))
				r.restore()
				equal("the cells", fmt.Sprint(cellsOf(b, func(place int, _ bool) int { return place })), fmt.Sprint(cells))
				equal("the shared values", []any{3, []string{"a"}}, []any{step, names})
			})
		})
	}
}

func TestWhatIsTiedToItsRankIsNotRedistributed(t *testing.T) {
	whole := func(size int) ckpt.Block { return blockOf(0, []int{size}, []int{1}, 0) }
	for text, c := range map[string]struct {
		block func(rank int) ckpt.Block
		more  func(r *rank)
	}{
		`the plain value "seed" of rank 0 is neither`: {more: func(r *rank) { must(r.Protect("seed", new(1))) }},
		"1 messages that were saved for rank":         {more: func(r *rank) { must(mpi.Send(r.ctx, r.world, []int{1}, r.next, 0)) }},
		"had the size [6], and now has [4]":           {block: func(rank int) ckpt.Block { return blockOf(rank, []int{6}, []int{2}, 0) }},
	} {
		t.Run(text, func(t *testing.T) {
			cfg := fresh(t)
			runJob(t, cfg, 2, func(r *rank) {
				b := blockOf(r.me, []int{4}, []int{2}, 0)
				if c.block != nil {
					b = c.block(r.me)
				} else {
					c.more(r)
				}
				must(r.ProtectBlock("cells", new(make([]int, b.Size[0])), b), r.Save(r.ctx))
				r.interrupt()
			})
			runJob(t, cfg, 1, func(r *rank) {
				must(r.ProtectBlock("cells", new([]int), whole(4)))
				r.cannotRestore(ckpt.ErrMismatch, text)
			})
		})
	}
}

func TestBlocksThatDoNotMakeUpTheirArrayFailTheSave(t *testing.T) {
	runJob(t, fresh(t), 2, func(r *rank) {
		try := func(global, grid, at int) error {
			b := blockOf(at, []int{global}, []int{grid}, 0)
			must(r.ProtectBlock("cells", new(make([]int, b.Size[0])), b))
			defer func() { must(r.Unprotect("cells")) }()
			return r.Save(r.ctx)
		}
		must(try(4, 2, r.me))
		fails(try(4, 1+r.me, r.me), mpi.ErrInvalid, `"cells"`, "overlaps that of rank 1")
		fails(try(4, 4, r.me), mpi.ErrInvalid, "leave out 2 cells")
		fails(try(4+r.me, 2, r.me), mpi.ErrInvalid, "[4] here, and [5] on rank 1")
	})
}

func TestASharedValueThatDiffersFailsTheSave(t *testing.T) {
	runJob(t, fresh(t), 3, func(r *rank) {
		step := r.me / 2
		must(r.ProtectShared("step", &step))
		fails(r.Save(r.ctx), mpi.ErrInvalid, `"step"`, "on rank 2")
		step = 0
		r.save()
	})
}
