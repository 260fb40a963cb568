package bml

import (
	"fmt"
	"strings"
)

// A Traffic sums up one rail's paths to the peers that are in use.
type Traffic struct {
	Rail string
	// Active, Standby and Down count those paths by role. A rail that offers only
	// remote memory has its paths on standby.
	Active, Standby, Down int
	// Reason is why the rail has failed, or else why one of its paths is down.
	Reason error
	// FramesSent and BytesSent are as in PathState. Resends counts the frames and
	// chunks that the rail may have lost, and that were to be sent again on any rail.
	// All three include peers that have gone.
	FramesSent, BytesSent, Resends uint64
}

// String describes the rail in one line.
func (t Traffic) String() string {
	var roles []string
	for i, n := range [...]int{t.Active, t.Standby, t.Down} {
		if n > 0 {
			roles = append(roles, fmt.Sprintf("%d %v", n, [...]Role{Active, Standby, Down}[i]))
		}
	}
	state := "no path in use"
	if roles != nil {
		state = "paths " + strings.Join(roles, ", ")
	}
	if t.Reason != nil {
		state += fmt.Sprintf(" (%v)", t.Reason)
	}
	return fmt.Sprintf("%s: %s; sent %d frames, %d bytes; %d resends", t.Rail, state, t.FramesSent, t.BytesSent, t.Resends)
}

// Traffic describes each rail. It takes time in proportion to the peers in use, not to
// the size of the job.
func (m *Manager) Traffic() []Traffic {
	all := make([]Traffic, len(m.rails))
	for i, r := range m.rails {
		t := Traffic{Rail: r.name, Reason: r.failed, FramesSent: r.removed.frames, BytesSent: r.removed.bytes, Resends: r.retransmits}
		for _, route := range m.used {
			if p := r.paths[route.rank]; p != nil {
				p.addTo(&t)
			}
		}
		all[i] = t
	}
	return all
}

func (p *Path) addTo(t *Traffic) {
	t.FramesSent += p.frames
	t.BytesSent += p.bytes
	switch p.role() {
	case Active:
		t.Active++
	case Down:
		t.Down++
		if t.Reason == nil {
			t.Reason = fmt.Errorf("to rank %d: %w", p.rank, p.down)
		}
	default:
		t.Standby++
	}
}

// CountRetransmit counts a frame or a chunk that the path accepted and may have lost. It
// only adds to [Traffic.Resends].
func (p *Path) CountRetransmit() { p.rail.retransmits++ }
