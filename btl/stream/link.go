package stream

import (
	"cmp"

	"github.com/railyard-mpi/railyard/btl"
)

// readsAtOnce bounds one link's turn, so that the others and the sends get theirs.
const readsAtOnce = 4

// A wire is a connection that never blocks. This is the seam between the framing
// and the ways of doing I/O. A wire has its module look at it for as long as it
// can be read, and once it has room after a write that fell short.
type wire interface {
	// read fills a and then b. It returns 0 and no error if nothing has come. a is for
	// the rest of a frame that has begun, so those bytes are sure to follow.
	read(a, b []byte) (int, error)
	// write takes as much of a and then b as it has room for.
	write(a, b []byte) (int, error)
	// buffered reports whether the wire may have more to read, and would not have its module look.
	buffered() bool
	// unwritten counts the bytes that write has taken, and that only another write sends on.
	unwritten() int
	// undelivered counts the written bytes that closing now might lose.
	undelivered() int
	close()
}

// A link is the main connection of an open path, or one of its sides: a wire, with what is on its way in and out.
//
// A write that fails does not end the link, since frames may have arrived that
// are not handed up yet. It only marks it, and the reading side ends it.
type link struct {
	rank int
	wire wire
	in   decoder
	out  outbox

	token    btl.Token // of the loan in out
	blocked  bool      // a write fell short or failed, so no frame is taken
	writeErr error
	written  int // all that the wire has taken

	direct   bool // the wire is a descriptor in the module's poller
	gathered bool // the link is in the module's list for Flush
	awaited  bool // Send has answered Full, and owes a Room or a Fail

	// watch puts a direct link into the poller, or takes it out. reads counts towards the latter.
	watch func(on bool) error
	reads uint64

	opaque  bool // the connection is no socket, so only the peer can tell what has arrived
	parting bool // a goodbye has been added to out
	closed  bool

	// A main link has these.
	spreads bool   // it may dial sides
	sides   *sides // nil until it has sent a bulk frame, or been dialled
	// A side has these.
	main    *link
	used    bool // a frame has been offered to it, or a byte has come
	leaving bool // it is to end with a goodbye
}

// path returns the main link.
func (l *link) path() *link { return cmp.Or(l.main, l) }

// write sends what the wire will take.
func (l *link) write() {
	if l.writeErr == nil {
		l.written += l.out.size()
		l.writeErr = l.out.writeTo(l.wire)
		l.written -= l.out.size()
	}
	l.blocked = l.writeErr != nil || l.out.size()+l.wire.unwritten() > 0
}

// read hands up what has arrived, and reports whether anything had.
func (l *link) read() (got bool, err error) {
	for turn := 0; turn < readsAtOnce || l.wire.buffered(); turn++ {
		a, b := l.in.space()
		n, err := l.wire.read(a, b)
		if n == 0 {
			return got, err
		}
		got, l.used = true, true
		if err := l.in.filled(n); err != nil || n < len(a)+len(b) && !l.wire.buffered() {
			return true, err
		}
	}
	return true, nil
}

// lastTurns bounds the reading of a link that is about to be closed.
const lastTurns = 64

// drain reads a link for the last time.
func (l *link) drain() {
	for range lastTurns {
		if got, err := l.read(); !got || err != nil {
			return
		}
	}
}
