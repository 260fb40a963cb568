package bml

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/bits-and-blooms/bitset"
	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/btl"
)

// The thresholds of a rail that states none.
const (
	defaultEagerLimit    = 64 << 10
	defaultPipelineLimit = 64 << 10
	defaultBandwidth     = 1e9
)

var errNotAtPeer = errors.New("the peer does not use this transport")

// A transport is the rails that one btl.Transport opened, or why it has none.
type transport struct {
	name, summary string
	rails         []*rail
	err           error
}

func (t *transport) addPeers(cards []Card) {
	if len(t.rails) == 0 {
		return
	}
	peers := make([]btl.Peer, 0, len(cards))
	for i := range cards {
		c := &cards[i]
		if modules := c.of(t.name); len(modules) > 0 {
			peers = append(peers, btl.Peer{Rank: c.Rank, Incarnation: c.Incarnation, Node: c.node, Cards: modules})
		}
	}
	for _, r := range t.rails {
		reach := r.module.AddPeers(peers)
		for i, p := range peers {
			r.reaches.SetTo(uint(p.Rank), reach.Bits.Test(uint(i)))
			r.offered.Set(uint(p.Rank))
			r.reasons.set(p.Rank, r.m.cfg.Size, reach.Reasons[i])
		}
	}
}

// A rail is one module, and is that module's sink if it is polled.
type rail struct {
	m       *Manager
	module  btl.Module
	paths   []*Path // by rank; nil until the route is first used
	holding bool

	transport *transport
	name      string
	info      btl.Info
	card      []byte
	memory    btl.Memory
	allocated extents       // by memory.Alloc, and not yet freed
	offered   bitset.BitSet // the ranks that were added to the module
	reaches   bitset.BitSet
	reasons   reasons
	failed    error
	refused   atomic.Uint64
	resends   uint64
	past      struct{ frames, bytes uint64 } // of the paths that have been removed
}

// describe asks the module about itself, and checks the answers.
func (r *rail) describe() error {
	r.info, r.card, r.memory = r.module.Info(), r.module.Card(), r.module.Memory()
	r.name = strings.TrimSpace(r.transport.name + " " + r.info.Rail)
	if err := r.info.Validate(); err != nil {
		return err
	}
	if len(r.card) > btl.MaxCard {
		return fmt.Errorf("its card has %d bytes; the limit is %d", len(r.card), btl.MaxCard)
	}
	if r.info.MaxPayload == 0 && r.memory == nil {
		return errors.New("it offers neither frames (MaxPayload is 0) nor remote memory")
	}
	r.info.EagerLimit = cmp.Or(r.info.EagerLimit, min(r.info.MaxPayload, defaultEagerLimit))
	r.info.PipelineLimit = cmp.Or(r.info.PipelineLimit, defaultPipelineLimit)
	r.info.ChunkSize = cmp.Or(r.info.ChunkSize, r.info.MaxPayload)
	return nil
}

func (r *rail) start() {
	r.paths = make([]*Path, r.m.cfg.Size)
	if r.info.Polled {
		r.m.polled = append(r.m.polled, r)
		r.module.Start(r.m.owner.WrapSink(r, r.paths))
	} else {
		r.module.Start(queuedSink{r})
	}
}

// whyNot returns why the rail does not reach a rank.
func (r *rail) whyNot(rank int) error {
	switch {
	case !r.offered.Test(uint(rank)):
		return errNotAtPeer
	case r.reasons.of(rank) != nil:
		return r.reasons.of(rank)
	}
	return errors.New("it does not reach the peer")
}

func (r *rail) removePeer(rank int) {
	if p := r.paths[rank]; p != nil {
		r.past.frames += p.frames
		r.past.bytes += p.bytes
	}
	if r.reaches.Test(uint(rank)) {
		r.module.RemovePeer(rank)
	}
	r.reaches.Clear(uint(rank))
	r.offered.Clear(uint(rank))
	r.paths[rank] = nil
}

// path returns the path to a rank that the module has named, or nil if the
// rail has no business with that rank.
func (r *rail) path(rank int) *Path {
	if uint(rank) < uint(len(r.paths)) && r.paths[rank] != nil {
		return r.paths[rank]
	}
	return r.firstContact(rank)
}

func (r *rail) firstContact(rank int) *Path {
	if rank < 0 || !r.reaches.Test(uint(rank)) {
		return nil
	}
	if _, err := r.m.Route(rank); err != nil {
		return nil
	}
	return r.paths[rank]
}

func (r *rail) Frame(from int, header, payload []byte) {
	if p := r.path(from); p != nil {
		r.m.owner.Frame(p, header, payload)
	}
}

func (r *rail) Place(from int, header []byte, size int) []byte {
	if p := r.path(from); p != nil {
		return r.m.owner.Place(p, header, size)
	}
	return nil
}

func (r *rail) Placing(from int, header []byte, size, stored int) {
	if p := r.path(from); p != nil {
		r.m.owner.Placing(p, header, size, stored)
	}
}

func (r *rail) Placed(from int, header []byte, size int) {
	if p := r.path(from); p != nil {
		r.m.owner.Placed(p, header, size)
	}
}

func (r *rail) Done(token btl.Token, err error) { r.m.owner.Done(token, err) }

func (r *rail) Room(rank int) {
	if uint(rank) < uint(len(r.paths)) && r.paths[rank] != nil && r.paths[rank].full {
		r.paths[rank].full = false
		r.m.owner.Ready(r.paths[rank].route)
	}
}

// Fail only takes a note, since it may be called in the middle of a send.
func (r *rail) Fail(rank int, err error) {
	if err == nil {
		err = errors.New("the transport gave no reason")
	}
	r.m.failures = append(r.m.failures, failure{rail: r, rank: rank, err: err})
}

func (r *rail) Wake() { r.m.owner.Wake() }

// Refused logs the first stranger, the second, the fourth and so on, so that a
// flood of them cannot fill the log.
func (r *rail) Refused(why error) {
	if n := r.refused.Inc(); n&(n-1) == 0 {
		r.m.cfg.Logger.Info("stranger refused", "rail", r.name, "reason", why, "total", n)
	}
}
