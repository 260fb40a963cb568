package collective

import (
	"encoding/binary"
	"time"
)

const (
	watchdogTick = 500 * time.Millisecond

	// A notice is a record: the number, the header and the digest.
	noticeLength = 16
)

// A watchdog is ticked for as long as collectives keep coming.
//
// Ranks that disagree about a call can wait for each other with no message
// passing: two that each take the other for the root, say. So a rank that is
// stuck in one call sends a notice of it to the peer it waits for, which
// compares it with the call that it made under that number. Ranks that have
// made the same calls never wait in a circle, so any circle has a link at which
// this finds a difference. A peer that is merely late has no such call yet and
// drops the notice, which is repeated after twice the time.
type watchdog struct {
	watched  bool
	elapsed  time.Duration // since it last looked
	finished uint64        // counts the runs
	seen     uint64        // that count when it last looked
	stuck    int           // the looks for which it has not changed
	// mismatch is the disagreement for which it has revoked the communicator.
	mismatch error
}

// Tick is that of a [drive.Driver].
func (d *driver) Tick(step time.Duration) (again bool) {
	g := (*Group)(d)
	if g.removing && len(g.active) == 0 {
		g.removeComm()
	}
	g.elapsed += step
	if g.elapsed < watchdogTick {
		return true
	}
	g.elapsed = 0
	g.readNotices()
	switch {
	case g.finished != g.seen:
		g.seen, g.stuck = g.finished, 0
	case len(g.active) > 0:
		g.stuck++
		if g.stuck&(g.stuck-1) == 0 {
			g.sendNotice(g.active[0])
		}
	case !g.removing:
		g.watched = false // the collectives have stopped
		g.trim()
	}
	return g.watched
}

func (g *Group) sendNotice(r *run) {
	notice := binary.LittleEndian.AppendUint64(make([]byte, 0, noticeLength), r.record.number)
	notice = binary.LittleEndian.AppendUint32(notice, uint32(r.record.header))
	notice = binary.LittleEndian.AppendUint32(notice, r.record.digest)
	if _, peer := r.waitsFor(); peer >= 0 {
		g.port.Tell(peer, notice) // if it cannot be told, the collective fails for the same reason
	}
}

func (g *Group) readNotices() {
	notice := make([]byte, noticeLength)
	for {
		rank, ok := g.port.Hear(notice)
		if !ok {
			return
		}
		theirs := record{binary.LittleEndian.Uint64(notice), header(binary.LittleEndian.Uint32(notice[8:])), binary.LittleEndian.Uint32(notice[12:])}
		if ours, ok := g.history.recall(theirs.number); ok && ours != theirs {
			g.mismatch = ours.header.differ(rank, theirs.header)
			g.port.Revoke()
		}
	}
}
