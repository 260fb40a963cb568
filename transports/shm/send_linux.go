package shm

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/transports/shm/internal/pool"
	"github.com/railyard-mpi/railyard/transports/shm/internal/ring"
	"github.com/railyard-mpi/railyard/transports/shm/internal/segment"
)

// placeSize is the payload of a pooled record: an offset and a length, u32 each.
const placeSize = 8

// longBurst is where a burst starts to be gathered. A halo exchange stays below
// it, so its messages leave while the program computes.
const longBurst = 4

// An outbox holds the sending side of a module's links, and the pool that they
// share. A link is in each list at most once.
type outbox struct {
	byRank    []*link // nil where there is no open link
	held      []*link // those that may have records to announce
	blocked   []*link // those that owe the stack a call of Room
	borrowers []*link // those that hold blocks
	// burst counts the frames sent in a row to the rank last, with no frame to another
	// rank and no Poll in between.
	burst, last int
	pool        pool.Pool
	blocks      []byte
}

func (o *outbox) add(l *link) { o.byRank[l.rank] = l }

// remove forgets a link, but not the blocks that its peer may still be reading.
func (o *outbox) remove(l *link) {
	if o.byRank[l.rank] == l {
		o.byRank[l.rank] = nil
	}
	o.held, o.borrowers = without(o.held, l), without(o.borrowers, l)
	o.unblock(l)
}

func (o *outbox) unblock(l *link) { o.blocked = without(o.blocked, l) }

func (m *module) Send(rank int, f *btl.Frame) (btl.Result, error) {
	var l *link
	if uint(rank) < uint(len(m.outbox.byRank)) {
		l = m.outbox.byRank[rank]
	}
	if l == nil || uint(len(f.Header)-1) >= btl.MaxHeader || len(f.Payload) > maxPayload {
		return m.sendUnlinked(rank, f)
	}
	var written bool
	switch {
	case len(f.Payload) > l.inline:
		written = m.outbox.writePooled(l, pooledRecord, f.Header, f.Payload)
	case f.More && m.outbox.burst >= longBurst:
		written = l.out.Hold(inlineRecord, f.Header, f.Payload)
	default:
		written = l.out.Write(inlineRecord, f.Header, f.Payload)
	}
	if !written {
		return m.full(l, len(f.Payload))
	}

	l.spoke = true
	if o := &m.outbox; o.burst > 0 && o.last == rank {
		o.burst++
	} else {
		o.burst, o.last = 1, rank
	}
	switch {
	case !f.More:
		l.announce()
	case !l.held:
		l.held = true
		m.outbox.held = append(m.outbox.held, l)
	}
	return btl.Copied, nil
}

// sendUnlinked is the part of Send for a peer that has no link yet, and for a frame that
// is too long.
func (m *module) sendUnlinked(rank int, f *btl.Frame) (btl.Result, error) {
	if len(f.Header) == 0 || len(f.Header) > btl.MaxHeader || len(f.Payload) > maxPayload {
		return btl.Full, operationError(fmt.Errorf("a frame has %d bytes of header and %d of payload, but the limits are 1 to %d and %d",
			len(f.Header), len(f.Payload), btl.MaxHeader, maxPayload))
	}
	p, err := m.reachable(rank)
	if err == nil {
		p.waiting = true
	}
	return btl.Full, err
}

// full is Send for a link that has no room for a payload of size bytes.
func (m *module) full(l *link, size int) (btl.Result, error) {
	if l.out.Corrupt() {
		m.bar(l.contact.peer, errCorrupt)
		return btl.Full, errCorrupt
	}
	m.Flush() // Room comes only from readers that know of what they have been sent.
	l.blocked = size
	if !slices.Contains(m.outbox.blocked, l) {
		m.outbox.blocked = append(m.outbox.blocked, l)
	}
	return btl.Full, nil
}

func (m *module) Flush() {
	if len(m.outbox.held) != 0 {
		m.outbox.announce()
	}
}

func (o *outbox) announce() {
	for _, l := range o.held {
		l.held = false
		l.announce()
	}
	o.held = o.held[:0]
}

// writePooled writes a record whose payload is too long for the ring.
func (o *outbox) writePooled(l *link, kind ring.Kind, header, payload []byte) bool {
	if !l.out.Fits(len(header), placeSize) {
		return false
	}
	n := blocksFor(len(payload))
	first, ok := o.findBlocks(l, n)
	if !ok {
		return false
	}
	offset := first * segment.BlockSize
	l.out.Copier.Copy(o.blocks[offset:], payload)
	var place [placeSize]byte
	binary.NativeEndian.PutUint64(place[:], uint64(offset)<<32|uint64(len(payload)))
	l.out.Write(kind, header, place[:])
	if l.account.Empty() {
		o.borrowers = append(o.borrowers, l)
	}
	o.pool.Lend(&l.account, first, n, l.out.Position())
	return true
}

func blocksFor(size int) int { return (size + segment.BlockSize - 1) / segment.BlockSize }

// findBlocks asks how far the readers have come only when it must, since each
// answer is a line from another processor's cache.
func (o *outbox) findBlocks(l *link, n int) (first int, ok bool) {
	first, ok = o.pool.Find(&l.account, n)
	if ok {
		return first, true
	}
	o.borrowers = slices.DeleteFunc(o.borrowers, func(borrower *link) bool {
		o.pool.Reclaim(&borrower.account, borrower.out.Consumed())
		return borrower.account.Empty()
	})
	return o.pool.Find(&l.account, n)
}

// canRetry reports whether a blocked link should be sent to again: it now has room for the
// refused payload with any header, or it never will have.
func (o *outbox) canRetry(l *link) bool {
	var fits bool
	if l.blocked <= l.inline {
		fits = l.out.Fits(btl.MaxHeader, l.blocked)
	} else if l.out.Fits(btl.MaxHeader, placeSize) {
		_, fits = o.findBlocks(l, blocksFor(l.blocked))
	}
	return fits || l.out.Corrupt()
}

// offerRoom tells the stack of the blocked links that have room again.
func (m *module) offerRoom() (worked bool) {
	o := &m.outbox
	for i := 0; i < len(o.blocked); {
		l := o.blocked[i]
		if !o.canRetry(l) {
			i++
			continue
		}
		worked = true
		o.unblock(l)
		if l.out.Corrupt() {
			m.distrust(l)
		} else {
			m.sink.Room(l.rank)
		}
	}
	return worked
}

// arm asks to be woken by every reader that stands in a blocked link's way, and
// reports whether one has room already.
func (o *outbox) arm() (busy bool) {
	if len(o.blocked) == 0 {
		return false
	}
	for _, l := range o.blocked {
		l.out.WantRoom()
	}
	for _, l := range o.borrowers {
		l.out.WantRoom()
	}
	return slices.ContainsFunc(o.blocked, o.canRetry)
}
