package btl

// A Sink is the stack, as a module sees it. Railyard implements it, and later
// releases may add methods, so a wrapper should embed the sink that it wraps.
//
// A polled module calls Frame, Place and Placed only from inside Poll, and
// Done, Room and Fail from inside any of its methods. An event-driven module
// may call from any goroutine, but never calls Place or Placed. Wake and
// Refused may always be called from any goroutine. Done and Room may come before
// the call that they answer has returned.
type Sink interface {
	// Frame hands up a whole frame. The slices are the module's again when it
	// returns. For an event-driven module it blocks while the stack is far
	// behind, so such a module must not call it from inside Send, or while
	// holding a lock that Send needs.
	Frame(from int, header, payload []byte)

	// Place asks where the payload of a Bulk frame goes. The answer is either
	// size bytes long, or nil, which means discard. It is good for one read
	// that does not block: the module asks again before the next, and may get
	// nil where it had got a buffer before.
	Place(from int, header []byte, size int) []byte
	// Placing says that the first stored bytes of such a payload are in place,
	// and will not be written again. A module need not call it. It lets the
	// stack check them while they are in the cache and the rest is on its way,
	// and shows that the path is alive.
	Placing(from int, header []byte, size, stored int)
	// Placed says that the last byte of such a payload has been read. It is
	// called for a discarded one too.
	Placed(from int, header []byte, size int)

	// Done hands back a lent buffer. For a Get or a Put, a nil error means
	// that all its bytes have moved. For a frame the error is ignored.
	Done(token Token, err error)
	// Room says that a path which answered Full may be tried again. A
	// needless call does no harm.
	Room(rank int)
	// Fail reports a failure of the path to rank, or of a wider scope if err
	// is an *Error that says so. The module has already done what Reset does.
	// With ScopeModule, rank is ignored.
	Fail(rank int, err error)

	// Wake ends the stack's sleep: see Module.Arm. A needless call does no
	// harm.
	Wake()
	// Refused counts a stranger that the module turned away, and why.
	Refused(why error)
}
