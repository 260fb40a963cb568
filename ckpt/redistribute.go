package ckpt

import (
	"context"
	"fmt"
	"slices"

	"github.com/railyard-mpi/railyard/internal/block"
	"github.com/railyard-mpi/railyard/internal/encoding/value"
	"github.com/railyard-mpi/railyard/mpi"
)

func (r *restart) blocksHaveMoved() bool {
	return slices.ContainsFunc(r.saved.Items, func(it item) bool {
		v := r.variables.successor(it.Name)
		return v != nil && v.Kind == kindBlock && it.Form.Kind == kindBlock && !v.block.Equal(it.Block)
	})
}

// redistribute restores onto ranks that are not those that saved, for the reason
// given. Each journal is read by one rank, and each rank reads only its own cells and elements.
func (r *restart) redistribute(ctx context.Context, why string) error {
	if r.how == bySaving {
		return mismatchf("%s", why)
	}
	r.how = byRedistributing
	mine, err := r.readShares(ctx, why)
	if err := r.agree(ctx, err); err != nil {
		return err
	}
	all := [][]share{mine}
	if !r.alone {
		all, err = mpi.AllgatherValues(ctx, r.own, mine)
		if err != nil {
			return err
		}
	}
	if err := r.agree(ctx, r.checkShares(slices.Concat(all...))); err != nil {
		return err
	}
	if r.resized() {
		return r.fillResized(ctx)
	}
	err = r.fillVariables(ctx)
	if err == nil {
		r.noteFilled()
	}
	return r.agree(ctx, err)
}

// fillResized is collective. It fills the variables of a job that has another number of ranks. The
// program's functions come after what they may count on.
func (r *restart) fillResized(ctx context.Context) error {
	if !r.alone {
		if err := r.agree(ctx, r.compareLists(ctx)); err != nil {
			return err
		}
	}
	var loader value.Loader
	if err := r.agree(ctx, r.fillData(ctx, &loader)); err != nil {
		return err
	}
	if err := r.dealLists(ctx, &loader); err != nil {
		return err
	}
	err := r.adoptStates(ctx, &loader)
	if err == nil {
		err = r.finishFilling(ctx)
	}
	if err == nil {
		r.noteFilled()
	}
	return r.agree(ctx, err)
}

// checkShares makes sure that the items of all the saved ranks fit this one, and changes no variable.
func (r *restart) checkShares(shares []share) error {
	slices.SortFunc(shares, func(a, b share) int { return a.Rank - b.Rank })
	if !r.resized() { // so only the blocks have moved
		for i, s := range shares {
			if s.Rank != r.root.Rank() {
				shares[i].Items = slices.DeleteFunc(s.Items, func(it item) bool { return it.Form.Kind != kindBlock && !it.Form.Shared && !it.Absent })
			}
		}
	}
	if err := r.match(shares); err != nil {
		return err
	}
	return r.eachSaved(r.checkPieces)
}

// readShares reads this rank's portion of the journals, or all of them in a replacement.
func (r *restart) readShares(ctx context.Context, why string) (shares []share, err error) {
	first, readers := r.root.Rank(), r.root.Size()
	if r.alone {
		first, readers = 0, 1
	}
	for rank := first; rank < r.from.Ranks; rank += readers {
		j, err := r.readJournal(ctx, rank)
		if err != nil {
			return nil, err
		}
		if rank == 0 && !r.alone { // the others' arguments may name their ranks
			if err := r.checkIdentity(j); err != nil {
				return nil, err
			}
		}
		if j.Messages > 0 {
			return nil, mismatchf("%s, so the %d messages that were saved for rank %d have no receiver", why, j.Messages, rank)
		}
		s := share{Rank: rank}
		for _, it := range j.Items {
			_, dropped, _ := r.variables.changes.names.Follow(it.Name)
			switch v := r.variables.successor(it.Name); {
			case rank != 0 && (it.Form.Shared || it.Absent):
			case dropped, it.Form.Shared, it.Absent, it.Form.Kind == kindBlock, it.Form.Kind == kindList, v != nil && (v.Kind == kindList || v.adopt != nil):
				s.Items = append(s.Items, it)
			default:
				return nil, mismatchf("%s, and the %v %.100q of rank %d is neither a block nor shared: %s", why, it.Form, it.Name, rank, it.untie())
			}
		}
		shares = append(shares, s)
	}
	return shares, nil
}

// untie says what would let other ranks restore a checkpoint with the item.
func (it *item) untie() string {
	advice := fmt.Sprint("declare ", Dropped(it.Name))
	switch {
	case it.Form.Kind == kindSlice:
		return "protect it with ckpt.ProtectList or ckpt.ProtectPerRank, or " + advice
	case it.Form.isData():
		return "protect it with ckpt.ProtectPerRank, or " + advice
	}
	return advice + ", and make it anew under another name"
}

// checkBlocks makes sure that each of a variable's cells was saved, by one rank.
func (r *restart) checkBlocks(v *variable, pieces []piece) error {
	own := v.block.Interior()
	covered := 0 // cells
	var parts []block.Box
	for _, p := range pieces {
		if !slices.Equal(p.Block.Global, v.block.Global) {
			return mismatchf("the array had the size %v, and now has %v", p.Block.Global, v.block.Global)
		}
		part := own.Intersect(p.Block.Interior())
		if part.Empty() {
			continue
		}
		if slices.ContainsFunc(parts, func(other block.Box) bool { return !other.Intersect(part).Empty() }) {
			return mismatchf("the block that rank %d saved overlaps another", p.rank)
		}
		parts = append(parts, part)
		covered += part.Volume()
	}
	if covered != own.Volume() {
		return mismatchf("the saved blocks hold only %d of this rank's %d cells", covered, own.Volume())
	}
	return r.checkRoom(v, v.block.WithGhosts().Volume())
}

// readBlock fills a block from the saved blocks that overlap it.
func (r *restart) readBlock(ctx context.Context, v *variable, pieces []piece) error {
	to := v.block.WithGhosts()
	var e elementReader
	for _, p := range pieces {
		from := p.Block.WithGhosts()
		part := to.Intersect(p.Block.WithOuterGhosts())
		if part.Empty() || p.Block.Interior().Empty() {
			continue
		}
		if err := e.open(ctx, r, p, p.Length); err != nil {
			return err
		}
		last := len(part.Low) - 1
		for cell := range part.Rows() {
			if err := e.read(v.v, to.Index(cell), from.Index(cell), part.High[last]-part.Low[last]); err != nil {
				return err
			}
		}
	}
	return nil
}
