package rma

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
	"github.com/railyard-mpi/railyard/mpi"
)

// maxKnown is the most regions of one rank that an origin remembers. It then starts afresh.
const maxKnown = 1 << 14

// dynamic is the state of a window whose displacements are addresses. A target publishes each region
// at its address, and an origin asks for it once and remembers the answer.
type dynamic struct {
	mu       sync.Mutex
	attached map[abi.Addr][]mpi.Region // this rank's; all but one at an address are empty
	known    map[int][]extent          // by rank, in the order of their addresses, and without overlaps
}

// An extent is a region, and where it starts among its rank's addresses or displacements.
type extent struct {
	region mpi.Region
	start  int
}

func (e extent) end() int { return e.start + e.region.Len() }

func (e extent) has(address int) bool { return e.start <= address && address < e.end() }

// CreateDynamic returns a window that has no memory until some is attached.
func CreateDynamic(ctx context.Context, c Config) (*Window, error) {
	w, err := c.expose(ctx, slices.Repeat([]part{{Unit: 1}}, c.Comm.Size()), nil)
	if err != nil {
		return nil, err
	}
	w.dynamic = &dynamic{attached: make(map[abi.Addr][]mpi.Region), known: make(map[int][]extent)}
	return w, nil
}

var errNotDynamic = fault.New(abi.ERR_RMA_FLAVOR, "the window is not from MPI_Win_create_dynamic")

// Attach adds size bytes at an address to a dynamic window.
func (w *Window) Attach(ctx context.Context, base abi.Addr, size int) error {
	d := w.dynamic
	if d == nil {
		return errNotDynamic
	}
	region, err := w.mpi.Attach(base.Bytes(size))
	if err != nil {
		return err
	}
	if err := w.mpi.Publish(region, int(base)); err != nil {
		refused := fault.New(abi.ERR_RMA_ATTACH, "%d bytes at %#x cannot be attached; detach any that they overlap (%v)", size, uintptr(base), err)
		return errors.Join(refused, w.mpi.Detach(ctx, region))
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.attached[base] = append(d.attached[base], region)
	return nil
}

// Detach takes back the memory that was last attached at an address.
func (w *Window) Detach(ctx context.Context, base abi.Addr) error {
	if w.dynamic == nil {
		return errNotDynamic
	}
	region, ok := w.dynamic.takeAttached(base)
	if !ok {
		return fault.New(abi.ERR_BASE, "no memory is attached at %#x", uintptr(base))
	}
	return w.mpi.Detach(ctx, region)
}

func (d *dynamic) takeAttached(base abi.Addr) (mpi.Region, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	regions := d.attached[base]
	last := len(regions) - 1
	if last < 0 {
		return mpi.Region{}, false
	}
	d.attached[base] = regions[:last]
	if last == 0 {
		delete(d.attached, base)
	}
	return regions[last], true
}

// locate returns the region of a rank that has a byte, which is a displacement times its unit.
func (w *Window) locate(ctx context.Context, rank, address int) (extent, error) {
	d := w.dynamic
	if d == nil {
		return extent{region: w.mpi.Region(rank)}, nil
	}
	if e, ok := d.recall(rank, address); ok {
		// The target may since have detached the region, and attached another there. An empty access
		// tells, and needs no message unless that is so: a detach returns only when it has told us.
		err := mpi.Get(ctx, w.mpi, nil, e.region, 0)
		if !errors.Is(err, mpi.ErrDetached) {
			return e, err
		}
	}
	region, offset, err := w.mpi.Find(ctx, rank, max(address, 0))
	if errors.Is(err, mpi.ErrDetached) {
		return extent{}, fault.New(abi.ERR_RMA_RANGE, "rank %d has attached no memory at the address %#x", rank, address)
	}
	if err != nil {
		return extent{}, err
	}
	e := extent{region, address - offset}
	d.remember(rank, e)
	return e, nil
}

// endingBy returns how many extents lie wholly before an address.
func endingBy(known []extent, address int) int {
	i, _ := slices.BinarySearchFunc(known, address, func(e extent, address int) int { return cmp.Compare(e.end()-1, address) })
	return i
}

func (d *dynamic) recall(rank, address int) (extent, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	known := d.known[rank]
	if i := endingBy(known, address); i < len(known) && known[i].has(address) {
		return known[i], true
	}
	return extent{}, false
}

// remember puts an extent in the place of those that it overlaps, which have been detached.
func (d *dynamic) remember(rank int, e extent) {
	d.mu.Lock()
	defer d.mu.Unlock()
	known := d.known[rank]
	if len(known) == maxKnown {
		known = known[:0]
	}
	from := endingBy(known, e.start)
	to := from
	for to < len(known) && known[to].start < e.end() {
		to++
	}
	d.known[rank] = slices.Replace(known, from, to, e)
}
