// Package self is the transport between ranks of one process: from a rank to
// itself, and among the ranks of a [Group]. Frames pass through the Go heap, so
// the race detector sees the order that messages impose.
package self

import (
	"context"
	"crypto/rand"
	"sync"

	"github.com/railyard-mpi/railyard/btl"
)

func init() { btl.Register(Transport()) }

// Transport returns the transport "self", which reaches only its own rank.
func Transport() btl.Transport {
	return btl.Transport{
		Name:    "self",
		Summary: "from a rank to itself",
		Open: func(_ context.Context, cfg *btl.Config) ([]btl.Module, error) {
			return []btl.Module{newHub().join(cfg, btl.PriorityProcess)}, nil
		},
	}
}

// Group returns a new transport "local", which joins the ranks that open it.
func Group() btl.Transport {
	h := newHub()
	return btl.Transport{
		Name:    "local",
		Summary: "between the goroutines of one process",
		Open: func(_ context.Context, cfg *btl.Config) ([]btl.Module, error) {
			return []btl.Module{h.join(cfg, btl.PriorityProcess-1)}, nil
		},
	}
}

// A hub is where modules find each other, by their cards. A closed module
// stays, so that a rank which has gone is not mistaken for one out of reach.
type hub struct {
	mu      sync.Mutex
	modules map[string]*module
}

func newHub() *hub { return &hub{modules: make(map[string]*module)} }

func (h *hub) join(cfg *btl.Config, priority int) *module {
	m := &module{hub: h, cfg: cfg, card: rand.Text(), priority: priority, paths: make(map[int]*path)}
	m.mailbox.added = make(map[*module]bool)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.modules[m.card] = m
	return m
}

func (h *hub) find(card []byte) *module {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.modules[string(card)]
}
