package shm

import (
	"errors"
	"fmt"
	"net"

	"go.uber.org/atomic"
	"golang.org/x/sys/unix"

	"github.com/railyard-mpi/railyard/transports/shm/internal/memfd"
	"github.com/railyard-mpi/railyard/transports/shm/internal/pool"
	"github.com/railyard-mpi/railyard/transports/shm/internal/ring"
	"github.com/railyard-mpi/railyard/transports/shm/internal/segment"
)

// The kinds of record in a ring.
const (
	inlineRecord  ring.Kind = 1 + iota // a frame
	pooledRecord                       // a frame's header, and where in the pool its payload is
	helpRecord                         // an invitation to share a copy
	relayedRecord                      // the round of an invitation, and where in the pool the next piece is
)

// A link is a ring in each direction and the socket beside them. The
// switchboard makes it, and then it belongs to the module's own calls.
//
// An end that hangs up will never again touch the other's memory. So only when
// the peer has hung up are the link's slot and pool blocks used again.
type link struct {
	in     ring.Reader
	rank   int
	hot    bool // in the inbox's list of watched rings
	recent bool // has brought a frame since the inbox last looked for a ring to drop
	spoke  bool // a frame has been sent since one last arrived

	out     ring.Writer
	inline  int             // the longest payload that goes in the ring itself
	there   *segment.Flags  // in the peer's segment, beside out
	owner   *segment.Header // the peer's
	bit     uint64          // out's bit in owner.Ready
	held    bool            // out has records that have not been announced
	blocked int             // the payload for which Send last answered Full
	account pool.Account

	here       *segment.Flags // in this rank's segment, beside in
	slot       int            // where here is, or -1
	segment    segment.Segment
	remote     remote
	round      uint32     // of the last invitation sent
	sharedCopy sharedCopy // the last invitation received

	contact *contact
	conn    *net.UnixConn
	fd      int         // of conn, which only close and the switchboard's close end
	left    bool        // this end has hung up
	gone    atomic.Bool // the peer has hung up
}

func newLink(conn net.Conn, c *contact) (*link, error) {
	l := &link{contact: c, conn: conn.(*net.UnixConn), slot: -1}
	var err error
	l.fd, l.remote.pid, err = identify(l.conn)
	return l, err
}

// attach maps the peer's memory, and takes over its files.
func (l *link) attach(own *home, h hello, file, heap *memfd.File) (err error) {
	defer file.Close()
	l.remote.open(heap, h.Cookie, own.noCMA)
	if file.Size() != int64(len(own.segment)) || h.Slot >= uint32(own.slots) {
		return fmt.Errorf("it offers slot %d of a segment of %d bytes, where ours has %d slots in %d bytes: do both have the same job size?",
			h.Slot, file.Size(), own.slots, len(own.segment))
	}
	if l.segment, err = file.Map(0, file.Size()); err != nil {
		return err
	}
	slot := int(h.Slot)
	l.rank = l.contact.id.Rank
	l.in, l.here = ring.NewReader(own.segment.Ring(l.slot)), own.segment.Flags(l.slot)
	l.out, l.there = ring.NewWriter(l.segment.Ring(slot)), l.segment.Flags(slot)
	l.inline = l.out.MaxPayload()
	l.owner, l.bit = l.segment.Header(), segment.ReadyBit(slot)
	return nil
}

// announce makes sure that the peer notices the records written so far. It
// stores, fences and then loads the peer's flags, where the peer stores a flag
// and then looks at the ring, so at least one of the two sees the other.
func (l *link) announce() {
	l.out.Fence()
	if l.there.Watched.Load() == 0 || l.owner.Nap.Load() != 0 {
		l.mark()
		l.wake()
	}
}

// mark sets this ring's bit in the peer's Ready word, unless the peer polls the ring
// itself.
func (l *link) mark() {
	if l.there.Watched.Load() == 0 && l.owner.Ready.Load()&l.bit == 0 {
		l.owner.Ready.Or(l.bit)
	}
}

// release gives the peer back the cells that have been read.
func (l *link) release() {
	if l.in.Release() {
		l.wake()
	}
}

// wake wakes the peer if it sleeps, by one byte on the socket. It clears the peer's Nap
// only afterwards. So if this rank is stopped in between, other ranks still see that the
// peer needs waking.
func (l *link) wake() {
	nap := l.owner.Nap.Load()
	if nap == 0 {
		return
	}
	var bell [1]byte
	for {
		// If the socket is full, a byte is waiting already. If it is broken, the
		// switchboard will report that.
		err := unix.Send(l.fd, bell[:], unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL)
		if err == nil {
			l.owner.Nap.CompareAndSwap(nap, 0)
		}
		if !errors.Is(err, unix.EINTR) {
			return
		}
	}
}

// peerLeft reports whether the peer has said that it is hanging up on purpose.
func (l *link) peerLeft() bool { return l.here.Left.Load() != 0 || l.owner.Closed.Load() != 0 }

// leave hangs up on purpose, and goes on listening for the peer to do the same.
func (l *link) leave() {
	if !l.left {
		l.left = true
		l.there.Left.Store(1)
		_ = l.conn.CloseWrite() // It fails only if the peer has hung up first.
	}
}

func (l *link) close() error {
	l.conn.Close() // The switchboard may have already.
	return errors.Join(memfd.Unmap(l.segment), l.remote.close())
}
