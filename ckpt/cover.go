package ckpt

import (
	"context"
	"fmt"

	"github.com/railyard-mpi/railyard/internal/block"
	"github.com/railyard-mpi/railyard/mpi"
)

// A namedBlock is what a rank tells the others of a block that it protects.
type namedBlock struct {
	Name  string
	Form  form
	Block *block.Geometry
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
	byName := make(map[string][]*namedBlock, len(mine)) // and then by rank
	for _, b := range mine {
		byName[b.Name] = make([]*namedBlock, len(all))
	}
	for rank, blocks := range all {
		for i, b := range blocks {
			if ofRanks := byName[b.Name]; ofRanks != nil {
				ofRanks[rank] = &blocks[i]
			}
		}
	}
	for i := 0; err == nil && i < len(mine); i++ {
		err = mine[i].checkCover(m.own.Rank(), byName[mine[i].Name])
		if err != nil {
			err = invalidf("%.100q: %w", mine[i].Name, err)
		}
	}
	m.variables.blocksFit = err == nil
	return err
}

// checkCover compares a rank's block with those of all ranks, of which some may be nil.
func (b namedBlock) checkCover(own int, all []*namedBlock) error {
	geometries := make([]*block.Geometry, len(all))
	for rank, other := range all {
		if other == nil {
			continue
		}
		if other.Form != b.Form {
			return fmt.Errorf("its elements have another type on rank %d", rank)
		}
		geometries[rank] = other.Block
	}
	return block.CheckCover(own, geometries)
}
