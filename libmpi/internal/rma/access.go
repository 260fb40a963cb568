package rma

import (
	"bytes"
	"context"
	"iter"
	"math"
	"math/bits"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/datatype"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
	"github.com/railyard-mpi/railyard/mpi"
)

const (
	// maxBlocks is the most blocks in one request, and blockSize the memory that each takes there.
	maxBlocks, blockSize = 4096, 16
	// longBlock is the length from which a block is a request of its own, and can use remote memory.
	longBlock = 8 << 10
	// shortOperand is the longest that is copied if its access has to wait. MPI forbids changing an operand
	// before its access is complete, but other libraries send a short one at once, and programs rely on that.
	shortOperand = 64
)

// A Target is the memory that an access reaches.
type Target struct {
	Rank, Displacement int
	// Count has been checked for Type.
	Count int
	Type  *datatype.Type
}

// An Access is one call of MPI_Put or its kin.
type Access struct {
	Action mpi.Action
	Target
	Operator Operator // for the atomic actions
	// Buf and Old are as in mpi.Access, and are packed. Buf may be shorter than the target, and then
	// goes with only the start of that.
	Buf, Old []byte
}

// A Progress follows the requests that the accesses of one call become.
type Progress struct {
	// Awaited says that the call returns a request to the program.
	Awaited bool

	pending bool
	promise mpi.Promise
	tasks   Tasks // only if it is Awaited
}

// Pending reports whether the accesses' buffers may still be in use.
func (p *Progress) Pending() bool { return p.pending }

// Request returns one request for all the accesses, if they are Awaited. It is called once, after the
// last has started. No flush spends it. The tasks may be run when it has succeeded.
func (p *Progress) Request() (mpi.Request, Tasks) {
	p.promise.Complete(nil)
	return p.promise.Request(), p.tasks
}

// Forget takes the place of Request if the call has failed.
func (p *Progress) Forget() {
	if p.Awaited {
		request, _ := p.Request()
		request.Free(nil)
	}
}

// size returns the packed bytes of the target that the access reaches.
func (a *Access) size() int {
	if a.Action == mpi.ActionCompareAndSwap {
		return len(a.Old)
	}
	return len(a.Buf)
}

// Begin starts an access. Even if it fails, a part may be under way, as p says.
func (w *Window) Begin(ctx context.Context, a *Access, p *Progress) error {
	if err := w.epochs.use(a.Rank); err != nil {
		return err
	}
	if a.Action != mpi.ActionAccumulate || len(a.Old) <= len(a.Buf) {
		return w.begin(ctx, a, p)
	}
	// It fetches more than it changes. Atomic accesses keep their order, so the second has the last word.
	whole, start := *a, *a
	whole.Action, whole.Buf, whole.Old = mpi.ActionAtomicGet, a.Old, nil
	start.Old = a.Old[:len(a.Buf)]
	if err := w.begin(ctx, &whole, p); err != nil {
		return err
	}
	return w.begin(ctx, &start, p)
}

func (w *Window) begin(ctx context.Context, a *Access, p *Progress) error {
	if a.size() == 0 {
		return nil
	}
	base, err := w.aim(a.Target)
	switch {
	case err != nil:
		return err
	case a.Operator.gap > 0:
		return w.accessGapped(ctx, a, p, base)
	case !a.Type.Contiguous(a.Count):
		return w.scatter(ctx, a, p, base, a.Type.Blocks(a.Count))
	}
	start := base + a.Type.TrueLB()
	e, err := w.locate(ctx, a.Rank, start)
	switch {
	case err != nil:
		return err
	case start+a.size() > e.end() && a.Action != mpi.ActionCompareAndSwap: // It may go on in the next region.
		return w.scatter(ctx, a, p, base, a.Type.Blocks(a.Count))
	case start+a.size() > e.end():
		return splitElement(a.Rank)
	}
	return w.issue(ctx, p, &mpi.Access{Action: a.Action, Region: e.region, Offset: start - e.start, Buf: a.Buf, Old: a.Old, Operator: a.Operator.index})
}

func splitElement(rank int) error {
	return fault.New(abi.ERR_RMA_RANGE, "an element lies across the end of memory that rank %d has attached", rank)
}

