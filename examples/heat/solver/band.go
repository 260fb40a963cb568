package solver

import (
	"context"
	"math"

	"github.com/railyard-mpi/railyard/mpi"
)

// A band is one rank's rows of the plate, inside a frame one cell wide. The
// frame holds the plate's edges and, where there is a neighbour, its nearest row.
type band struct {
	size         int // of the plate
	first, rows  int
	above, below int // the neighbouring ranks, or ProcNull
	cells        []float64
	factor       float64 // of over-relaxation

	// The neighbours' next rows arrive in halos while the last are still in use.
	halos    [2][]float64
	receives [2]mpi.Request
}

// firstRow shares the rows out as evenly as can be. If there are too few, the
// last ranks get none.
func firstRow(size, rank, ranks int) int { return rank*(size/ranks) + min(rank, size%ranks) }

func newBand(size, rank, ranks int) *band {
	b := &band{size: size, first: firstRow(size, rank, ranks), above: mpi.ProcNull, below: mpi.ProcNull}
	b.rows = firstRow(size, rank+1, ranks) - b.first
	if b.rows > 0 && b.first > 0 {
		b.above = rank - 1
	}
	if b.first+b.rows < size {
		b.below = rank + 1
	}
	// The best factor is 2/(1+sin(π/(size+1))). The sine is left out because
	// its last bit may differ between processors.
	b.factor = 2 / (1 + min(1, math.Pi/float64(size+1)))

	b.halos = [2][]float64{make([]float64, size+2), make([]float64, size+2)}
	b.cells = make([]float64, (b.rows+2)*(size+2))
	for i := range b.rows + 2 {
		b.row(i)[0] = 0.5
	}
	if b.first == 0 {
		for j := 1 + size/3; j <= size-size/4; j++ {
			b.row(0)[j] = 1
		}
	}
	return b
}

// row returns a row with its frame. The band's own are 1 to rows.
func (b *band) row(i int) []float64 { return b.cells[i*(b.size+2):][:b.size+2] }

// imbalance is how far cell j of a row lies below the mean of its neighbours.
// Here and in relax, a conversion rounds a product and so keeps the compiler
// from fusing it with the next sum.
func imbalance(above, row, below []float64, j int) float64 {
	return float64(0.25*((above[j]+below[j])+(row[j-1]+row[j+1]))) - row[j]
}

// relax updates the cells of one color.
func (b *band) relax(color int) {
	for i := 1; i <= b.rows; i++ {
		above, row, below := b.row(i-1), b.row(i), b.row(i+1)
		for j := 1 + (b.first+i+color)%2; j <= b.size; j += 2 {
			row[j] += float64(b.factor * imbalance(above, row, below, j))
		}
	}
}

func (b *band) residual() float64 {
	worst := 0.0
	for i := 1; i <= b.rows; i++ {
		above, row, below := b.row(i-1), b.row(i), b.row(i+1)
		for j := 1; j <= b.size; j++ {
			worst = max(worst, math.Abs(imbalance(above, row, below, j)))
		}
	}
	return worst
}

const haloTag = 0

// expectHalos posts the receives for the neighbours' next rows.
func (b *band) expectHalos(c *mpi.Comm) {
	b.receives = [2]mpi.Request{mpi.Irecv(c, b.halos[0], b.above, haloTag), mpi.Irecv(c, b.halos[1], b.below, haloTag)}
}

// exchangeHalos swaps the outermost rows with the neighbours. Where there is
// none, the frame keeps the plate's edge.
func (b *band) exchangeHalos(ctx context.Context, c *mpi.Comm) error {
	err := mpi.WaitAll(ctx, b.receives[0], b.receives[1],
		mpi.Isend(c, b.row(1), b.above, haloTag),
		mpi.Isend(c, b.row(b.rows), b.below, haloTag),
	)
	if b.above != mpi.ProcNull {
		copy(b.row(0), b.halos[0])
	}
	if b.below != mpi.ProcNull {
		copy(b.row(b.rows+1), b.halos[1])
	}
	return err
}

// gather returns the whole plate, without its frame, on rank 0.
func (b *band) gather(ctx context.Context, c *mpi.Comm) ([]float64, error) {
	own := make([]float64, 0, b.rows*b.size)
	for i := 1; i <= b.rows; i++ {
		own = append(own, b.row(i)[1:b.size+1]...)
	}
	if c.Rank() != 0 {
		return nil, mpi.Gatherv(ctx, c, own, nil, 0)
	}
	grid := make([]float64, b.size*b.size)
	bands := make([][]float64, c.Size())
	for rank := range bands {
		bands[rank] = grid[firstRow(b.size, rank, c.Size())*b.size : firstRow(b.size, rank+1, c.Size())*b.size]
	}
	return grid, mpi.Gatherv(ctx, c, own, bands, 0)
}
