package rails

import (
	"fmt"

	"github.com/railyard-mpi/railyard/bml"
)

// Traffic describes each rail. Its cost follows the peers in use.
func (m *Manager) Traffic() []bml.Traffic {
	all := make([]bml.Traffic, len(m.rails))
	for i, r := range m.rails {
		t := bml.Traffic{Rail: r.name, Reason: r.failed, FramesSent: r.past.frames, BytesSent: r.past.bytes, Resends: r.resends}
		for _, route := range m.used {
			if p := r.paths[route.rank]; p != nil {
				p.addTo(&t)
			}
		}
		all[i] = t
	}
	return all
}

func (p *Path) addTo(t *bml.Traffic) {
	t.FramesSent += p.frames
	t.BytesSent += p.bytes
	switch p.role() {
	case bml.Active:
		t.Active++
	case bml.Down:
		t.Down++
		if t.Reason == nil {
			t.Reason = fmt.Errorf("to rank %d: %w", p.rank, p.down)
		}
	default:
		t.Standby++
	}
}

// Dropped counts a frame or a chunk that the path took, and that must be sent again.
func (p *Path) Dropped() { p.rail.resends++ }
