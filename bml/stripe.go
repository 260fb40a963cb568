package bml

import (
	"time"

	"github.com/railyard-mpi/railyard/bml/internal/stripe"
)

// Striped reports whether chunks have more than one path to take. They must then be
// acknowledged promptly, because that is how the speed of each path is measured.
func (r *Route) Striped() bool { return len(r.active) > 1 }

// BulkPath returns the active path for a chunk of a long message, or nil if it is better to
// wait for Owner.Ready or for an ack. backlog counts all the bytes that wait to be sent,
// including the chunk. now is read from any clock of the owner's that never goes back.
//
// The chunk goes to the path with room that would deliver it soonest, unless that path is so
// slow that a full one would deliver the whole backlog first.
func (r *Route) BulkPath(size, backlog int, now time.Duration) *Path {
	state := func(p *Path) (*stripe.Load, bool) { return &p.load, p.full }
	return stripe.Choose(r.active, state, size, backlog, now)
}

// ChunkSent records that the path has accepted a chunk. The path's health is checked until
// ChunkAcked or ChunkAbandoned, one of which must follow with the same size.
func (p *Path) ChunkSent(size int, now time.Duration) { p.load.Sent(size, now) }

// ChunkAcked records that a chunk has been acknowledged, and updates the path's speed.
func (p *Path) ChunkAcked(size int, now time.Duration) { p.load.Acked(size, now) }

// ChunkAbandoned records that a chunk is no longer waited for, because it was lost or its
// transfer has ended. The time that it took counts against the path's speed.
func (p *Path) ChunkAbandoned(size int, now time.Duration) { p.load.Abandoned(size, now) }

// CopyPath is BulkPath for a piece of a Get or a Put, among some of [Route.MemoryPaths]. A path
// has room until it holds enough to keep it busy. The result is nil only if mayWait is set.
func CopyPath(paths []*Path, size, backlog int, mayWait bool, now time.Duration) *Path {
	state := func(p *Path) (*stripe.Load, bool) { return &p.load, mayWait && p.load.Saturated(size) }
	return stripe.Choose(paths, state, size, backlog, now)
}

// CopyStarted records that a Get or a Put has started on the path's remote memory. If it
// never ends though the peer answers, the path is reset, which makes it end with an error.
func (p *Path) CopyStarted(size int, now time.Duration) { p.load.CopyStarted(size, now) }

// CopyEnded records that a Get or a Put is over, whether or not it succeeded.
func (p *Path) CopyEnded(size int) { p.load.CopyEnded(size) }

// Copied is CopyEnded for one that has succeeded, and updates the path's speed.
func (p *Path) Copied(size int, now time.Duration) { p.load.Copied(size, now) }