// aim returns a target's displacement in bytes, if all its data lies within the window. For a
// dynamic window it checks only that there can be such addresses.
func (w *Window) aim(t Target) (base int, err error) {
	lo, hi, err := t.Type.Span(t.Count)
	if err != nil {
		return 0, err
	}
	part := w.parts[t.Rank]
	if w.dynamic != nil {
		part.Size = math.MaxInt
	} else if t.Displacement < 0 {
		return 0, fault.New(abi.ERR_DISP, "the displacement %d is negative", t.Displacement)
	}
	carry, product := bits.Mul64(uint64(t.Displacement), uint64(part.Unit))
	base = int(product)
	if carry != 0 || base < 0 || lo < -base || hi > part.Size-base {
		return 0, fault.New(abi.ERR_RMA_RANGE, "bytes %d to %d from the displacement %d are out of range: rank %d has %d bytes, in units of %d",
			lo, hi, t.Displacement, t.Rank, w.parts[t.Rank].Size, part.Unit)
	}
	return base, nil
}

// issue carries out an access at once if it can, and otherwise starts it.
func (w *Window) issue(ctx context.Context, p *Progress, a *mpi.Access) error {
	if a.Try(w.mpi) {
		return nil
	}
	if err := w.admit(ctx, blockSize*cap(a.Blocks)); err != nil {
		return err
	}
	if len(a.Buf) <= shortOperand && a.Action != mpi.ActionGet && a.Action != mpi.ActionAtomicGet {
		a.Buf = bytes.Clone(a.Buf)
	}
	request := a.Start(w.mpi)
	if p.Awaited {
		if !p.pending {
			p.promise = w.rt.NewPromise()
		}
		p.promise.After(request)
	}
	p.pending = true
	return nil
}

// scatter starts an access to blocks, which are counted from base. It gathers the short ones that
// follow each other in one region into one request.
func (w *Window) scatter(ctx context.Context, a *Access, p *Progress, base int, blocks iter.Seq2[int, int]) (err error) {
	b := batch{window: w, rest: *a, progress: *p}
	left := a.size()
	for offset, length := range blocks {
		length = min(length, left)
		left -= length
		err = b.add(ctx, base+offset, length)
		if err != nil || left == 0 {
			break
		}
	}
	if err == nil {
		err = b.issue(ctx)
	}
	*p = b.progress
	return err
}

// A batch is the blocks of an access that have been gathered for its next request.
type batch struct {
	window   *Window
	rest     Access // its buffers start at the first of the blocks
	progress Progress
	extent   extent // that the blocks are in
	blocks   []mpi.Block
	size     int // of them all
}

func (b *batch) add(ctx context.Context, address, length int) (err error) {
	for length > 0 {
		moved := !b.extent.has(address)
		if moved || length >= longBlock || len(b.blocks) == maxBlocks {
			err = b.issue(ctx)
		}
		if moved && err == nil {
			b.extent, err = b.window.locate(ctx, b.rest.Rank, address)
		}
		if err != nil {
			return err
		}
		n := min(length, b.extent.end()-address)
		if n < length && b.rest.Action > mpi.ActionPut && n%b.rest.Operator.size != 0 {
			return splitElement(b.rest.Rank)
		}
		b.blocks = append(b.blocks, mpi.Block{Offset: address - b.extent.start, Len: n})
		b.size += n
		address, length = address+n, length-n
		if n >= longBlock {
			err = b.issue(ctx)
		}
	}
	return err
}

// issue starts the blocks that have been gathered, if there are any.
func (b *batch) issue(ctx context.Context) error {
	if b.size == 0 {
		return nil
	}
	rest := &b.rest
	a := mpi.Access{Action: rest.Action, Region: b.extent.region, Operator: rest.Operator.index}
	a.Buf, rest.Buf = rest.Buf[:b.size], rest.Buf[b.size:]
	if rest.Old != nil {
		a.Old, rest.Old = rest.Old[:b.size], rest.Old[b.size:]
	}
	if len(b.blocks) == 1 {
		a.Offset, b.blocks = b.blocks[0].Offset, b.blocks[:0]
	} else {
		a.Blocks, b.blocks = b.blocks, nil
	}
	b.size = 0
	return b.window.issue(ctx, &b.progress, &a)
}
