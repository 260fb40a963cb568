package btl

// A Sink is the stack, as a module sees it. Railyard implements it, and later
// releases may add methods, so a wrapper should embed the sink that it wraps.
//
// A polled module calls Frame, Place, Placing and Placed only from inside Poll,
// and Done, Room and Fail only from inside its methods. An event-driven module
// may call from any goroutine, but never calls Place or Placed. Wake and
// Refused may always be called from any goroutine. Done and Room may come before
// the call that they answer has returned.
type Sink interface {
	// Frame hands up a whole frame. The header and the payload stay as they are
	// until Sink.Frame returns, and then are the module's again. Sink.Frame blocks
	// an event-driven module while the stack is far behind, so such a module never
	// calls it from inside its methods, or while holding what they wait for.
	Frame(from int, header, payload []byte)

	// Place asks where the payload of a Bulk frame goes. The answer of Place is
	// either size bytes long, or nil, which means discard. An answer of Place is
	// good for one read that does not block: the module asks again before the next,
	// and may get nil where it had got a buffer before.
	Place(from int, header []byte, size int) []byte
	// Placing says that the first stored bytes of a payload are in place,
	// and will not be written again. A module need not call it. It lets the
	// stack check them while they are in the cache and the rest is on its way,
	// and shows that the path is alive.
	Placing(from int, header []byte, size, stored int)
	// Placed is called once, when the last byte of a payload has been read, and for
	// a discarded payload too.
	Placed(from int, header []byte, size int)

	// Done hands back a lent buffer. For a Get or a Put, Done with a nil error
	// means that all its bytes have moved. For a frame the error is ignored.
	Done(token Token, err error)
	// Room says that a path which answered Full may be tried again. A
	// needless call does no harm.
	Room(rank int)
	// Fail reports a failure of the path to rank, or of a wider scope if err
	// is an *Error that says so. When it calls Fail, the module has already done
	// what Reset does, and it does not go on reporting the same failure.
	// A sound module whose connection is refused calls Fail, at once or after some
	// more tries.
	// With ScopeModule, rank is ignored.
	Fail(rank int, err error)

	// Wake ends the stack's sleep: see Module.Arm. A needless call does no
	// harm.
	Wake()
	// The module calls Refused, with the reason, for each stranger that it turns
	// away itself. A library that the module uses may turn one away in silence.
	Refused(why error)
}
