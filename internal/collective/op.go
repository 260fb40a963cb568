package collective

import (
	"fmt"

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
const reduceKinds Kind = 19

// tag returns the tag of a reduction's messages.
func (h header) tag(op reduction.Op) int {
	switch {
	case op == reduction.Custom:
		return int(h)
	case h.kind() == Reduce:
		return int(h.withKind(reduceKinds + Kind(op)))
	}
	return int(h | header(op)<<rootShift)
}

// splitTag undoes header.tag, and takes the tag of any other collective too.
func splitTag(tag int) (header, reduction.Op) {
	switch h := header(tag); h.kind() {
	case Allreduce, ReduceScatter, Scan, Exscan:
		return h &^ rootMask, reduction.Op(h & rootMask >> rootShift)
	default:
		if h.kind() > reduceKinds {
			return h.withKind(Reduce), reduction.Op(h.kind() - reduceKinds)
		}
		return h, reduction.Custom
	}
}

func (h header) withKind(k Kind) header { return h&(1<<kindShift-1) | header(k)<<kindShift }

// reduceWith makes the call's messages name an operation, which came from a rank.
func (c *call) reduceWith(op reduction.Op, from int) {
	c.tag, c.op, c.opFrom = c.header.tag(op), op, from
}

// compareOp checks the operation of a message that fits the call otherwise. A rank
// with a custom operation passes on the first built-in one that it hears of, so
// that two ranks which differ are caught even if it stands between them.
func (c *call) compareOp(theirs reduction.Op, signature uint32, source int) error {
	sameElements := signature == c.layout.Signature // if not, one side has bytes, which fit any message
	switch {
	case theirs == reduction.Custom:
	case c.op == reduction.Custom:
		if sameElements {
			c.reduceWith(theirs, source)
		}
	case theirs != c.op && c.opFrom == c.rank:
		return fmt.Errorf("%w: the ranks gave different operations: this rank gave %v, and %v came from rank %d",
			pml.ErrInvalid, c.op, theirs, source)
	case theirs != c.op:
		return fmt.Errorf("%w: the ranks gave different operations: %v came from rank %d, and %v from rank %d",
			pml.ErrInvalid, c.op, c.opFrom, theirs, source)
	case !sameElements:
		return fmt.Errorf("%w: some ranks apply %v to bytes, and others to another type", pml.ErrType, c.op)
	}
	return nil
}
