package credit

import "github.com/railyard-mpi/railyard/pml/internal/wire"

const (
	// MaxAnnounced is the most sends that ever wait for one peer's answer.
	MaxAnnounced = 1 << 24
	// NeededRoom is the room that a sender is given beyond the pool's limit, when the
	// receiver's program waits for a message which may be among those held back. To
	// refuse then could deadlock a valid program.
	NeededRoom = 256

	// FreeAnnouncements is how many a sender may have outstanding without asking.
	FreeAnnouncements = 64
	// maxRoom is the most that it is given at once.
	maxRoom = 4096
)

// Room is the sender's count of the announcements that it may make to one peer. It may
// have a few outstanding, and asks for room for more.
type Room struct {
	spare int // beyond the free ones
	asked bool
}

// Ask reports whether a sender that has so many outstanding is to ask for more room now.
// It asks once for each Grant.
func (r *Room) Ask(outstanding int) bool {
	if r.asked || outstanding < FreeAnnouncements || r.spare >= NeededRoom/2 {
		return false
	}
	r.asked = true
	return true
}

// Asked reports whether an answer is due.
func (r *Room) Asked() bool { return r.asked }

// Grant takes the receiver's answer.
func (r *Room) Grant(count uint32) {
	r.spare += int(min(count, maxRoom))
	r.asked = false
}

// Allows reports whether a sender that has so many outstanding may make another.
func (r *Room) Allows(outstanding int) bool { return outstanding < FreeAnnouncements || r.spare > 0 }

// Spend notes an announcement by a sender that had so many outstanding before it.
func (r *Room) Spend(outstanding int) {
	if outstanding >= FreeAnnouncements && r.spare > 0 {
		r.spare--
	}
}

// SpareRoom returns the room to give a peer that has asked, or 0 if the pool is at its limit.
func (p *Pool) SpareRoom() uint32 {
	count := min(share(p.free)/Cost(wire.KeysSize(1)), maxRoom)
	if count < FreeAnnouncements {
		return 0
	}
	return uint32(count)
}
