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
// dialer, package btl/stream makes the module.
//
// # Calls
//
// Calls to one module never overlap and never nest: the stack makes no call to
// a module from inside that module's call to the sink. No method but Close may
// block. A module is either polled, and calls its sink only from inside its own
// methods, or event-driven, and calls it from any goroutine.
//
// # The fence
//
// Every lent buffer is handed back with [Sink.Done], exactly once, also when its
// path fails or the module closes, and is never touched afterwards. No request
// completes before that, so a module that forgets a buffer hangs the program.
package btl
