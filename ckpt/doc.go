// Package ckpt saves a parallel program together with its messages in flight, so
// that a job which is killed at any instant restarts and ends with the same answer.
//
// A program opens a [Manager], names its state with [Manager.Protect], and calls
// [Manager.Restore] once. In its main loop it calls [Manager.Save] wherever that
// state says all that it needs to go on; [Manager.Due] tells it when. It need not
// stop talking first. After a restart it posts again the receives that it had not
// yet waited for, and does not repeat its sends.
//
// A program that has changed says how with [Manager.Declare]. State that is to move to another
// number of ranks is named with [Manager.ProtectShared], [Manager.ProtectBlock], [ProtectList]
// and [ProtectPerRank].
//
// Open, Restore, Save, Due, Stop and Close are collective: every rank calls them,
// in the same order. If one of them fails on one rank it fails on all.
//
// The bytes are kept by [github.com/railyard-mpi/railyard/ckpt/store], and the cut
// is taken by [github.com/railyard-mpi/railyard/pml.Checkpointer].
package ckpt
