package rma

import (
	"context"
	"errors"
	"math/rand/v2"

	"github.com/railyard-mpi/railyard/mpi"
)

const (
	target = 0
	// slotMemory is the most that the target gives all senders to put to.
	slotMemory = 1 << 30
	// Each access takes its data from one of so many places in the pattern, so
	// that the bytes which the one before left in its slot will not do.
	shifts, shiftStep = 61, 64
)

// A rig is one rank's memory and window. The window starts with the pattern,
// from which gets read, and at the target then has each sender's slots.
type rig struct {
	ctx    context.Context
	world  *mpi.Comm
	cfg    Config
	window *mpi.Window[byte]

	memory, pattern []byte
	slots           []byte // a sender's: gets write here, and puts to their twin at the target
	slotBytes       int
	started         int // accesses
}

func newRig(ctx context.Context, world *mpi.Comm, cfg Config) (r *rig, err error) {
	r = &rig{ctx: ctx, world: world, cfg: cfg}
	senders, patternBytes := world.Size()-1, cfg.MaxSize+shifts*shiftStep
	r.slotBytes = max(cfg.MaxSize, min(cfg.MaxSize*cfg.InFlight, slotMemory/senders))
	size := patternBytes + r.slotBytes
	if world.Rank() == target {
		size = patternBytes + senders*r.slotBytes
	}
	if cfg.Heap {
		r.memory = make([]byte, size)
	} else if r.memory, err = mpi.Alloc[byte](world, size); err != nil {
		return nil, err
	}
	r.pattern, r.slots = r.memory[:patternBytes], r.memory[patternBytes:]
	_, _ = rand.NewChaCha8([32]byte{}).Read(r.pattern) // it never fails
	clear(r.slots)                                     // so that no page is first touched while timed
	if r.window, err = mpi.NewWindow(ctx, world, r.memory); err != nil {
		return nil, err
	}
	// A rank registers what it attaches with the rails by which others have come.
	next := r.window.Region((world.Rank() + 1) % world.Size())
	return r, errors.Join(mpi.Get(ctx, r.window, make([]byte, 1), next, 0), r.window.Fence(ctx))
}

func (r *rig) close() error {
	if err := r.window.Free(r.ctx); err != nil || r.cfg.Heap {
		return err
	}
	return mpi.Free(r.world, r.memory)
}

// inFlight returns how many accesses of a size have a slot each.
func (r *rig) inFlight(size int) int { return min(r.cfg.InFlight, r.slotBytes/size) }

// twin returns where the target keeps the byte at an offset in this rank's slots.
func (r *rig) twin(offset int) int { return len(r.pattern) + (r.world.Rank()-1)*r.slotBytes + offset }
