// Package btl is the contract between Railyard and a transport, and the
// registry of transports.
//
// A [Transport] opens one [Module] for each rail. A module publishes an address
// card, says which peers it can reach, and moves frames: a short header and a
// payload, both opaque to it. What arrives, and everything else that the stack
// must know, goes to a [Sink].
//
// # A transport need not be reliable
//
// A module declares what it promises in its [Info], and the stack supplies the
// rest: order, retransmission, checksums, flow control and failover. A plain UDP
// socket is a complete transport. For a link that looks like a listener and a
// dialer, package btl/stream makes the module. The other packages under btl hold
// the parts of which the built-in transports are made.
//
// # Calls
//
// Calls to one module never overlap and never nest: the stack makes no call to
// a module from inside that module's call to the sink. A module must work when
// its calls come from any goroutine, and while other modules are called. No
// method but Close and Deregister may block, whatever a peer or the sink is
// doing. A module is either polled, and calls its sink from inside its own
// methods, or event-driven, and calls it from any goroutine.
//
// # Paths
//
// A module's way to one peer is a path. A path that nothing has harmed does not
// fail, however long it is idle and whatever happens to other paths. A module may
// give up a dial, or a peer that reads nothing, after a second or more. A peer that
// is silent, slow or busy holds up no other peer's frames. A stranger holds up no
// peer, even if it connects and then says nothing.
//
// # The fence
//
// Every lent buffer is handed back with [Sink.Done], exactly once, also when its
// path fails or the module closes. A buffer that has been handed back is never
// touched again. No request completes while its buffer is lent, so a module that
// forgets one hangs the program.
package btl
