package bml

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/extent"
)

// The thresholds of a rail that states none.
const (
	defaultEagerLimit    = 64 << 10
	defaultPipelineLimit = 64 << 10
	defaultBandwidth     = 1e9
)

// A transport is the rails that one btl.Transport opened, or why it has none.
type transport struct {
	name, summary string
	rails         []*rail
	err           error
}

// addPeers offers each rail the peers that have opened the same transport.
func (t *transport) addPeers(cards []Card) {
	if len(t.rails) == 0 {
		return
	}
	peers := make([]btl.Peer, 0, len(cards))
	for i := range cards {
		c := &cards[i]
		switch modules, tried := c.modulesOf(t.name); {
		case len(modules) > 0:
			peers = append(peers, btl.Peer{Rank: c.Rank, Incarnation: c.Incarnation, Node: c.node, Cards: modules})
		case tried:
			for _, r := range t.rails {
				r.reach.add(c.Rank, false, errFailedAtPeer)
			}
		}
	}
	for _, r := range t.rails {
		answer := r.module.AddPeers(peers)
		for i, p := range peers {
			r.reach.add(p.Rank, answer.Bits.Test(uint(i)), answer.Reasons[i])
			r.reach.notIntact.SetTo(uint(p.Rank), answer.NotIntact.Test(uint(i)))
		}
	}
}

// A rail is one module, with what the manager knows of it.
type rail struct {
	m       *Manager
	module  btl.Module
	paths   []*Path // by rank; nil until the route is first used
	holding bool    // it is in m.holding

	transport *transport
	index     int // among the transport's rails
	name      string
	info      btl.Info
	card      []byte
	memory    btl.Memory
	allocated extent.Set // by memory.Alloc, and not yet freed
	reach     reach
	failed    error // why it is out of use for good

	refused     atomic.Uint64 // strangers
	retransmits uint64
	removed     struct{ frames, bytes uint64 } // sent on paths that have been removed
}

// describe asks the module about itself, and checks the answers.
func (r *rail) describe() error {
	r.info = r.module.Info()
	r.card = r.module.Card()
	r.memory = r.module.Memory()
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
		r.module.Start(r.m.inbox.Sink(r))
	}
}

func (r *rail) removePeer(rank int) {
	if p := r.paths[rank]; p != nil {
		r.removed.frames += p.frames
		r.removed.bytes += p.bytes
	}
	if r.reach.has(rank) {
		r.module.RemovePeer(rank)
	}
	r.reach.remove(rank)
	r.paths[rank] = nil
}
