// Package store keeps the bytes of a parallel job's checkpoints, and never hands
// back a wrong one.
//
// A checkpoint is any number of named files for each rank. It is written either
// straight to a durable directory, or to caches on the nodes, where it is
// protected against the loss of nodes and from where it is flushed to the
// directory in the background. A restart may have other nodes, or another number
// of ranks.
//
// A job uses [Open], [Store.Restore], [Store.Begin] and [Store.Close]. A
// collective call must be made by every rank, in the same order. If it fails on
// one rank it fails on all, with the cause, and the store can be used again. Only
// a failure of the [Group] itself, or a context that ends in a collective call,
// is final.
//
// A job that saves without having restored sets the earlier checkpoints aside, unless it
// says otherwise by [Store.Follow].
//
// Outside a job, an [Archive] lists, verifies, repairs and scavenges checkpoints.
//
// Most programs want package ckpt, which adds their variables and the messages
// in flight. This package knows nothing of MPI.
package store
