package core

import (
	"cmp"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
	"github.com/railyard-mpi/railyard/mpi"
)

// maxAxes is the most axes that a grid can have.
const maxAxes = 1 << 16

// shape returns the dimensions of c's grid, and which of its axes are periodic.
func (c *Comm) shape() (dims []int, periodic []bool, err error) {
	dims, periodic, err = c.mpi.CartShape()
	if err != nil {
		return nil, nil, fault.New(abi.ERR_TOPOLOGY, "the communicator has no Cartesian topology")
	}
	return dims, periodic, nil
}

func readDims(dims abi.Ints, axes int) ([]int, error) {
	if axes < 0 || axes > maxAxes {
		return nil, fault.New(abi.ERR_DIMS, "ndims is %d, and must be from 0 to %d", axes, maxAxes)
	}
	return dims.Read(axes)
}

func readFlags(flags abi.Ints, n int) ([]bool, error) {
	numbers, err := flags.Read(n)
	set := make([]bool, len(numbers))
	for i, number := range numbers {
		set[i] = number != 0
	}
	return set, err
}

// readGrid reads the dimensions of a grid of some of c's ranks, and returns how many it has.
func (c *Comm) readGrid(list abi.Ints, axes int) (dims []int, places int, err error) {
	dims, err = readDims(list, axes)
	if err := cmp.Or(c.checkIntra(), err); err != nil {
		return nil, 0, err
	}
	places = 1
	for _, n := range dims {
		if n < 1 || n > c.mpi.Size()/places {
			return nil, 0, fault.New(abi.ERR_DIMS, "the dimensions %v must be positive, and multiply to at most the communicator's %d ranks", dims, c.mpi.Size())
		}
		places *= n
	}
	return dims, places, nil
}

// placeAmong returns the rank that the caller has in a topology of so many. No ranks are ever reordered.
func (c *Comm) placeAmong(places int) int {
	if c.mpi.Rank() >= places {
		return abi.UNDEFINED
	}
	return c.mpi.Rank()
}

func checkRoom(room, axes int) error {
	if room < axes {
		return fault.New(abi.ERR_ARG, "maxdims is %d, and the grid has %d dimensions", room, axes)
	}
	return nil
}

// DimsCreate is MPI_Dims_create.
func (l *Library) DimsCreate(size, axes int, list abi.Ints) error {
	dims, err := readDims(list, axes)
	if err != nil {
		return err
	}
	dims, err = mpi.Dims(size, dims)
	if err != nil {
		return invalidAs(abi.ERR_DIMS, err)
	}
	return list.Write(dims)
}

// CartCreate is MPI_Cart_create.
func (l *Library) CartCreate(c *Comm, axes int, list, periods abi.Ints, _ int, out *abi.Comm) error {
	*out = abi.COMM_NULL
	dims, _, err := c.readGrid(list, axes)
	if err != nil {
		return err
	}
	periodic, err := readFlags(periods, axes)
	if err != nil {
		return err
	}
	m, err := c.mpi.Cart(l.ctx, dims, periodic)
	return l.giveComm(c, m, err, out)
}

// CartMap is MPI_Cart_map.
func (l *Library) CartMap(c *Comm, axes int, list, _ abi.Ints, rank abi.Int) error {
	_, places, err := c.readGrid(list, axes)
	if err == nil {
		rank.Set(c.placeAmong(places))
	}
	return err
}

// CartSub is MPI_Cart_sub.
func (l *Library) CartSub(c *Comm, remain abi.Ints, out *abi.Comm) error {
	*out = abi.COMM_NULL
	dims, _, err := c.shape()
	if err != nil {
		return err
	}
	keep, err := readFlags(remain, len(dims))
	if err != nil {
		return err
	}
	m, err := c.mpi.CartSub(l.ctx, keep)
	return l.giveComm(c, m, err, out)
}

// CartdimGet is MPI_Cartdim_get.
func (l *Library) CartdimGet(c *Comm, axes abi.Int) error {
	dims, _, err := c.shape()
	if err == nil {
		axes.Set(len(dims))
	}
	return err
}

// CartGet is MPI_Cart_get.
func (l *Library) CartGet(c *Comm, room int, dimsOut, periods, coords abi.Ints) error {
	dims, periodic, err := c.shape()
	if err := cmp.Or(err, checkRoom(room, len(dims)), periods.Check(len(dims))); err != nil {
		return err
	}
	for axis, is := range periodic {
		periods.At(axis).SetBool(is)
	}
	return cmp.Or(dimsOut.Write(dims), l.CartCoords(c, c.mpi.Rank(), room, coords))
}

// CartCoords is MPI_Cart_coords.
func (l *Library) CartCoords(c *Comm, rank, room int, out abi.Ints) error {
	dims, _, err := c.shape()
	if err := cmp.Or(err, checkRoom(room, len(dims))); err != nil {
		return err
	}
	coords, err := c.mpi.CartCoords(rank)
	if err != nil {
		return invalidAs(abi.ERR_RANK, err)
	}
	return out.Write(coords)
}

// CartRank is MPI_Cart_rank.
func (l *Library) CartRank(c *Comm, list abi.Ints, out abi.Int) error {
	dims, _, err := c.shape()
	if err != nil {
		return err
	}
	coords, err := list.Read(len(dims))
	if err != nil {
		return err
	}
	rank, err := c.mpi.CartRank(coords)
	if err == nil {
		out.Set(rank)
	}
	return err
}

// CartShift is MPI_Cart_shift.
func (l *Library) CartShift(c *Comm, axis, distance int, sourceOut, destOut abi.Int) error {
	if _, _, err := c.shape(); err != nil {
		return err
	}
	source, dest, err := c.mpi.CartShift(axis, distance)
	if err != nil {
		return err
	}
	set := func(out abi.Int, rank int) {
		if rank == mpi.ProcNull {
			rank = abi.PROC_NULL
		}
		out.Set(rank)
	}
	set(sourceOut, source)
	set(destOut, dest)
	return nil
}
