package mpi

import (
	"context"
	"slices"

	"github.com/railyard-mpi/railyard/internal/inside"
)

// cartesian is a communicator's grid. Ranks are numbered with the last
// coordinate changing fastest. It never changes.
type cartesian inside.Grid

func (c *Comm) grid() *cartesian { return (*cartesian)(c.topology.Grid) }

// Cart returns a new communicator whose ranks form a grid with dims[i] of them
// along axis i, which wraps round if periodic[i] is set. A nil periodic wraps
// no axis. The ranks keep their numbers, the last coordinate changing fastest;
// those for which the grid has no place get nil. It is collective, with the
// same arguments on every rank; [Comm.Barrier] gives the rules.
func (c *Comm) Cart(ctx context.Context, dims []int, periodic []bool) (*Comm, error) {
	const name = "Cart"
	if err := c.usableIntra(name); err != nil {
		return nil, err
	}
	if periodic == nil {
		periodic = make([]bool, len(dims))
	}
	if err := c.checkLength(name, "periodic", len(periodic), len(dims)); err != nil {
		return nil, err
	}
	places := 1
	for _, n := range dims {
		if n < 1 || n > c.Size()/places {
			return nil, c.invalid(name, "dimensions %v must be positive, and multiply to at most %d", dims, c.Size())
		}
		places *= n
	}
	own := placement{Arguments: digest(append(numbered(periodic), dims...))}
	if c.Rank() >= places {
		own.Color = Undefined
	}
	return c.split(ctx, name, own, inside.Topology{Grid: &inside.Grid{Dims: slices.Clone(dims), Periodic: slices.Clone(periodic)}})
}

// CartSub cuts c's grid into grids of the axes for which keep is set, and
// returns the caller's. It is collective, with the same keep on every rank.
func (c *Comm) CartSub(ctx context.Context, keep []bool) (*Comm, error) {
	const name = "CartSub"
	if err := c.checkGrid(name); err != nil {
		return nil, err
	}
	if err := c.checkLength(name, "keep", len(keep), len(c.grid().Dims)); err != nil {
		return nil, err
	}
	own, sub := placement{Arguments: digest(numbered(keep))}, &inside.Grid{}
	for axis, at := range c.grid().coords(c.Rank()) {
		if keep[axis] {
			sub.Dims = append(sub.Dims, c.grid().Dims[axis])
			sub.Periodic = append(sub.Periodic, c.grid().Periodic[axis])
		} else {
			own.Color = own.Color*int64(c.grid().Dims[axis]) + int64(at)
		}
	}
	return c.split(ctx, name, own, inside.Topology{Grid: sub})
}

// CartShape returns the arguments with which c's grid was made.
func (c *Comm) CartShape() (dims []int, periodic []bool, err error) {
	if err := c.checkGrid("CartShape"); err != nil {
		return nil, nil, err
	}
	return slices.Clone(c.grid().Dims), slices.Clone(c.grid().Periodic), nil
}

// CartCoords returns the coordinates of a rank in c's grid.
func (c *Comm) CartCoords(rank int) ([]int, error) {
	if err := c.checkGrid("CartCoords"); err != nil {
		return nil, err
	}
	if err := c.checkRank("CartCoords", "rank", rank); err != nil {
		return nil, err
	}
	return c.grid().coords(rank), nil
}

// CartRank returns the rank at the given coordinates of c's grid. They may lie
// beyond the ends of periodic axes only.
func (c *Comm) CartRank(coords []int) (int, error) {
	const name = "CartRank"
	if err := c.checkGrid(name); err != nil {
		return Undefined, err
	}
	if err := c.checkLength(name, "coords", len(coords), len(c.grid().Dims)); err != nil {
		return Undefined, err
	}
	rank := c.grid().rank(coords)
	if rank == ProcNull {
		return Undefined, c.invalid(name, "%v is outside a grid of %v", coords, c.grid().Dims)
	}
	return rank, nil
}

// CartShift returns the ranks that lie distance places before and after the
// caller along an axis of c's grid: those to receive from and to send to when
// data moves that far. Beyond the ends of an axis that is not periodic lies
// ProcNull.
func (c *Comm) CartShift(axis, distance int) (source, dest int, err error) {
	if err := c.checkGrid("CartShift"); err != nil {
		return Undefined, Undefined, err
	}
	if axis < 0 || axis >= len(c.grid().Dims) {
		return Undefined, Undefined, c.invalid("CartShift", "there is no axis %d in a grid of %v", axis, c.grid().Dims)
	}
	source, dest = c.grid().shift(c.Rank(), axis, distance)
	return source, dest, nil
}

func (g *cartesian) shift(rank, axis, distance int) (source, dest int) {
	n := g.Dims[axis]
	if g.Periodic[axis] {
		distance %= n
	}
	distance = max(-n, min(distance, n)) // the sums below cannot overflow
	coords := g.coords(rank)
	own := coords[axis]
	coords[axis] = own - distance
	source = g.rank(coords)
	coords[axis] = own + distance
	return source, g.rank(coords)
}

func (c *Comm) checkGrid(name string) error {
	if err := c.usable(name); err != nil {
		return err
	}
	if c.grid() == nil {
		return c.invalid(name, "the communicator has no grid; make one that has with Cart")
	}
	return nil
}

func (g *cartesian) coords(rank int) []int {
	coords := make([]int, len(g.Dims))
	for axis, n := range slices.Backward(g.Dims) {
		coords[axis], rank = rank%n, rank/n
	}
	return coords
}

// rank returns ProcNull for coordinates outside the grid.
func (g *cartesian) rank(coords []int) int {
	rank := 0
	for axis, n := range g.Dims {
		at := coords[axis]
		if g.Periodic[axis] {
			at = (at%n + n) % n
		}
		if at < 0 || at >= n {
			return ProcNull
		}
		rank = rank*n + at
	}
	return rank
}

// numbered returns 1 for each flag that is set, and 0 for the others.
func numbered(flags []bool) []int {
	numbers := make([]int, len(flags))
	for i, set := range flags {
		if set {
			numbers[i] = 1
		}
	}
	return numbers
}
