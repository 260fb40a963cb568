// Package bootstrap is how the ranks of a job find each other: each publishes
// its address card, all meet at a fence, and each reads the others' cards.
//
// A host program with its own way of doing that implements [Bootstrap] and
// gives it to mpi.WithBootstrap.
package bootstrap

import (
	"context"

	"github.com/railyard-mpi/railyard/internal/launch/control"
)

// Limits on what a source accepts.
const (
	// MaxRanks is the size of the largest job.
	MaxRanks = 1 << 20
	// MaxCard is the length of the longest card.
	MaxCard = 64 << 10
)

// A Job describes a job as one of its ranks sees it.
type Job struct {
	// Rank is this rank's number, from 0 to Size-1.
	Rank, Size int
	// Incarnation counts the times that this rank has been replaced.
	Incarnation uint32
	// Secret is known to every rank and to nobody else. It is not empty.
	Secret []byte
	// OneMachine is true if every rank is known to share this one's loopback
	// interface, so that nothing need listen on any other.
	OneMachine bool
	// Piecemeal is true if Get costs a round trip for each card. A rank of a
	// large job then gets only a few that way, and the rest in bulk from its peers.
	Piecemeal bool
	// Supervised is true, on every rank or on none, if the Bootstrap is a [Watcher] that
	// tells how each rank ends. Otherwise the ranks watch each other, over a few connections.
	Supervised bool
	// Replaces is true, on every rank or on none, if a rank that dies is started
	// again with a greater Incarnation. The Bootstrap is then a [Watcher]. A
	// replacement's Fence waits for no other rank, and its Get returns the latest
	// card of each. The others are told that it has [Joined].
	Replaces bool
	// Launcher is the rank's line to railyard run, for its status, its timeline and its
	// handling of failures. [Detect] sets it. A Bootstrap that wraps another passes it on
	// with the rest of the Job, and any other leaves it nil.
	Launcher control.Launcher
}

// A Bootstrap is one rank's connection to whatever started the job. Its user
// calls Put once, then Fence once, then Get, and at last Close or Abort.
type Bootstrap interface {
	// Job describes the job. It never changes.
	Job() Job
	// Put publishes this rank's card, and does not keep the slice.
	Put(ctx context.Context, card []byte) error
	// Fence returns once every rank has called it.
	Fence(ctx context.Context) error
	// Get returns the cards of the given ranks, in that order. The caller may
	// keep them, and must not change them.
	Get(ctx context.Context, ranks []int) ([][]byte, error)
	// Abort asks for the whole job to be ended with an exit code, where the
	// source can do that, and releases everything. It never exits the process
	// itself, and may be called at any time from any goroutine.
	Abort(code int, reason string) error
	// Close says that this rank has left in good order, and releases
	// everything. After Close or Abort it does nothing, and returns nil.
	Close(ctx context.Context) error
}

// A Watcher is a Bootstrap that learns what becomes of the other ranks. A Bootstrap
// that wraps one must be a Watcher too, or clear Supervised and Replaces in its Job.
type Watcher interface {
	Bootstrap
	// Watch calls notify with every notice since the job began, one at a time
	// and from any goroutine, until Close or Abort returns. It does not block,
	// and is called at most once, after Fence. Close waits for a call of notify
	// that is under way, so notify must not call it; Abort does not wait.
	Watch(notify func(Notice))
}

// A Notice is certain knowledge about another rank.
type Notice struct {
	Kind        NoticeKind
	Rank        int
	Incarnation uint32
	// Reason says how a rank died, as in "killed by signal 9".
	Reason string
	// Card is the card of a rank that has joined.
	Card []byte
}

// A NoticeKind says what became of a rank.
type NoticeKind uint8

const (
	// Died means that the rank ended without calling Close.
	Died NoticeKind = iota + 1
	// Left means that the rank called Close.
	Left
	// Joined means that a new incarnation of the rank has published a card.
	Joined
	// Ended means that the job cannot go on, for the Reason, and that nothing else
	// will end the rank that is told. Rank is the one that caused it.
	Ended
)
