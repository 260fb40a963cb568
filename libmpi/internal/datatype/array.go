package datatype

import (
	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
)

// A selection is some of the indices of one dimension of an array: blocks of a length, the
// first at start and each next one a period later, and then perhaps a shorter one.
type selection struct {
	size                          int // of the whole dimension
	start, length, period, blocks int
	tail                          int // the length of the shorter block
}

// Subarray returns the type of a box in an array. The slices have an entry for each
// dimension, and order is MPI_ORDER_C or MPI_ORDER_FORTRAN.
func Subarray(sizes, subsizes, starts []int, order int, old *Type) (*Type, error) {
	selections := make([]selection, len(sizes))
	for i, size := range sizes {
		if size < 1 || subsizes[i] < 0 || starts[i] < 0 || starts[i] > size-subsizes[i] {
			return nil, fault.New(abi.ERR_ARG, "dimension %d, of size %d, does not have %d elements from index %d on", i, size, subsizes[i], starts[i])
		}
		selections[i] = selection{size: size, start: starts[i], length: subsizes[i], blocks: 1}
	}
	return array(selections, order, old)
}

// A Distribution says how an array is dealt to a grid of processes. Each slice has an entry
// for each dimension.
type Distribution struct {
	Sizes     []int // of the array
	Methods   []int // MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC or MPI_DISTRIBUTE_NONE
	Lengths   []int // of a block, or MPI_DISTRIBUTE_DFLT_DARG
	Processes []int // the sizes of the grid
}

// Darray returns the type of one rank's share of a distributed array.
func Darray(size, rank int, d Distribution, order int, old *Type) (*Type, error) {
	if err := d.checkGrid(size); err != nil {
		return nil, err
	}
	if rank < 0 || rank >= size {
		return nil, fault.New(abi.ERR_RANK, "rank %d is not from 0 to %d", rank, size-1)
	}
	selections := make([]selection, len(d.Sizes))
	// The grid is in C's order, whatever the order of the array.
	for i := len(selections) - 1; i >= 0; i-- {
		length, err := d.blockLength(i)
		if err != nil {
			return nil, err
		}
		selections[i] = dealt(d.Sizes[i], length, d.Processes[i], rank%d.Processes[i])
		rank /= d.Processes[i]
	}
	return array(selections, order, old)
}

func (d Distribution) checkGrid(size int) error {
	var a arithmetic
	product := 1
	for _, n := range d.Processes {
		product = a.mul(product, max(n, 0))
	}
	if size < 1 || product != size || a.overflow {
		return fault.New(abi.ERR_ARG, "the grid %v does not have %d processes", d.Processes, size)
	}
	return nil
}

// blockLength returns the length of the blocks that are dealt in turn along a dimension.
func (d Distribution) blockLength(i int) (int, error) {
	size, method, length := d.Sizes[i], d.Methods[i], d.Lengths[i]
	share := (size-1)/d.Processes[i] + 1
	switch {
	case size < 1:
		return 0, fault.New(abi.ERR_ARG, "dimension %d has the size %d, which is not positive", i, size)
	case method == abi.DISTRIBUTE_NONE:
		return size, nil
	case method != abi.DISTRIBUTE_BLOCK && method != abi.DISTRIBUTE_CYCLIC:
		return 0, fault.New(abi.ERR_ARG, "dimension %d has the distribution %d, which is none of the MPI_DISTRIBUTE constants", i, method)
	case length == abi.DISTRIBUTE_DFLT_DARG && method == abi.DISTRIBUTE_BLOCK:
		return share, nil
	case length == abi.DISTRIBUTE_DFLT_DARG:
		return 1, nil
	case length < 1:
		return 0, fault.New(abi.ERR_ARG, "dimension %d has blocks of length %d, which is not positive", i, length)
	case method == abi.DISTRIBUTE_BLOCK && length < share:
		return 0, fault.New(abi.ERR_ARG, "%d blocks of length %d do not cover dimension %d, of size %d", d.Processes[i], length, i, size)
	}
	return length, nil
}

// dealt returns what one of the processes gets when blocks are dealt to them in turn.
func dealt(size, length, processes, process int) selection {
	s := selection{size: size}
	whole := size / length
	if process > whole {
		return s
	}
	s.start = process * length
	if process < whole {
		s.length, s.blocks = length, (whole-process-1)/processes+1
	}
	if processes <= whole {
		s.period = processes * length
	}
	if whole%processes == process {
		s.tail = size % length
	}
	return s
}

// array returns the type of the selected elements, with the bounds of the whole array.
func array(selections []selection, order int, old *Type) (*Type, error) {
	if len(selections) == 0 {
		return nil, fault.New(abi.ERR_ARG, "an array needs at least one dimension")
	}
	if order != abi.ORDER_C && order != abi.ORDER_FORTRAN {
		return nil, fault.New(abi.ERR_ARG, "the order %d is neither MPI_ORDER_C nor MPI_ORDER_FORTRAN", order)
	}
	var b builder
	t := *old
	for i, s := range selections {
		if order == abi.ORDER_C {
			s = selections[len(selections)-1-i]
		}
		t = b.dimension(&t, s)
	}
	return b.finish(t)
}

// dimension returns a selection from a one-dimensional array of elements.
func (b *builder) dimension(element *Type, s selection) Type {
	extent := element.Extent()
	t := b.repeat(b.block(element, s.length, b.mul(s.start, extent)), s.blocks, b.mul(s.period, extent))
	if s.tail > 0 {
		t = b.join(t, b.block(element, s.tail, b.mul(s.size-s.tail, extent)))
	}
	return b.resize(t, 0, b.mul(s.size, extent))
}
