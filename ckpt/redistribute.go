package ckpt

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/railyard-mpi/railyard/ckpt/store"
	"github.com/railyard-mpi/railyard/mpi"
)

// A share is the items of one saved rank that a job of any size can restore.
type share struct {
	Rank  int
	Items []item
}

// A piece is a saved block.
type piece struct {
	rank int
	*item
}

func (r *restart) blocksHaveMoved() bool {
	return slices.ContainsFunc(r.saved.Items, func(it item) bool {
		v := r.variables.byName[it.Name]
		return v != nil && v.Kind == kindBlock && it.Form.Kind == kindBlock && !v.block.equal(it.Block)
	})
}

// redistribute restores onto ranks that are not those that saved, for the reason
// given. Each journal is read by one rank, and each rank reads only its own cells.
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
	var items []item
	pieces := make(map[string][]piece)
	for _, s := range slices.Concat(all...) {
		items = append(items, s.Items...)
		for i, it := range s.Items {
			pieces[it.Name] = append(pieces[it.Name], piece{s.Rank, &s.Items[i]})
		}
	}
	err = r.checkNames(items)
	if err == nil {
		err = r.eachVariable(func(v *variable) error { return r.checkPieces(v, pieces[v.name]) })
	}
	if err := r.agree(ctx, err); err != nil {
		return err
	}
	err = r.fillVariables(ctx, func(v *variable) *item { return pieces[v.name][0].item },
		func(v *variable) error { return r.readPieces(ctx, v, pieces[v.name]) })
	if err == nil {
		r.noteRestored()
	}
	return r.agree(ctx, err)
}

func (r *restart) eachVariable(visit func(*variable) error) error {
	for _, v := range r.variables.all {
		if err := visit(v); err != nil {
			return fmt.Errorf("%.100q: %w", v.name, err)
		}
	}
	return nil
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
			switch {
			case it.Form.Kind == kindBlock, rank == 0 && (it.Form.Shared || it.Absent):
				s.Items = append(s.Items, it)
			case !it.Form.Shared && !it.Absent:
				return nil, mismatchf("%s, and the %v %.100q of rank %d is neither a block nor shared", why, it.Form, it.Name, rank)
			}
		}
		shares = append(shares, s)
	}
	return shares, nil
}

// checkPieces makes sure that each of a variable's cells was saved, by one rank.
func (r *restart) checkPieces(v *variable, pieces []piece) error {
	if v.Kind != kindBlock {
		return cmp.Or(r.checkLengths(v, pieces[0].item), r.checkRoom(v, pieces[0].item))
	}
	own := v.block.interior()
	covered := 0 // cells
	var parts []box
	for _, p := range pieces {
		if !slices.Equal(p.Block.Global, v.block.Global) {
			return mismatchf("the array had the size %v, and now has %v", p.Block.Global, v.block.Global)
		}
		part := own.intersect(p.Block.interior())
		if part.empty() {
			continue
		}
		if slices.ContainsFunc(parts, func(other box) bool { return !other.intersect(part).empty() }) {
			return mismatchf("the block that rank %d saved overlaps another", p.rank)
		}
		parts = append(parts, part)
		covered += part.volume()
	}
	if covered != own.volume() {
		return mismatchf("the saved blocks hold only %d of this rank's %d cells", covered, own.volume())
	}
	return r.checkRoom(v, &item{Length: v.block.withGhosts().volume()})
}

// readPieces fills a block from the saved blocks that overlap it.
func (r *restart) readPieces(ctx context.Context, v *variable, pieces []piece) error {
	to := v.block.withGhosts()
	size := int(v.Size)
	memory := v.memory()
	var rows rowReader
	for _, p := range pieces {
		from := p.Block.withGhosts()
		part := to.intersect(p.Block.withOuterGhosts())
		if part.empty() || p.Block.interior().empty() {
			continue
		}
		f, err := r.open(ctx, p.rank, dataFile(v.name))
		if err == nil {
			err = checkSize(f, p.Length*size)
		}
		if err != nil {
			return err
		}
		rows.file = f
		rows.held = rows.held[:0]
		last := len(part.low) - 1
		for cell := range part.rows() {
			row := memory[to.index(cell)*size:][:(part.high[last]-part.low[last])*size]
			if err := rows.read(row, from.index(cell)*size); err != nil {
				return err
			}
		}
	}
	return nil
}

// A rowReader reads stretches of a file in rising order, the short ones many at a time.
type rowReader struct {
	file  *store.File
	held  []byte
	start int // of held, in the file
}

func (r *rowReader) read(row []byte, offset int) error {
	if len(row) >= readSize {
		return readAt(r.file, row, offset)
	}
	if offset < r.start || offset+len(row) > r.start+len(r.held) {
		n := min(readSize, int(r.file.Size)-offset)
		r.held = slices.Grow(r.held[:0], n)[:n]
		r.start = offset
		if err := readAt(r.file, r.held, offset); err != nil {
			return err
		}
	}
	copy(row, r.held[offset-r.start:])
	return nil
}
