// Package replayer has the pml's calls for replay. All work with replay off, too.
package replayer

import (
	"context"

	"github.com/railyard-mpi/railyard/internal/replay"
	"github.com/railyard-mpi/railyard/pml"
)

var door = replay.Open[*pml.Engine, *pml.Comm, pml.Request, pml.Status]()

// A Replayer is an engine's part in replay.
type Replayer = replay.Replayer[*pml.Comm]

// Of returns the engine's replayer, or nil if replay is off.
func Of(e *pml.Engine) Replayer { return door.Of(e) }

// Choose returns value, which may be different in each run, as a clock's is. In a
// replacement it returns what the same call on this communicator did in the rank's
// first life. Make 0 the usual value: it costs nothing to remember.
func Choose(c *pml.Comm, value uint64) uint64 { return door.Choose(c, value) }

// Go is Engine.Go for one of a series of tasks that belong to the communicator, and
// that every life of this rank starts in the same order. Under replay, tests of its
// request have the outcomes that they had.
func Go(c *pml.Comm, fn func(context.Context) (pml.Status, error)) pml.Request {
	return door.Go(c, fn)
}

// Ended returns an error if ctx has ended. A loop that waits for the requests at(0)
// to at(n-1) calls it in the place of ctx.Err, so that a replay gets the same answer.
func Ended(ctx context.Context, n int, at func(i int) pml.Request) error {
	return door.Ended(ctx, n, at)
}

// Scatters is for an active receive whose message a function for Then copies into parts
// of memory. It matters only to Replayer.Receiving.
func Scatters(r pml.Request, memory []byte) { door.Scatters(r, memory) }
