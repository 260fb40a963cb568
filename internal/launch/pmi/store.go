package pmi

import (
	"context"
	"strconv"

	"go.uber.org/atomic"
)

// PMIxRankVariable is set by a launcher that speaks PMIx.
const PMIxRankVariable = "PMIX_RANK"

// A Store is one rank's use of a launcher's key-value store, which is all that
// PMI-1 and PMIx have in common. Abort may overlap any other call. Each of Abort,
// Finalize and Close is the last.
type Store interface {
	// Put publishes a value, which others can get after the next Barrier.
	Put(ctx context.Context, key string, value []byte) error
	// Barrier returns once every rank has called it.
	Barrier(ctx context.Context) error
	// Get returns what a rank put, if that is at most limit bytes.
	Get(ctx context.Context, rank int, key string, limit int) ([]byte, error)
	// Abort asks the launcher to end the job.
	Abort(code int, reason string) error
	// Finalize leaves in good order.
	Finalize(ctx context.Context) error
	// Close leaves without a word, which the launcher takes for a failure.
	Close() error
}

// An Opener joins the job of the launcher that started this process.
type Opener func(ctx context.Context) (store Store, rank, size int, err error)

var pmix atomic.Pointer[Opener]

// RegisterPMIx supplies the way into PMIx. That needs a C library, and so is in a
// package which a program imports only if it wants to.
func RegisterPMIx(open Opener) { pmix.Store(&open) }

// PMIx returns what was registered, or nil.
func PMIx() Opener {
	if open := pmix.Load(); open != nil {
		return *open
	}
	return nil
}

// Store returns the client of a rank as a Store.
func (c *Client) Store(rank int) Store { return flatStore{c, rank} }

// A flatStore puts the rank in each key, since PMI-1 has one space for all.
type flatStore struct {
	*Client
	rank int
}

func (s flatStore) Put(ctx context.Context, key string, value []byte) error {
	return s.Client.Put(ctx, key+"-"+strconv.Itoa(s.rank), value)
}

func (s flatStore) Get(ctx context.Context, rank int, key string, limit int) ([]byte, error) {
	return s.Client.Get(ctx, key+"-"+strconv.Itoa(rank), limit)
}

// Abort has no way to pass the reason on.
func (s flatStore) Abort(code int, _ string) error { return s.Client.Abort(code) }
