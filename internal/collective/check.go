package collective

import (
	"errors"
	"fmt"

	"github.com/railyard-mpi/railyard/pml"
)

// check turns the outcome of a receive into an error, unless the message has the run's header and
// exactly the expected length.
func (r *run) check(status pml.Status, err error, m *message) error {
	if err == nil && status.Tag == r.tag && status.Count == m.want && status.Signature == m.signature {
		return nil
	}
	truncated := errors.Is(err, pml.ErrTruncated)
	if err != nil && !truncated && !errors.Is(err, pml.ErrType) {
		return err
	}
	ours := r.record.header
	theirs, op := splitTag(status.Tag)
	var cause error
	switch {
	case (theirs^ours)&^lengthMask != 0:
		cause = ours.differ(m.peer, theirs)
	case truncated:
		cause = fmt.Errorf("%w: rank %d sent more than the %d bytes that this rank expected: %w", pml.ErrInvalid, m.peer, m.want, pml.ErrTruncated)
	case err != nil:
		return err
	case status.Count != m.want:
		cause = fmt.Errorf("%w: rank %d sent %d bytes where this rank expected %d", pml.ErrInvalid, m.peer, status.Count, m.want)
	case theirs != ours:
		cause = ours.differ(m.peer, theirs)
	default:
		cause = r.compareOp(op, status.Signature == m.signature, m.peer)
	}
	if cause == nil {
		return nil
	}
	return &pml.Error{Peer: m.peer, Err: cause}
}

// checkPost fails the run unless a post is as a message would have to be.
func (r *run) checkPost(tag int, signature uint32, length int, peer, want int) {
	own := r.element.Signature
	if tag == r.tag && length == want && signature == own {
		return
	}
	var err error
	switch {
	case signature != own && signature != 0 && own != 0:
		err = &pml.Error{Peer: peer, Err: fmt.Errorf("%w: the %d bytes that were sent have another element type", pml.ErrType, length)}
	case length > want:
		err = pml.ErrTruncated
	}
	if err := r.check(pml.Status{Tag: tag, Count: length, Signature: signature}, err, &message{peer: peer, want: want, signature: own}); err != nil {
		r.fail(err)
	}
}
