package rma

import (
	"math"

	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// This file is an access to scattered blocks of a region. An origin that has mapped the region goes
// through them by itself. Any other sends as many in each request as a frame holds, which for short
// blocks is much faster than a call of remote memory for each.

// A Block is Len bytes at Offset.
type Block struct{ Offset, Len int }

// fitsBlocks reports whether a request's blocks are sound.
func (w *Window) fitsBlocks(r *Request) bool {
	element, left := w.elementOf(r.Operator), len(r.Buf)
	for _, b := range r.Blocks {
		if b.Len <= 0 || b.Len > left || b.Offset < 0 || b.Offset > math.MaxInt-r.Offset-b.Len {
			return false
		}
		if r.Action > Put && (!w.element.divides(b.Offset) || !element.divides(b.Len)) {
			return false
		}
		left -= b.Len
	}
	return left == 0 && r.Action != CompareAndSwap
}

// span returns how far past its offset an access reaches. A long access asks after each pause, so the
// list is read only once.
func (a *Access) span() int {
	if a.Blocks == nil {
		return a.size()
	}
	if a.blocksEnd == 0 {
		for _, b := range a.Blocks {
			a.blocksEnd = max(a.blocksEnd, b.Offset+b.Len)
		}
	}
	return a.blocksEnd
}

// A cursor is a place in a list of blocks: past so many, and so many bytes into the next.
type cursor struct{ block, within int }

// rest returns what is left of the block at the cursor.
func (c cursor) rest(blocks []Block) Block {
	return Block{blocks[c.block].Offset + c.within, blocks[c.block].Len - c.within}
}

// pass moves the cursor over no more than the rest of its block.
func (c *cursor) pass(blocks []Block, size int) {
	c.within += size
	if c.within == blocks[c.block].Len {
		*c = cursor{block: c.block + 1}
	}
}

// nextRun returns the next bytes of an unfinished access that lie together in the region.
func (a *Access) nextRun() (offset, size int) {
	if a.Blocks == nil {
		return a.Offset + a.asked, a.size() - a.asked
	}
	b := a.cursor.rest(a.Blocks)
	return a.Offset + b.Offset, b.Len
}

// passMapped records that some of the next run has taken effect through the mapping.
func (a *Access) passMapped(size int) {
	a.asked += size
	a.filled = min(a.asked, len(a.Result()))
	a.committed = true
	if a.Blocks != nil {
		a.cursor.pass(a.Blocks, size)
	}
}

// copyBlocksTo reports whether a get or a put has taken effect as far as end, through the mapping.
func (a *Access) copyBlocksTo(end int) bool {
	l := a.lease
	if !l.mapping.Begin() {
		return false
	}
	for a.asked < end {
		offset, size := a.nextRun()
		size = min(size, end-a.asked)
		if a.Action == Get {
			copy(a.Buf[a.asked:][:size], l.memory[offset:])
		} else {
			copy(l.memory[offset:][:size], a.Buf[a.asked:])
		}
		a.passMapped(size)
	}
	l.mapping.End()
	return true
}

// A blocksPiece is a request that has been made ready. It is kept until there is room to send it.
type blocksPiece struct {
	payload []byte
	size    int
	end     cursor
}

// requestBlocks is requestPiece for an access with blocks.
func (a *Access) requestBlocks(m wire.Access) int {
	if a.unsent == nil || len(a.unsent.payload) > a.peer.piece() {
		a.unsent = a.nextPiece()
	}
	m.Verb, m.Offset = wire.VerbBlocks, 0
	size := a.request(m, a.unsent.payload, a.unsent.size)
	if size > 0 {
		a.cursor, a.unsent = a.unsent.end, nil
	}
	return size
}

// nextPiece takes blocks for as long as their list and their bytes together fit a frame.
func (a *Access) nextPiece() *blocksPiece {
	limit := a.peer.piece()
	needed := wire.BlocksHeaderSize + wire.BlockSize*(len(a.Blocks)-a.cursor.block) + len(a.operands(a.size()-a.asked))
	p := &blocksPiece{payload: wire.NewBlocks(a.verb(), min(needed, limit)), end: a.cursor}
	for p.end.block < len(a.Blocks) {
		b := p.end.rest(a.Blocks)
		if room := limit - len(p.payload) - p.size - wire.BlockSize; room < b.Len {
			b.Len = a.wholeElements(max(room, 0))
		}
		if b.Len == 0 {
			break
		}
		p.payload = wire.AppendBlock(p.payload, uint64(a.Offset+b.Offset), uint32(b.Len))
		p.size += b.Len
		p.end.pass(a.Blocks, b.Len)
	}
	p.payload = append(p.payload, a.operands(p.size)...)
	return p
}

// permitsBlocks reports whether a request of VerbBlocks is sound: each block must be, as a request
// by itself.
func (r *region) permitsBlocks(m wire.Access, payload []byte) bool {
	blocks, ok := wire.DecodeBlocks(payload)
	var operands uint64 // for each byte of a block
	switch blocks.Verb {
	case wire.VerbGet, wire.VerbLoad:
	case wire.VerbPut, wire.VerbUpdate, wire.VerbFetch:
		operands = 1
	default:
		return false
	}
	var total uint64
	for offset, size := range blocks.All() {
		ok = ok && r.permits(wire.Access{Verb: blocks.Verb, Operator: m.Operator, Offset: offset, Size: size}, int(size*operands))
		total += size
	}
	return ok && total > 0 && total == m.Size && total <= maxPiece && uint64(len(blocks.Data)) == total*operands
}

// blocksArrived carries out a request that is sound.
func (p *Peer) blocksArrived(r *region, m wire.Access, payload []byte) {
	blocks, _ := wire.DecodeBlocks(payload)
	switch blocks.Verb {
	case wire.VerbGet:
		staged := p.reserve(int(m.Size))[:0]
		for offset, size := range blocks.All() {
			staged = append(staged, r.buf[offset:][:size]...)
		}
		p.reply(m.Name, staged)
	case wire.VerbPut:
		data := blocks.Data
		for offset, size := range blocks.All() {
			data = data[copy(r.buf[offset:][:size], data):]
		}
		p.reply(m.Name, nil)
	default:
		p.atomicArrived(r, m, payload)
	}
}

// serveAtomicBlocks is serveAtomic for blocks. It takes the guard once for them all.
func (p *Peer) serveAtomicBlocks(r *region, m wire.Access, payload []byte, spins int) bool {
	e := p.endpoint
	if e.guard != nil {
		if !e.guard.lock.TryExclusive(spins) {
			return false
		}
		defer e.guard.lock.LeaveExclusive()
	}
	blocks, _ := wire.DecodeBlocks(payload)
	in, old := e.aligned(blocks.Data), []byte(nil)
	if blocks.Verb != wire.VerbUpdate {
		old = p.reserve(int(m.Size))[:0]
	}
	for offset, size := range blocks.All() {
		memory := r.buf[offset:][:size]
		if blocks.Verb != wire.VerbUpdate {
			old = append(old, memory...)
		}
		if blocks.Verb != wire.VerbLoad {
			r.window.operators[m.Operator](memory, in[:size])
			in = in[size:]
		}
	}
	p.reply(m.Name, old)
	return true
}
