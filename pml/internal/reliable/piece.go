package reliable

import (
	"github.com/bits-and-blooms/bitset"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// Frames are made for the paths that are active, so that a standby whose frames are short slows nothing.
// After a failover to it, a kept frame may be too long. It then goes in pieces, which have no
// numbers of their own: they are one flight, and are acknowledged and sent again as one. The
// receiver keeps the pieces that it has, so a rail that loses some of each flight still delivers.

// Refit must follow when a path has failed or healed. It fits the limits to the active paths.
func (c *Conn) Refit() {
	if c.route == nil || c.route.Best() == nil {
		return
	}
	l := &c.limits
	l.Payload = c.route.ActivePayload()
	l.Eager, l.Chunk = min(c.wanted.Eager, l.Payload), min(c.wanted.Chunk, l.Payload)
}

// A splitFrame is the kept frame of which some pieces have gone.
type splitFrame struct {
	path     *bml.Path // nil if there is none
	sequence uint32
	bytes    []byte // its header and its payload, which nobody changes
	sent     int    // pieces
}

// sendPieces goes on with a frame that is too long for a path, and reports how many pieces it has,
// if all have gone.
func (c *Conn) sendPieces(path *bml.Path, f *keptFrame, sequence uint32) (pieces int, all bool) {
	s := &c.out.split
	if s.path != path || s.sequence != sequence {
		var header wire.Buffer
		h := header.Build(wire.Lead(f.frame.Kind, 0, 0, sequence), 0, &f.frame)
		*s = splitFrame{path: path, sequence: sequence, bytes: make([]byte, len(h)+f.payload.Len)}
		c.endpoint.cfg.Cells.Read(f.payload.Head, s.bytes[copy(s.bytes, h):])
	}
	step := path.MaxPayload()
	for pieces = (len(s.bytes) + step - 1) / step; s.sent < pieces; s.sent++ {
		m := wire.Piece{Sequence: sequence, Size: uint32(len(s.bytes)), PieceSize: uint32(step), Index: uint32(s.sent)}
		rest := s.bytes[s.sent*step:]
		o := Outgoing{Frame: m.Encode(), Payload: rest[:min(step, len(rest))], More: true}
		if s.sent == pieces-1 {
			o.Flags = wire.FlagAckNow
		}
		if !c.SendOn(path, &o) {
			return 0, false
		}
	}
	*s = splitFrame{}
	return pieces, true
}

// A partFrame is a frame of which some pieces have come.
type partFrame struct {
	bytes     []byte
	pieceSize int
	missing   *bitset.BitSet
}

// pieceArrived holds the piece's frame, as one that is early, once it is whole.
func (c *Conn) pieceArrived(m wire.Piece, piece []byte) {
	in, size, step := &c.in, int(m.Size), int(m.PieceSize)
	at := int(m.Index) * step
	if size > btl.MaxHeader+btl.MaxPayloadLimit || step < btl.MinPayloadLimit || step > btl.MaxPayloadLimit || at >= size || len(piece) != min(step, size-at) {
		c.Fault("it sent a piece that is no part of its frame")
		return
	}
	if in.duplicate(m.Sequence) {
		c.endpoint.stats.Duplicate++
		return
	}
	f := in.parts[m.Sequence]
	if len(f.bytes) != size || f.pieceSize != step {
		in.dropPart(m.Sequence)
		if !in.hasRoom(m.Sequence, size) {
			c.Fault(tooFarAhead)
			return
		}
		f = in.addPart(m.Sequence, size, step)
	}
	copy(f.bytes[at:], piece)
	if f.missing.Clear(uint(m.Index)).Any() {
		return
	}
	in.dropPart(m.Sequence)
	switch k := wire.Kind(f.bytes[0]); {
	case !k.Sequenced() || k.Size() == 0 || k.Size() > size:
		c.Fault("it sent pieces that make no frame")
	case !in.hold(m.Sequence, k, f.bytes[:k.Size()], f.bytes[k.Size():]):
		c.Fault(tooFarAhead)
	}
}

func (in *inbox) addPart(sequence uint32, size, step int) partFrame {
	pieces := uint((size + step - 1) / step)
	f := partFrame{make([]byte, size), step, bitset.New(pieces).SetAll()}
	if in.parts == nil {
		in.parts = make(map[uint32]partFrame)
	}
	in.parts[sequence] = f
	in.bytes += size
	return f
}

func (in *inbox) dropPart(sequence uint32) {
	in.bytes -= len(in.parts[sequence].bytes)
	delete(in.parts, sequence)
}

// dropLateParts drops the pieces of frames that have come whole meanwhile.
func (in *inbox) dropLateParts() {
	for sequence := range in.parts {
		if in.duplicate(sequence) {
			in.dropPart(sequence)
		}
	}
}
