package pml

import (
	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/btl"
)

// Unless the sender asks sooner, chunks are acknowledged after this many, or
// this many bytes. It is the most that a failed path has sent again in vain.
const ackChunks, ackBytes = windowChunks / 4, 1 << 20

// A pull is the receiver's side of a transfer: a get by remote memory, or else
// chunks that go straight into the program's buffer.
type pull struct {
	op      *op
	getting *bml.Path
	// The first chunk to arrive says how long they are, until the sender recuts.
	chunking
	verified chunkWindow
	partial  partialSum
	unacked  int // chunks
	ackDue   bool
	placing  bool // part of a chunk has arrived since the last acknowledgement
}

func (t *pull) reset(o *op) {
	*t = pull{op: o, chunking: chunking{size: len(o.buf)}}
	t.verified.reset(0, [2]uint64{})
}

// chunkTarget returns where a chunk goes, or a nil dst if it is not wanted.
func (e *Engine) chunkTarget(p *peer, h header, size int) (t *pull, index uint64, dst []byte) {
	o := e.ops.byToken(btl.Token(h.u64(atHandle)))
	if o == nil || o.peer != p || o.pull == nil || o.pull.getting != nil {
		return nil, 0, nil // a late copy
	}
	t, index = o.pull, h.u64(atIndex)
	chunk := int(h.u32(atChunkSize))
	switch {
	case t.chunk == 0:
		t.chunk = chunk
	case chunk > t.chunk && chunk%t.chunk == 0:
		return nil, 0, nil // from before the transfer was recut
	case chunk > 0 && chunk < t.chunk && t.chunk%chunk == 0:
		t.verified.reset(t.verified.base*uint64(t.chunk/chunk), [2]uint64{})
		t.chunk = chunk
		t.partial = partialSum{}
	}
	if chunk == 0 || chunk != t.chunk || index >= t.count() || !t.verified.spans(index) || size != t.length(index) {
		e.fault(p, "it sent a chunk that is no part of its message")
		return nil, 0, nil
	}
	if t.verified.has(index) {
		t.ackDue = true // the first ack may have been lost
		e.schedule(p)
		return nil, 0, nil
	}
	return t, index, o.buf[t.offset(index):][:size:size]
}

// chunkArrived records a chunk that is in place and verified.
func (e *Engine) chunkArrived(p *peer, t *pull, index uint64, h header) {
	t.verified.add(index)
	e.waiters.bulk++
	if t.verified.base == t.count() {
		e.received(p, t.op)
		return
	}
	t.unacked++
	if t.unacked >= ackChunks || t.unacked*t.chunk >= ackBytes || h.flags()&flagAckNow != 0 {
		t.ackDue = true
		e.schedule(p)
	}
}

func (e *Engine) sendChunkAcks(p *peer) {
	for _, t := range p.pulls {
		if !t.ackDue {
			continue
		}
		b := e.out.body()
		b.putU64(atHandle, uint64(t.op.token()))
		b.putU64(atChunkSize, uint64(t.chunk)|uint64(t.op.remote)<<32)
		b.putU64(atIndex, t.verified.base)
		b.putU64(atChunkMask, t.verified.words[0])
		b.putU64(atChunkMask+8, t.verified.words[1])
		path := p.lastPath
		if path.Full() || path.Down() {
			path = p.route.Best()
		}
		d := departure{kind: kindChunkAck, flags: flags(bit(t.placing)) * flagPlacing, more: true}
		if path == nil || path.Full() || !e.emit(p, path, d, 0, nil, nil) {
			return
		}
		t.ackDue = false
		t.unacked = 0
		t.placing = false
	}
}
