// Package reference is a small, correct transport in memory, which can take
// every shape that the contract allows. The suite is tested on it, and on
// copies of it that are broken on purpose.
package reference

import (
	"context"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"sync"

	"github.com/railyard-mpi/railyard/btl"
)

// Options shape the transport. The zero value is polled and best effort, with
// frames and remote memory.
type Options struct {
	Delivery    btl.Delivery
	EventDriven bool
	MemoryOnly  bool
	OwnRankOnly bool
	// Private has the rail not claim to share memory.
	Private bool
	// Rails is the number of modules for each rank, if more than one.
	Rails int
}

// Shapes holds, by name, shapes that between them use every option.
var Shapes = map[string]Options{
	"best-effort":  {},
	"sound":        {Delivery: btl.Sound, Private: true},
	"durable":      {Delivery: btl.Durable, Rails: 2},
	"event-driven": {Delivery: btl.Sound, EventDriven: true},
	"lossy-events": {EventDriven: true},
	"memory-only":  {MemoryOnly: true},
	"own-rank":     {Delivery: btl.Durable, OwnRankOnly: true},
}

// A network joins the modules of one transport. One lock guards them all, and
// is never held during a call to a sink, except to Wake.
type network struct {
	Options
	mu      sync.Mutex
	modules []*module
	chance  *rand.Rand
	keys    uint64
	wire    []byte // the last frame sent
}

// New returns a transport that joins the ranks opened with it.
func New(o Options) btl.Transport {
	n := &network{Options: o, chance: rand.New(rand.NewPCG(1, 2))}
	return btl.Transport{Name: "reference", Summary: "queues in one process", Open: n.open}
}

func (n *network) open(_ context.Context, cfg *btl.Config) ([]btl.Module, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	var modules []btl.Module
	for rail := range max(1, n.Rails) {
		m := &module{
			n: n, cfg: cfg, rail: rail, id: uint32(len(n.modules)),
			paths: make(map[int]*path), regions: make(map[btl.Key]region),
			work: make(chan struct{}, 1), stop: make(chan struct{}),
		}
		n.modules = append(n.modules, m)
		modules = append(modules, m)
	}
	return modules, nil
}

func (n *network) find(card []byte) (*module, error) {
	if len(card) != 4 || int(binary.LittleEndian.Uint32(card)) >= len(n.modules) {
		return nil, errors.New("not a card of this network")
	}
	return n.modules[binary.LittleEndian.Uint32(card)], nil
}

// Break fails the path from one of this transport's modules to a peer.
func Break(bm btl.Module, peer int) error {
	m := bm.(*module)
	m.n.mu.Lock()
	defer m.n.mu.Unlock()
	m.fail(m.paths[peer], errors.New("the link broke"))
	return nil
}

// FlushPath is Flush for the path from one of this transport's modules to a peer.
func FlushPath(bm btl.Module, peer int) {
	m := bm.(*module)
	m.n.mu.Lock()
	defer m.n.mu.Unlock()
	if p := m.paths[peer]; p != nil {
		p.release()
	}
}

// Tap returns the last frame that crossed the module's network.
func Tap(bm btl.Module) []byte {
	m := bm.(*module)
	m.n.mu.Lock()
	defer m.n.mu.Unlock()
	return m.n.wire
}
