package pml

import (
	"time"

	"github.com/railyard-mpi/railyard/internal/trace"
	"github.com/railyard-mpi/railyard/pml/internal/cut"
	"github.com/railyard-mpi/railyard/pml/internal/match"
	"github.com/railyard-mpi/railyard/pml/internal/replay"
)

// This file is what the collectives need of cuts, replay and tracing.

// onCollective follows when the op of a collective has begun. Every incarnation starts the nonblocking
// ones in the same order, so their tests can have the same outcomes.
func (o *op) onCollective() {
	if !o.blocking && o.comm.logged() {
		o.e.replay.NameTask(o.noted(replay.Task))
	}
}

func (p *port) Replays() bool { return p.e.replay != nil }

func (p *port) Choose(value uint64) uint64 {
	if !p.c.logged() {
		return value
	}
	return p.e.replay.Choose((*replayComm)(p.c), value)
}

func (p *port) Now() time.Duration {
	if p.e.recorder == nil {
		return 0
	}
	return p.e.recorder.Now()
}

func (p *port) Trace(began time.Duration, name string, size int, err error) {
	p.e.recorder.Add(&trace.Event{
		Kind: trace.Collective, Name: name, Failed: err != nil, Start: began, End: p.Now(),
		Peer: Undefined, Tag: Undefined, Size: uint64(size), Comm: p.c.program().label(),
	})
}

func (p *port) Store(rank, tag int, signature uint32, payload []byte) error {
	e, c, peer := p.e, &p.c.planes[planePosts], p.e.peers.get(p.c.member(rank))
	if e.freeze == nil { // the communicator or the engine is going
		if !c.excused() {
			e.closer.noteStray(p.c, peer)
		}
		return nil
	}
	kept, err := cut.NewPayload(nil, len(payload))
	if err != nil {
		return err
	}
	copy(kept.Bytes(), payload)
	c.enqueue(peer, e.tracker.Restore(match.KeyOf(uint32(peer.rank), uint32(tag)), len(payload), signature, kept))
	kept.Drop()
	return nil
}

func (p *port) Any() bool { return p.c.planes[planePosts].unexpected.Len() > 0 }

func (p *port) Fetch(rank int) (tag int, signature uint32, payload []byte, ok bool) {
	e, c := p.e, &p.c.planes[planePosts]
	r := c.unexpected.Find(&e.store.Entries, match.KeyOf(uint32(c.member(rank)), match.Any))
	if r == 0 {
		return 0, 0, nil, false
	}
	entry := e.store.At(r)
	tag, signature, payload = int(entry.Key.Tag()), entry.Signature, make([]byte, entry.Size)
	e.tracker.Consume(r, payload, func(error) {})
	c.unexpected.Remove(&e.store.Entries, r)
	e.peers.byRank[c.member(rank)].free(r)
	return tag, signature, payload, true
}
