package shm

import (
	"encoding/binary"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/transports/shm/internal/cma"
	"github.com/railyard-mpi/railyard/transports/shm/internal/share"
)

// An invitation asks the owner of a region to copy pieces of a Get from it.
type invitation struct {
	key          regionKey
	offset, size uint64
	to           location
	round        uint32
	// relay asks for the bytes by way of the pool, and leaves to unused.
	relay bool
}

// invitationSize is seven words, which is one cell of a ring.
const invitationSize = 56

// relayBit is in the word of the round.
const relayBit = 1 << 32

func (v *invitation) encode() (b [invitationSize]byte) {
	words := [...]uint64{v.key.index, v.key.id, v.offset, v.size, v.to.address, uint64(v.to.heapOffset), uint64(v.round)}
	if v.relay {
		words[6] |= relayBit
	}
	for i, word := range words {
		binary.NativeEndian.PutUint64(b[8*i:], word)
	}
	return b
}

func parseInvitation(b []byte) invitation {
	word := func(i int) uint64 { return binary.NativeEndian.Uint64(b[8*i:]) }
	return invitation{regionKey{word(0), word(1)}, word(2), word(3), location{word(4), int64(word(5))}, uint32(word(6)), word(6)&relayBit != 0}
}

// A sharedCopy is a peer's Get that this rank has agreed to help with.
type sharedCopy struct {
	invitation
	helper share.Helper
}

// invite asks the peer to share a Get that is about to begin, if that would be
// faster. It rings no doorbell: a peer that sleeps would come too late.
func (m *module) invite(l *link, t *transfers, get *transfer) {
	if len(get.buf) < share.MinSize {
		return
	}
	to := location{cma.Address(get.buf), m.home.heap.Offset(get.buf)}
	if t.at.inHeap() && !to.inHeap() { // One rank that copies by mapping is faster than two of which one needs CMA.
		return
	}
	if !t.at.inHeap() && l.remote.noRead != nil || !l.out.Fits(invitationSize, 0) {
		return
	}
	t.pins.Pin(&get.buf[0])
	l.round++
	t.leader.Invite(&l.here.Claims, l.round)
	l.sendInvitation(invitation{key: get.key, offset: uint64(get.offset), size: uint64(len(get.buf)), to: to, round: l.round})
}

func (l *link) sendInvitation(v invitation) {
	record := v.encode()
	l.out.Write(helpRecord, record[:], nil)
	l.out.Fence()
	l.mark()
}

// invited accepts an invitation to copy from a region that the peer may read.
// It replaces any earlier one, whose Get is over.
func (m *module) invited(l *link, v invitation) {
	own := m.regions.find(v.key)
	if own == nil || own.access&btl.Readable == 0 || v.offset > uint64(len(own.buf)) || v.size > uint64(len(own.buf))-v.offset {
		return
	}
	l.sharedCopy = sharedCopy{v, share.Help(&l.there.Claims, v.round, int(v.size))}
	m.helping, m.relaying = without(m.helping, l), without(m.relaying, l)
	if v.relay {
		m.relaying = append(m.relaying, l)
	} else {
		m.helping = append(m.helping, l)
	}
}

// helpCopy copies one piece of a peer's Get, if any is left.
func (m *module) helpCopy() (worked bool) {
	for len(m.helping) > 0 {
		l := m.helping[0]
		shared := &l.sharedCopy
		// The region may have gone since the last piece, and the pid with its process.
		if own := m.regions.find(shared.key); own != nil && !l.gone.Load() {
			if from, to, ok := shared.helper.Claim(); ok {
				err := l.remote.write(own.buf[shared.offset:][from:to], shared.to.plus(int64(from)))
				shared.helper.Settle(err == nil)
				l.wake()
				return true
			}
		}
		m.helping = without(m.helping, l)
	}
	return false
}
