package main

import (
	"context"
	"maps"
	"slices"

	"github.com/railyard-mpi/railyard/mpi"
)

// An entry is an element of a row that is not zero.
type entry struct {
	column int
	value  float64
}

// A matrix is one rank's block of the rows of a square matrix. The rank holds the same
// block of each vector. The other elements that its rows need are called ghosts.
type matrix struct {
	comm *mpi.Comm // its graph leads from each ghost's owner to the ranks that need it
	size int       // the number of rows on all ranks

	rows               [][]entry // their columns are indices into operand
	interior, boundary []int     // the rows that need no ghost, and the others
	operand            []float64 // this rank's block of a vector, and then the ghosts

	wanted   []int     // the elements that are other ranks' ghosts
	outgoing []float64 // their values
	exchange *mpi.Persistent
}

// newMatrix is called by every rank of c. The function row returns a new copy of any row.
func newMatrix(ctx context.Context, c *mpi.Comm, size int, row func(i int) []entry) (*matrix, error) {
	block := (size + c.Size() - 1) / c.Size() // the last ranks may have fewer rows, or none
	first, end := min(c.Rank()*block, size), min((c.Rank()+1)*block, size)
	a := &matrix{size: size}
	for i := first; i < end; i++ {
		a.rows = append(a.rows, row(i))
	}
	ghosts := a.renumber(first, end)
	a.operand = make([]float64, len(a.rows)+len(ghosts))

	// Each rank tells the owners of its ghosts which elements it wants.
	wants, recvCounts := make([][]int, c.Size()), make([]int, c.Size())
	for _, column := range ghosts {
		owner := column / block
		wants[owner] = append(wants[owner], column%block)
		recvCounts[owner]++
	}
	wanted, sendCounts, err := mpi.AlltoallSlices(ctx, c, wants)
	if err != nil {
		return nil, err
	}
	a.wanted, a.outgoing = wanted, make([]float64, len(wanted))

	sources, recv := neighbors(a.operand[len(a.rows):], recvCounts)
	dests, send := neighbors(a.outgoing, sendCounts)
	a.comm, err = c.Graph(ctx, sources, dests)
	if err != nil {
		return nil, err
	}
	a.exchange = mpi.NeighborAlltoallvInit(a.comm, send, recv)
	return a, nil
}

// renumber turns the rows' columns into indices of operand, for a rank that holds those
// from first up to end. It returns the columns of the ghosts, in ascending order.
func (a *matrix) renumber(first, end int) (ghosts []int) {
	isGhost := func(e entry) bool { return e.column < first || e.column >= end }
	needed := make(map[int]bool)
	for i, row := range a.rows {
		if slices.ContainsFunc(row, isGhost) {
			a.boundary = append(a.boundary, i)
		} else {
			a.interior = append(a.interior, i)
		}
		for _, e := range row {
			if isGhost(e) {
				needed[e.column] = true
			}
		}
	}
	ghosts = slices.Sorted(maps.Keys(needed))
	for _, row := range a.rows {
		for i, e := range row {
			row[i].column -= first
			if isGhost(e) {
				place, _ := slices.BinarySearch(ghosts, e.column)
				row[i].column = len(a.rows) + place
			}
		}
	}
	return ghosts
}

// neighbors returns the ranks whose counts are not zero, and cuts a block of buf for each.
func neighbors(buf []float64, counts []int) (ranks []int, blocks [][]float64) {
	for rank, n := range counts {
		if n > 0 {
			ranks, blocks, buf = append(ranks, rank), append(blocks, buf[:n]), buf[n:]
		}
	}
	return ranks, blocks
}

// multiply sets this rank's block of product to that of a·x. Every rank calls it.
func (a *matrix) multiply(ctx context.Context, product, x []float64) error {
	for i, element := range a.wanted {
		a.outgoing[i] = x[element]
	}
	if err := a.exchange.Start(); err != nil {
		return err
	}
	copy(a.operand, x)
	a.multiplyRows(product, a.interior)
	if _, err := a.exchange.Wait(ctx); err != nil {
		return err
	}
	a.multiplyRows(product, a.boundary)
	return nil
}

func (a *matrix) multiplyRows(product []float64, rows []int) {
	for _, i := range rows {
		sum := 0.0
		for _, e := range a.rows[i] {
			sum += e.value * a.operand[e.column]
		}
		product[i] = sum
	}
}
