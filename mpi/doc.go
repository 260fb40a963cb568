// Package mpi is message passing for parallel Go programs, after MPI: ranks,
// communicators, tagged messages, requests and collectives, with contexts,
// generics and errors in place of handles, datatypes and codes.
//
// A program starts in one of three ways. [Main] is a whole program, started by
// `railyard run` or a cluster's scheduler. [Init] joins a job from inside a
// larger program. [RunLocal] runs the ranks as goroutines.
//
// # Buffers
//
// A buffer is a slice of any type without pointers: numbers, and arrays and
// structs of them. Other types travel by [SendValue]. A buffer belongs to its
// operation until the blocking call or the wait returns. After that, whatever
// the outcome, nothing reads or writes it.
//
// # Matching
//
// A receive takes the earliest message on its communicator that fits its
// source and tag. Messages from one sender never overtake each other.
//
// # Collectives
//
// All ranks of a communicator start its collectives in the same order.
// [Comm.Barrier] gives the rules. Each collective on buffers has three forms, as
// in [Allreduce], [Iallreduce] and [AllreduceInit]. A floating-point result has
// the same bits on every rank, and depends on which ranks share a node unless
// [WithReproducible] is on.
//
// # Contexts
//
// When its context ends, a call withdraws what has not committed and finishes
// what has. So the context's error means that the message was not delivered or
// consumed, and a call that had committed may return later, and succeed. A standard
// send does so within a second, even if its peer is frozen.
//
// Everything in this package is safe for use by many goroutines.
package mpi
