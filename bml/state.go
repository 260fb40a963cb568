package bml

import (
	"fmt"
	"slices"

	"github.com/railyard-mpi/railyard/btl"
)

// A TransportState says whether a transport works here.
type TransportState struct {
	Name, Summary string
	// Err is why it does not, in which case it has no rails.
	Err   error
	Rails []RailState
}

// A RailState describes one module.
type RailState struct {
	// Name is the transport's name and then the rail's, as in "tcp eth0".
	Name string
	// Info is the module's own, with its default thresholds filled in.
	Info btl.Info
	// Failed is why the rail has been taken out of use.
	Failed error
	// Refused counts the strangers that it has turned away: those that could not prove that
	// they belong to the job.
	Refused uint64
}

// A PathState describes one rail's way to one peer.
type PathState struct {
	Rail string
	Role Role
	// Reason is why the path is Down or Unreachable.
	Reason error
	// FramesSent and BytesSent count what the rail has accepted for the peer.
	// Headers and remote memory are not among the bytes.
	FramesSent, BytesSent uint64
}

// A Role is what a rail does for a peer.
type Role uint8

// The roles.
const (
	Unreachable Role = iota // it never reached the peer, or the peer has been removed
	Active                  // it carries the traffic
	Standby                 // it will if the active rails fail
	MemoryOnly              // it offers remote memory and no frames
	Down                    // it has failed, and is probed until it heals
)

// String returns the role's name.
func (r Role) String() string {
	if names := [...]string{"unreachable", "active", "standby", "memory only", "down"}; int(r) < len(names) {
		return names[r]
	}
	return fmt.Sprintf("Role(%d)", uint8(r))
}

// Transports describes the transports, in the order of the configuration.
func (m *Manager) Transports() []TransportState {
	states := make([]TransportState, len(m.transports))
	for i, t := range m.transports {
		states[i] = TransportState{Name: t.name, Summary: t.summary, Err: t.err}
		for _, r := range t.rails {
			states[i].Rails = append(states[i].Rails, r.state())
		}
	}
	return states
}

// Rails describes the rails of all transports, in the same order. A rail's index never
// changes, and is also its place in PathStates, Traffic and the reachability bitmaps.
func (m *Manager) Rails() []RailState {
	states := make([]RailState, len(m.rails))
	for i, r := range m.rails {
		states[i] = r.state()
	}
	return states
}

func (r *rail) state() RailState {
	info := r.info
	info.Notes = slices.Clone(info.Notes)
	return RailState{Name: r.name, Info: info, Failed: r.failed, Refused: r.refused.Load()}
}

// Dump returns the lines of each module's Dump, after the name of its rail.
func (m *Manager) Dump() (lines []string) {
	for _, r := range m.rails {
		for _, line := range r.module.Dump() {
			lines = append(lines, r.name+": "+line)
		}
	}
	return lines
}

// PathStates describes what each rail does for a rank. It opens nothing. For a rank outside the job it returns nil.
func (m *Manager) PathStates(rank int) []PathState {
	if !m.inJob(rank) {
		return nil
	}
	route := m.routes[rank]
	if route == nil {
		route = m.plan(rank)
	}
	all := slices.Concat(route.paths, route.memory)
	var states []PathState
	for _, r := range m.rails {
		i := slices.IndexFunc(all, func(p *Path) bool { return p.rail == r })
		if i < 0 {
			states = append(states, PathState{Rail: r.name, Reason: m.whyNotReached(r, rank)})
			continue
		}
		p := all[i]
		states = append(states, PathState{Rail: r.name, Role: p.role(), Reason: p.down, FramesSent: p.frames, BytesSent: p.bytes})
	}
	return states
}

func (p *Path) role() Role {
	switch {
	case p.down != nil:
		return Down
	case !p.carriesFrames():
		return MemoryOnly
	case slices.Contains(p.route.active, p):
		return Active
	}
	return Standby
}
