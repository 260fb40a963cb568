package core

import (
	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
)

// GetAddress is MPI_Get_address. MPI_BOTTOM is 0, so an address is its own displacement.
func (l *Library) GetAddress(location abi.Addr, out abi.Int) error {
	out.Set(int(location))
	return nil
}

// TypeSize is MPI_Type_size.
func (l *Library) TypeSize(t *Datatype, size abi.Int) error {
	size.Set(t.Size())
	return nil
}

// TypeGetExtent is MPI_Type_get_extent.
func (l *Library) TypeGetExtent(t *Datatype, lb, extent abi.Int) error {
	lb.Set(t.LB())
	extent.Set(t.Extent())
	return nil
}

// TypeGetTrueExtent is MPI_Type_get_true_extent.
func (l *Library) TypeGetTrueExtent(t *Datatype, lb, extent abi.Int) error {
	lb.Set(t.TrueLB())
	extent.Set(t.TrueExtent())
	return nil
}

// TypeExtent is MPI-1's MPI_Type_extent.
func (l *Library) TypeExtent(t *Datatype, extent abi.Int) error {
	extent.Set(t.Extent())
	return nil
}

// TypeLb is MPI-1's MPI_Type_lb.
func (l *Library) TypeLb(t *Datatype, lb abi.Int) error {
	lb.Set(t.LB())
	return nil
}

// TypeUb is MPI-1's MPI_Type_ub.
func (l *Library) TypeUb(t *Datatype, ub abi.Int) error {
	ub.Set(t.UB())
	return nil
}

func ignoredStatus() error {
	return fault.New(abi.ERR_ARG, "the status is MPI_STATUS_IGNORE, which has no count")
}

// GetCount is MPI_Get_count.
func (l *Library) GetCount(status *abi.Status, t *Datatype, count abi.Int) error {
	switch {
	case status == nil:
		return ignoredStatus()
	case t.Size() == 0:
		count.Set(0)
	case status.Count()%t.Size() != 0:
		count.Set(abi.UNDEFINED)
	default:
		count.Set(status.Count() / t.Size())
	}
	return nil
}

// GetElements is MPI_Get_elements.
func (l *Library) GetElements(status *abi.Status, t *Datatype, count abi.Int) error {
	if status == nil {
		return ignoredStatus()
	}
	n, whole := t.Elements(status.Count())
	if !whole {
		n = abi.UNDEFINED
	}
	count.Set(n)
	return nil
}

// StatusSetElements is MPI_Status_set_elements. It counts basic elements, as MPI_Get_elements does.
func (l *Library) StatusSetElements(status *abi.Status, t *Datatype, count int) error {
	if status == nil {
		return ignoredStatus()
	}
	size, ok := t.BytesOf(max(count, 0))
	if count < 0 || !ok {
		return fault.New(abi.ERR_COUNT, "a message of this datatype cannot have %d elements", count)
	}
	status.SetCount(size)
	return nil
}
