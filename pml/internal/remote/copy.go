package remote

import (
	"errors"
	"slices"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/pml/internal/reliable"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

const (
	// A buffer is cut into about piecesPerPath pieces for each path, so that the paths end at
	// nearly the same time, but within these bounds.
	piecesPerPath      = 8
	minPiece, maxPiece = 128 << 10, 1 << 20
	// minDealt is the least that is worth giving to any path but the one with the least latency.
	minDealt = 32 << 10
	// maxFailures lets every path try every key.
	maxFailures = btl.MaxRails * btl.MaxRails
)

var errNoPath = errors.New("no path is left that has a key to the region")

// A Request describes a copy.
type Request struct {
	// Offer is the peer's, and must not change while the copy lasts.
	Offer  wire.Keys
	Buf    []byte
	Offset int64 // in the peer's region
	Put    bool
	Loan   *reliable.Loan
}

// A Copy moves a buffer in pieces. A piece of a get that fails is tried on another path. The
// first piece of a put that fails is the end of it, since its bytes may yet land.
//
// Invariant: from Start it holds one count of its loan, which it gives up when no module has a
// piece and none is to follow. It is freed then.
type Copy struct {
	Request
	peer *Peer

	pieceSize int
	next      int    // the bytes that have been cut into pieces
	again     []span // pieces that have failed
	out       int    // pieces that modules have

	dropped  wire.Rails // this rank's rails that have failed it
	guessing wire.Rails // and those that are trying a key, with one piece
	failures int
	err      error // of the last piece that failed
	ending   bool  // no more pieces are to start

	dealing bool // so a piece may end inside the call that starts it
	waiting bool // it is in the peer's list of that name
	started bool // a module has taken a piece
}

type span struct{ start, size int }

type piece struct {
	span
	copy *Copy
	name uint32
	lane lane
	// timed says that it tells how fast its path is, which matters only if there is a choice.
	timed bool
}

// A lane is a path, with the rail of the peer's whose key it is given.
type lane struct {
	path *bml.Path
	rail int
	sure bool
}

// NewCopy returns a copy of a buffer that is not empty. Start must follow.
func (p *Peer) NewCopy(r Request) *Copy {
	c := p.endpoint.copies.Get()
	c.Request, c.peer = r, p
	return c
}

// Start reports whether a module has taken a piece. If so Endpoint.Done follows, perhaps before
// Start returns. If not, the copy has been freed.
func (c *Copy) Start() bool {
	c.Loan.Out++
	c.deal()
	if !c.started {
		c.Loan.Out--
		c.free()
		return false
	}
	c.review()
	return true
}

// Stop starts no more pieces, and the caller must forget the copy. If a module has a piece,
// Endpoint.Done follows.
func (c *Copy) Stop() {
	c.ending = true
	if c.out == 0 && !c.dealing {
		c.Loan.Out--
		c.free()
	}
}

// backlog returns how many bytes have yet to start.
func (c *Copy) backlog() int {
	n := len(c.Buf) - c.next
	for _, s := range c.again {
		n += s.size
	}
	return n
}

// deal starts as many pieces as the paths have room for, and one if none is out.
func (c *Copy) deal() {
	c.dealing = true
	for !c.ending && c.backlog() > 0 {
		var room [btl.MaxRails]lane
		lanes := c.lanes(room[:0], false)
		if len(lanes) == 0 && c.out == 0 {
			lanes = c.lanes(lanes, true)
		}
		if len(lanes) == 0 && c.out == 0 && c.peer.forgetRefusals() && c.failures == 0 {
			continue // they were those of earlier copies
		}
		if len(lanes) == 0 {
			c.ending = c.out == 0
			break
		}
		if c.pieceSize == 0 {
			c.pieceSize = pieceSize(len(c.Buf), len(lanes))
		}
		l, ok := c.choose(lanes)
		if !ok {
			break
		}
		c.startPiece(l)
	}
	c.dealing = false
}

// lanes appends those that may take a piece, the one with the least latency first.
func (c *Copy) lanes(lanes []lane, far bool) []lane {
	for path := range c.peer.conn.Route().MemoryPaths() {
		if !c.Offer.IsOf(path.Transport()) || (c.dropped | c.guessing).Has(path.RailIndex()) {
			continue
		}
		if rail, sure, ok := c.peer.pick(path, c.Offer.Rails(), far); ok {
			lanes = append(lanes, lane{path, rail, sure})
		}
	}
	return lanes
}

// pieceSize cuts a buffer so that every path can have the same share, in whole pages.
func pieceSize(size, paths int) int {
	if paths == 1 {
		return size
	}
	const page = 4096
	pieces := max(size/maxPiece, min(size/minPiece, piecesPerPath*paths), 1)
	if pieces > paths {
		pieces -= pieces % paths
	}
	return (size + pieces*page - 1) / (pieces * page) * page
}

// nextSpan returns the piece that is to start next.
func (c *Copy) nextSpan() span {
	if len(c.again) > 0 {
		return c.again[0]
	}
	return span{c.next, min(c.pieceSize, len(c.Buf)-c.next)}
}

// choose returns the lane for the next piece, or false if it is better to wait for one that is out.
func (c *Copy) choose(lanes []lane) (lane, bool) {
	size := c.nextSpan().size
	if len(c.Buf) < minDealt || len(lanes) == 1 && c.out == 0 {
		return lanes[0], true
	}
	var paths [btl.MaxRails]*bml.Path
	for i, l := range lanes {
		paths[i] = l.path
	}
	path := bml.CopyPath(paths[:len(lanes)], size, c.backlog(), c.out > 0, c.peer.conn.Now())
	if path == nil {
		return lane{}, false
	}
	return lanes[slices.Index(paths[:], path)], true
}

func (c *Copy) startPiece(l lane) {
	e := c.peer.endpoint
	x := e.pieces.Get()
	*x = piece{span: c.nextSpan(), copy: c, lane: l, timed: len(c.Buf) >= minDealt && l.path.HasSiblings()}
	x.name = e.out.Add(x)
	if len(c.again) > 0 {
		c.again = slices.Delete(c.again, 0, 1)
	} else {
		c.next += x.size
	}
	c.out++
	if !l.sure {
		c.guessing |= 1 << l.path.RailIndex()
	}

	var err error
	buf, key, offset, token := c.Buf[x.start:][:x.size], c.Offer.Key(l.rail), c.Offset+int64(x.start), pieceBit|btl.Token(x.name)
	l.path.CopyStarted(x.size, c.peer.conn.Now())
	if c.Put {
		err = l.path.Memory().Put(l.path.Rank(), buf, key, offset, token)
	} else {
		err = l.path.Memory().Get(l.path.Rank(), buf, key, offset, token)
	}
	if err == nil {
		c.started = true
		return
	}
	c.pieceEnded(x, err)
	if btl.ScopeOf(err) != btl.ScopeOperation {
		l.path.Reset(err)
	}
}

// pieceEnded takes the outcome of a piece, and frees it.
func (c *Copy) pieceEnded(x *piece, err error) {
	p, l, s := c.peer, x.lane, x.span
	if err == nil && x.timed {
		l.path.Copied(s.size, p.conn.Now())
	} else {
		l.path.CopyEnded(s.size)
	}
	p.endpoint.out.Remove(x.name)
	*x = piece{}
	p.endpoint.pieces.Put(x)
	c.out--
	if !l.sure {
		c.guessing &^= 1 << l.path.RailIndex()
	}

	switch {
	case err == nil:
		if !l.sure {
			p.partnerOf(l.path).rail = 1 << l.rail
		}
		return
	case !l.sure && btl.ScopeOf(err) == btl.ScopeOperation:
		p.refused(l.path, l.rail)
	default:
		c.dropped |= 1 << l.path.RailIndex()
	}
	c.again, c.err = append(c.again, s), err
	c.failures++
	c.ending = c.ending || c.Put || c.failures == maxFailures
}

// review ends a copy that is over, or has the rest of it started when the peer is next served.
func (c *Copy) review() {
	p, more := c.peer, !c.ending && c.backlog() > 0
	switch {
	case c.dealing:
		return
	case more && !c.waiting:
		c.waiting, p.waiting = true, append(p.waiting, c)
	case !more:
		c.unlist()
	}
	if more || c.out > 0 {
		return
	}
	token, err := c.Loan.Token, c.outcome()
	c.free()
	p.endpoint.Done(token, err)
}

func (c *Copy) outcome() error {
	switch {
	case c.backlog() == 0:
		return nil
	case c.err == nil:
		return errNoPath
	}
	return c.err
}

func (c *Copy) unlist() {
	if c.waiting {
		c.waiting = false
		c.peer.waiting = slices.DeleteFunc(c.peer.waiting, func(other *Copy) bool { return other == c })
	}
}

func (c *Copy) free() {
	p := c.peer
	c.unlist()
	*c = Copy{again: c.again[:0]}
	p.endpoint.copies.Put(c)
}
