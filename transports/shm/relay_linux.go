package shm

import (
	"encoding/binary"
	"slices"
	"time"
)

// One copy by the kernel out of another core's cache is slower than two that overlap, and takes the
// buffer away from the program that will use it next. So the owner of a region relays a Get: it
// copies the bytes into its pool, piece after piece, and the rank that wants them copies each out.
//
// The owner never touches the other's buffer, and promises nothing. If it falls silent, the rank
// gets the rest as it would any Get, and drops the pieces that come late.

const (
	// A Get that is shorter than minRelay would spend too much of its time on asking, and the
	// buffer of one that is longer than maxRelay is mostly in no cache.
	minRelay, maxRelay = 128 << 10, 2 << 20
	// A rank waits for a piece for relayPatience, and for each byte of the Get that is left a
	// small part of what it would take to copy.
	relayPatience, bytesPerNanosecond = 20 * time.Microsecond, 32

	roundSize = 4 // the header of a relayed piece
)

// A relay is a Get whose pieces this rank waits for. The zero relay is none.
type relay struct {
	round   uint32
	rest    []byte // of the buffer
	heardAt time.Time
}

func (r *relay) active() bool { return !r.heardAt.IsZero() }

// overdue reports whether the owner has kept this rank waiting for too long.
func (r *relay) overdue() bool {
	return time.Since(r.heardAt) > relayPatience+time.Duration(len(r.rest)/bytesPerNanosecond)
}

// wantsRelay reports whether a Get that is about to begin is better relayed.
func (l *link) wantsRelay(size int, from location) bool {
	return minRelay <= size && size <= maxRelay && !from.inHeap() && l.owner.Nap.Load() == 0
}

// askForRelay asks the peer to relay a Get, and returns no relay if there is no room to.
func (l *link) askForRelay(get *transfer) relay {
	if !l.out.Fits(invitationSize, 0) {
		return relay{}
	}
	l.round++
	l.sendInvitation(invitation{key: get.key, offset: uint64(get.offset), size: uint64(len(get.buf)), round: l.round, relay: true})
	return relay{round: l.round, rest: get.buf, heardAt: time.Now()}
}

// pieceArrived takes a relayed piece, and reports false if the peer has broken the rules.
func (l *link) pieceArrived(header, piece []byte) bool {
	t := &l.contact.peer.transfers
	switch r := &t.relay; {
	case len(header) != roundSize:
		return false
	case !r.active() || r.round != binary.NativeEndian.Uint32(header) || t.err != nil:
	case len(piece) > len(r.rest):
		return false
	default:
		r.rest, r.heardAt = r.rest[copy(r.rest, piece):], time.Now()
	}
	return true
}

// relayPieces sends the next piece of each Get that this rank is relaying.
func (m *module) relayPieces() (worked bool) {
	m.relaying = slices.DeleteFunc(m.relaying, func(l *link) bool {
		v := &l.sharedCopy.invitation
		own := m.regions.find(v.key)
		if own == nil || v.size == 0 {
			return true
		}
		var header [roundSize]byte
		binary.NativeEndian.PutUint32(header[:], v.round)
		// The odd piece goes first, which lets the peer begin sooner.
		size := (v.size-1)%maxPayload + 1
		if m.outbox.writePooled(l, relayedRecord, header[:], own.buf[v.offset:][:size]) {
			worked = true
			v.offset, v.size = v.offset+size, v.size-size
			l.announce()
		}
		return v.size == 0
	})
	return worked
}
