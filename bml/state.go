package bml

import (
	"fmt"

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
	// Refused counts the strangers that it has turned away.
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
	Unreachable Role = iota // it never reached the peer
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
