package collective

import (
	"fmt"

	"github.com/railyard-mpi/railyard/internal/collective/algorithm"
	"github.com/railyard-mpi/railyard/pml"
)

// A header is what all ranks must agree on about one call, squeezed into the
// 31 bits of a tag. From the top: the kind, then remainders of the call's
// number, of its root and of its length. A difference that the remainders hide
// still shows in the size of some message, or in a message that is left over.
type header uint32

const (
	numberShift = 21
	rootShift   = 12
	kindShift   = 26

	numberMask header = 1<<kindShift - 1<<numberShift
	rootMask   header = 1<<numberShift - 1<<rootShift
	lengthMask header = 1<<rootShift - 1

	// A prime, because lengths tend to differ by powers of two.
	lengthModulus = 4093
)

func newHeader(k algorithm.Kind, root, length int) header {
	return header(k)<<kindShift | header(root)<<rootShift&rootMask | header(uint64(length)%lengthModulus)
}

func (h header) numbered(n uint64) header { return h | header(n)<<numberShift&numberMask }
func (h header) kind() algorithm.Kind     { return algorithm.Kind(h >> kindShift) }

// differ returns the error of a rank that has header h and finds that peer has
// another, or the same after other calls.
func (h header) differ(peer int, theirs header) error {
	var what string
	switch diff := h ^ theirs; {
	case diff == 0:
		what = "has not made the same calls before this one"
	case diff&numberMask != 0:
		what = fmt.Sprintf("sent a message of an earlier or later collective (%v), so the ranks have not made the same calls", theirs.kind())
	case h.kind() != theirs.kind():
		what = fmt.Sprintf("called %v where this rank called %v", theirs.kind(), h.kind())
	case diff&rootMask != 0:
		what = fmt.Sprintf("called %v with another root", h.kind())
	default:
		what = fmt.Sprintf("called %v with another length, or under other settings for its algorithm", h.kind())
	}
	return fmt.Errorf("%w: rank %d %s", pml.ErrInvalid, peer, what)
}
