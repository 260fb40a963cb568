// Package drive is the contract by which an engine's progress drives operations of many messages,
// such as collectives, with no goroutine of their own. Package pml has the [Port], and package
// collective the [Driver]. R stands for pml.Request, and S for pml.Status.
//
// Unless it says otherwise, every method is called with the engine locked, and keeps it locked.
package drive

import (
	"context"
	"errors"
	"time"

	"github.com/railyard-mpi/railyard/btl"
)

// ErrGap is the outcome of a receive from a rank that has withdrawn a message. What was received
// may have been sent after that one, and so be meant for another receive. The rank has given its
// operation up, and word of the cause is on its way.
var ErrGap = errors.New("the sender has withdrawn a message")

// A Driver runs the operations of one communicator.
type Driver interface {
	// Advance does some of what can be done, and reports whether there was any. It is called in each
	// round of progress while the driver is busy, and during a cut if it shares memory.
	Advance() (worked bool)
	// Arm comes before the last Advance ahead of a sleep, if the driver shares memory. From then on a
	// frame must arrive when there is more to do.
	Arm()
	// Tick comes in each health tick from Port.Watch on, until it reports false.
	Tick(step time.Duration) (again bool)
	// Spill hands what waits in shared memory to Port.Store.
	Spill()
	// Leave gives up the operations and all memory, since the engine is closing. It may come twice.
	Leave()
}

// An Operation is one that a request stands for.
type Operation[R any] interface {
	// Withdraw asks it to end. It must only note that, for the next Advance.
	Withdraw(why error)
	Describe() Description[R]
}

// A Description says what an operation is, and what holds it up.
type Description[R any] struct {
	// Name is the call that started it. Algorithm is "" until it has one.
	Name, Algorithm string
	// Message is the one that it waits for, if any. Otherwise Peer is the member, or is negative.
	Message R
	Peer    int
}

// An Offer lets the ranks of a node map some memory.
type Offer struct {
	Transport string
	Key       btl.Key
}

// A Port is a communicator's side for collectives, as its driver sees it. Ranks are its members.
type Port[R, S any] interface {
	// Lock and Unlock take the engine for a call of the program's. Unlock sends what is due.
	Lock()
	Unlock()
	// Poll is one round of a brief spin. It reports false if round number n would be one too many.
	Poll(n int) bool
	// Attended reports whether Advance is being called by a goroutine that has just begun to wait for
	// a request.
	Attended() bool
	// Crowded reports whether others seem to want this processor. Yield lets other processes have it,
	// unless the engine needs a round of progress instead.
	Crowded() bool
	Yield() bool
	// State returns whether a cut holds everything still, and why nothing new can start, if so.
	State() (frozen bool, broken error)
	// Gone returns why a rank has left the job, or nil. Dead says that it is known to run no more.
	Gone(rank int) (dead bool, why error)
	// Node reports false if the rank's card has not been added.
	Node(rank int) (string, bool)
	Revoke()
	Remove()
	// Replays reports whether a rank may be replaced by one on another node. Choose is then how
	// that one learns what its first incarnation found.
	Replays() bool
	Choose(value uint64) uint64

	// Send and Recv start a message. Recv takes the next one, whatever its tag. A send that is over
	// at once has the zero request.
	Send(buf []byte, signature uint32, dest, tag int) R
	Recv(buf []byte, signature uint32, source int) R
	// Outcome reports whether a message is over, and if so spends its request. The error may be ErrGap.
	Outcome(R) (status S, over bool, err error)
	Withdraw(r R, why error)

	// SetBusy has Advance called, or no longer.
	SetBusy(bool)
	// Begin returns a request for an operation, which End completes. blocking says that the program
	// will not see the request.
	Begin(o Operation[R], blocking bool) R
	End(r R, err error)
	// Wait is the request's own, for a caller that has the engine locked. It lets go meanwhile.
	Wait(ctx context.Context, r R) error
	// Call has f called soon with the engine unlocked, and then after with it locked. That is done by
	// the goroutine that waits for the request, or by a new one if none does.
	Call(r R, f, after func())
	// Moved notes progress that no message shows.
	Moved()
	// Now returns 0 unless the job is traced. Trace then records an operation that began at that time.
	Now() time.Duration
	Trace(began time.Duration, name string, size int, err error)

	// Watch has Tick called.
	Watch()
	// Tell sends a short notice that no failure of a third rank stops, and Hear takes one that has come.
	Tell(rank int, notice []byte)
	Hear(notice []byte) (rank int, ok bool)

	Memory
}

// Memory is the part of a Port with which the ranks of a node share memory.
type Memory interface {
	// CanLend reports whether Lend is worth trying, for memory that a rank is to map.
	CanLend(rank int) bool
	// Lend offers memory from Engine.Alloc. If it fails, it frees that.
	Lend(memory []byte, rank int) (Offer, bool)
	// Map maps what a rank has lent.
	Map(rank int, o Offer) (memory []byte, ok bool)
	// Unshare follows a Lend or a Map that has succeeded. The lender's memory is freed once unused
	// reports true.
	Unshare(unused func() bool)
	// Wake sends a rank a frame that says nothing.
	Wake(rank int)

	// Store keeps a copy of a post that has come through shared memory, where a cut finds it and
	// Close reports it. Fetch takes back the oldest from a rank. Any says whether there are any.
	Store(rank, tag int, signature uint32, payload []byte) error
	Fetch(rank int) (tag int, signature uint32, payload []byte, ok bool)
	Any() bool
	// Stray notes for Close that a rank has left without reading a post.
	Stray(rank int)
}
