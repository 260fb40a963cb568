// Package pml delivers tagged messages between the ranks of a job: once, intact
// and in order, by MPI's rules of matching, over whatever rails work.
//
// Package mpi is built on it, and so can another MPI be. Make an [Engine] for
// each rank, exchange their cards by any means, add the peers, and use a [Comm].
//
// # Buffers
//
// A buffer belongs to its operation until the blocking call, or the wait or test
// that reports the request, returns. After that nothing reads or writes it,
// whatever the outcome.
//
// # Contexts
//
// When its context ends, a call withdraws what has not committed and finishes
// what has. The context's error therefore means that the message was neither
// delivered nor consumed. A receive commits at its match, and an eager send when
// it is numbered. A rendezvous commits when the receiving program has seen it. If
// the receiver does not answer, a standard send succeeds within a second and goes
// on from a copy. A synchronous send and a matched receive last until the peer
// answers or fails. After [ErrPeerFailed], delivery is unknown.
//
// # Progress
//
// A goroutine that waits polls the rails itself. When nobody has polled for a
// millisecond, a background goroutine takes over, so a rank that computes still
// communicates. Every method is safe to call from many goroutines. The log's
// handler runs on a goroutine of its own, so it may call the engine too.
package pml
