package collective

import (
	"fmt"

	"github.com/railyard-mpi/railyard/internal/collective/algorithm"
	"github.com/railyard-mpi/railyard/internal/collective/reduction"
	"github.com/railyard-mpi/railyard/pml"
)

// This file catches ranks that give different built-in reductions.
//
// The reduction rides in each message's tag, but is no part of the header: ranks
// whose headers differ have made different calls, whereas a custom operation goes
// with any other. So it stays out of the digest that checkpoints hold, and a tag
// with a custom operation is just the header, as is that of a saved message from
// a release that compared none.

// A header has no bits to spare, so the operation takes the place of the root.
// Reduce, which has a root, has a kind for each operation instead: reduceKinds
// and the operation's number.
const reduceKinds algorithm.Kind = 19

// tag returns the tag of a reduction's messages.
func (h header) tag(op reduction.Op) int {
	switch {
	case op == reduction.Custom:
		return int(h)
	case h.kind() == algorithm.Reduce:
		return int(h.withKind(reduceKinds + algorithm.Kind(op)))
	}
	return int(h | header(op)<<rootShift)
}

// splitTag undoes header.tag, and takes the tag of any other collective too.
func splitTag(tag int) (header, reduction.Op) {
	switch h := header(tag); h.kind() {
	case algorithm.Allreduce, algorithm.ReduceScatter, algorithm.Scan, algorithm.Exscan:
		return h &^ rootMask, reduction.Op(h & rootMask >> rootShift)
	default:
		if h.kind() > reduceKinds {
			return h.withKind(algorithm.Reduce), reduction.Op(h.kind() - reduceKinds)
		}
		return h, reduction.Custom
	}
}

func (h header) withKind(k algorithm.Kind) header { return h&(1<<kindShift-1) | header(k)<<kindShift }

// reduceWith makes the run's messages name an operation, which came from a rank.
func (r *run) reduceWith(op reduction.Op, from int) {
	r.tag, r.op, r.opFrom = r.record.header.tag(op), op, from
}

// compareOp checks the operation of a message that fits the call otherwise. A rank
// with a custom operation passes on the first built-in one that it hears of, so
// that two ranks which differ are caught even if it stands between them. If the
// elements are not the same, one side has bytes, which fit any message.
func (r *run) compareOp(theirs reduction.Op, sameElements bool, source int) error {
	switch {
	case theirs == reduction.Custom:
	case r.op == reduction.Custom:
		if sameElements {
			r.reduceWith(theirs, source)
		}
	case theirs != r.op && r.opFrom == r.g.placement.Rank:
		return fmt.Errorf("%w: the ranks gave different operations: this rank gave %v, and %v came from rank %d",
			pml.ErrInvalid, r.op, theirs, source)
	case theirs != r.op:
		return fmt.Errorf("%w: the ranks gave different operations: %v came from rank %d, and %v from rank %d",
			pml.ErrInvalid, r.op, r.opFrom, theirs, source)
	case !sameElements:
		return fmt.Errorf("%w: some ranks apply %v to bytes, and others to another type", pml.ErrType, r.op)
	}
	return nil
}
