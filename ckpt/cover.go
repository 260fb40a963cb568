package ckpt

import (
	"context"
	"fmt"
	"math/big"
	"slices"

	"github.com/railyard-mpi/railyard/mpi"
)

// A namedBlock is what a rank tells the others of a block that it protects.
type namedBlock struct {
	Name  string
	Form  form
	Block *Block
}

// compareBlocks is collective. It fails on a rank whose block does not fit with the others'
// to make up its array, which a restart on other ranks would find out too late.
func (m *Manager) compareBlocks(ctx context.Context) error {
	changed := []bool{!m.variables.blocksFit}
	if err := mpi.Allreduce(ctx, m.own, changed, changed, mpi.Or); err != nil || !changed[0] {
		return err
	}
	var mine []namedBlock
	for _, v := range m.variables.all {
		if v.Kind == kindBlock {
			mine = append(mine, namedBlock{v.name, v.form, v.block})
		}
	}
	all, err := mpi.AllgatherValues(ctx, m.own, mine)
	for i := 0; err == nil && i < len(mine); i++ {
		err = mine[i].checkCover(m.own.Rank(), all)
		if err != nil {
			err = invalidf("%.100q: %w", mine[i].Name, err)
		}
	}
	m.variables.blocksFit = err == nil
	return err
}

// checkCover compares a rank's block with those of all ranks.
func (b namedBlock) checkCover(own int, all [][]namedBlock) error {
	interior := b.Block.interior()
	missing := cells(b.Block.Global)
	for rank, blocks := range all {
		at := slices.IndexFunc(blocks, func(other namedBlock) bool { return other.Name == b.Name })
		if at < 0 {
			continue
		}
		switch other := blocks[at]; {
		case other.Form != b.Form:
			return fmt.Errorf("its elements have another type on rank %d", rank)
		case !slices.Equal(other.Block.Global, b.Block.Global):
			return fmt.Errorf("the array has the size %v here, and %v on rank %d", b.Block.Global, other.Block.Global, rank)
		case rank != own && !interior.intersect(other.Block.interior()).empty():
			return fmt.Errorf("its block, of size %v at %v, overlaps that of rank %d, of size %v at %v",
				b.Block.Size, b.Block.Offset, rank, other.Block.Size, other.Block.Offset)
		default:
			missing.Sub(missing, cells(other.Block.Size))
		}
	}
	if missing.Sign() > 0 {
		return fmt.Errorf("the blocks leave out %v cells of the array, which has the size %v", missing, b.Block.Global)
	}
	return nil
}

func cells(size []int) *big.Int {
	n := big.NewInt(1)
	for _, length := range size {
		n.Mul(n, big.NewInt(int64(length)))
	}
	return n
}
