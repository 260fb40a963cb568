package replay

import (
	"slices"

	"github.com/railyard-mpi/railyard/pml/internal/fifo"
	"github.com/railyard-mpi/railyard/pml/internal/msglog"
)

// An Op is what replay needs of an operation.
type Op interface {
	Facts() Facts
	// String describes it for an error.
	String() string
	// Finish ends an operation that is on none of the engine's queues.
	Finish(err error)
	// Withdraw takes it back, unless it has committed.
	Withdraw(why error)
	// Dictate gives a receive from any source, which is about to be matched, one source.
	Dictate(source int)
	// Unpost takes a Posted receive out of its queue. Repost begins it again, for the given source.
	Unpost()
	Repost(source int)
	// Suspend has a receive wait for its message to be sent again. One that is Receiving stops.
	Suspend()
}

// AnySource is the source of a wildcard.
const AnySource = -1

// Facts describes an operation as it is now.
type Facts struct {
	Stage Stage
	// Source and Tag are what it asks for. Source is a member, or AnySource. For a send it is the
	// destination. Matched is the member whose message it has met.
	Source, Tag, Matched int
	// Peer is the rank in the job that it deals with, or AnySource if that is not known.
	Peer int
	// Into is the memory that a receive may write.
	Into []byte
	// Failed says that it has an error, Awaited that a goroutine may be asleep for it, Lent that a
	// module has its buffer, and Frozen that a cut has stopped its communicator.
	Failed, Awaited, Lent, Frozen bool
}

// A Stage is as much of an operation's state as replay tells apart.
type Stage uint8

// The stages.
const (
	Other     Stage = iota
	Posted          // a receive or a probe that waits for a message
	Receiving       // a receive whose message is partly here
	Logged          // a send that waits for the carrier of its copy in the log
	Done
)

// A Role says what an operation is to replay.
type Role uint8

// The roles.
const (
	Send    Role = iota
	Receive      // or a probe that waits
	Iprobe
	Task
	carrier
)

// A Note is what replay knows of an operation on a logged communicator. Its exported methods
// may be called on a nil Note, except for Number and Abandoned.
type Note struct {
	op   Op
	comm Comm
	role Role
	link fifo.Link[Note]

	history
	place place // of a receive's message

	// These are for a send and its carrier.
	to          *peer
	serial      uint64 // of the record
	synchronous bool
	carrier     *Note           // of the program's send, while it has one
	number      uint64          // see Number
	segment     *msglog.Segment // where a carrier's payload lies
}

// NewNote returns the note of an operation that is about to begin. Free must follow.
func (r *Replayer) NewNote(op Op, c Comm, role Role) *Note {
	n := r.spares.Get()
	n.op, n.comm, n.role = op, c, role
	r.notes.Push(n, &n.link)
	return n
}

// Free forgets an operation that has been reported.
func (r *Replayer) Free(n *Note) {
	r.notes.Remove(&n.link)
	*n = Note{}
	r.spares.Put(n)
}

// Named reports whether what the program learns of the operation is recorded.
func (n *Note) Named() bool { return n != nil && n.name != 0 }

// IsCarrier reports whether the operation takes a record of the log to its peer.
func (n *Note) IsCarrier() bool { return n != nil && n.role == carrier }

// Carrier returns the operation that carries a logged send's copy, or nil.
func (n *Note) Carrier() Op {
	if n == nil || n.carrier == nil {
		return nil
	}
	return n.carrier.op
}

// Number returns what a carrier's envelope has in the place of a number.
func (n *Note) Number() uint64 { return n.number }

// findNote returns the first note of which is reports true, or nil.
func (r *Replayer) findNote(is func(*Note, Facts) bool) *Note {
	for n := range r.notes.All() {
		if is(n, n.op.Facts()) {
			return n
		}
	}
	return nil
}

// Activity counts the messages that the program has sent, and the receives and probes that have
// been reported to it.
func (r *Replayer) Activity() uint64 {
	count := r.steps.sends + r.outcomes.receives + r.outcomes.answers
	for n := range r.notes.All() {
		if n.order != 0 {
			count--
		}
	}
	return count
}

// Receiving returns the memory that receives may have written, or may yet write, without the
// program having been told.
func (r *Replayer) Receiving() (memory [][]byte) {
	for n := range r.notes.All() {
		memory = append(memory, n.op.Facts().Into)
	}
	return slices.DeleteFunc(memory, func(m []byte) bool { return len(m) == 0 })
}
