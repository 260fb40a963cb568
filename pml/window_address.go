package pml

import (
	"context"
	"math"

	"github.com/railyard-mpi/railyard/pml/internal/errs"
	"github.com/railyard-mpi/railyard/pml/internal/rma"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// Publish gives the bytes of one of this rank's regions the addresses from the given one on, until
// it is detached. They must not overlap those of another.
func (w *Window) Publish(region uint64, address int) error {
	w.comm.e.lock()
	defer w.comm.e.unlock()
	if err := w.rma.Publish(region, address); err != nil {
		return w.comm.errorOf("Publish", err)
	}
	return nil
}

// A Place is the byte at Offset in a region of Size bytes.
type Place struct {
	Region       uint64
	Offset, Size int
}

// Find asks a member which of its regions has an address. It returns the zero Place if none has.
func (w *Window) Find(ctx context.Context, rank, address int) (Place, error) {
	c, e := w.comm, w.comm.e
	if address < 0 {
		return Place{}, nil
	}
	request := rma.FindRequest(address)
	e.enter()
	_, err := e.finish(ctx, w.startOwn(opFind, rank, request))
	e.unlock()
	if err != nil {
		return Place{}, err
	}
	p := wire.DecodePlace(request.Result())
	if p.Size > math.MaxInt || p.Offset > p.Size {
		return Place{}, c.errorOf("Find", errs.Invalid("rank %d has answered with a place that cannot be", rank))
	}
	return Place{Region: p.Region, Offset: int(p.Offset), Size: int(p.Size)}, nil
}
