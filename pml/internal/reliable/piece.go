package reliable

import (
	"github.com/bits-and-blooms/bitset"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// Frames are made for the paths that are active, so that a standby whose frames are short slows nothing.
// After a failover to it, a kept frame may be too long. It then goes in pieces, which have no numbers
// of their own. On a sound rail they are one flight. On a best-effort one a flight has as many as the
// congestion window allows, from the first that the receiver lacks, and one frame goes at a time.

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
	path  *bml.Path // nil if there is none
	piece wire.Piece
	bytes []byte // its header and its payload, which nobody changes
	// The flight that is going or has gone has the pieces from first to end. piece.Index is the next.
	first, end uint32
	lacking    uint32 // the first that the receiver lacks
}

func (s *splitFrame) pieces() uint32 {
	return (s.piece.Size + s.piece.PieceSize - 1) / s.piece.PieceSize
}

// splitFlight returns the flight of the split frame's pieces, if one is under way on a best-effort rail.
func (c *Conn) splitFlight() *Flight {
	out := &c.out
	if i := out.split.piece.Sequence - out.oldest(); out.split.path != nil && i < uint32(out.kept.Len()) && out.kept.At(int(i)).timed > 0 {
		return &out.kept.At(int(i)).Flight
	}
	return nil
}

// sendPieces goes on with a flight of a frame that is too long for a path. It reports how many
// pieces that has, if all have gone.
func (c *Conn) sendPieces(path *bml.Path, f *keptFrame, sequence uint32) (pieces int, all bool) {
	if c.splitFlight() != nil {
		return 0, false
	}
	s := &c.out.split
	if s.path != path || s.piece.Sequence != sequence {
		var header wire.Buffer
		h := header.Build(wire.Lead(f.frame.Kind, 0, 0, sequence), 0, &f.frame)
		*s = splitFrame{path: path, bytes: make([]byte, len(h)+f.payload.Len)}
		s.piece = wire.Piece{Sequence: sequence, Size: uint32(len(s.bytes)), PieceSize: uint32(path.MaxPayload())}
		c.endpoint.cfg.Cells.Read(f.payload.Head, s.bytes[copy(s.bytes, h):])
	}
	if s.piece.Index == s.end {
		s.first, s.end, s.piece.Index = s.lacking, s.pieces(), s.lacking
		if path.Delivery() == btl.BestEffort {
			s.end = min(s.end, s.first+uint32(c.congestion.window))
		}
	}
	for ; s.piece.Index < s.end; s.piece.Index++ {
		rest := s.bytes[s.piece.Index*s.piece.PieceSize:]
		o := Outgoing{Frame: s.piece.Encode(), Payload: rest[:min(int(s.piece.PieceSize), len(rest))], More: true}
		if s.piece.Index == s.end-1 || path.Delivery() == btl.BestEffort { // any may make the frame whole
			o.Flags = wire.FlagAckNow
		}
		if !c.SendOn(path, &o) {
			return 0, false
		}
	}
	return int(s.end - s.first), true
}

// pieceAckArrived ends a flight whose pieces have all arrived, so that the next can go.
func (c *Conn) pieceAckArrived(m wire.Piece) {
	s := &c.out.split
	if s.path == nil || m.Sequence != s.piece.Sequence || m.PieceSize != s.piece.PieceSize || m.Index >= s.pieces() {
		return
	}
	s.lacking = m.Index
	if f := c.splitFlight(); f != nil && s.lacking >= s.end {
		c.Land(f)
		*f = Flight{}
		c.out.lost++
		c.Moving()
		c.host.Schedule()
	}
}

// sendPieceAck answers the last piece that has come, if that is due and its frame is not whole.
func (c *Conn) sendPieceAck() {
	m := c.in.lastPiece
	f, lacks := c.in.parts[m.Sequence]
	if lacks {
		lacking, _ := f.missing.NextSet(0)
		m.Index = uint32(lacking)
	}
	if !lacks || c.Offer(c.lastPath, &Outgoing{Frame: wire.PieceAck{Piece: m}.Encode(), More: true}) {
		c.in.pieceAckDue = false
	}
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
	if c.lastPath.Delivery() == btl.BestEffort {
		in.lastPiece, in.pieceAckDue = m, true
		c.host.Schedule()
	}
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
