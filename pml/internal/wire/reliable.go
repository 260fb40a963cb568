package wire

// StatusBits is how many frames beyond its ack a Status tells of.
const StatusBits = 256

// Status carries an ack and a grant of credit when no other frame is there to do so. With
// FlagAckNow it is also the probe of a path.
type Status struct {
	// Early has bit i set if frame Ack+1+i has arrived.
	Early [4]uint64
}

// Encode returns the frame.
func (m Status) Encode() (f Frame) {
	f.Kind = KindStatus
	for i, word := range m.Early {
		f.put64(8*i, word)
	}
	return f
}

// DecodeStatus reads a frame of KindStatus.
func DecodeStatus(h Header) Status {
	return Status{Early: [4]uint64{h.u64(0), h.u64(8), h.u64(16), h.u64(24)}}
}

// Piece has as its payload one piece of a sequenced frame, which is Size bytes long with its header.
type Piece struct {
	Sequence, Size uint32
	// PieceSize is the length of every piece but the last.
	PieceSize, Index uint32
}

// Encode returns the frame.
func (m Piece) Encode() (f Frame) {
	f.Kind = KindPiece
	f.put32(0, m.Sequence)
	f.put32(4, m.Size)
	f.put32(8, m.PieceSize)
	f.put32(12, m.Index)
	return f
}

// DecodePiece reads a frame of KindPiece or KindPieceAck.
func DecodePiece(h Header) Piece {
	return Piece{Sequence: h.u32(0), Size: h.u32(4), PieceSize: h.u32(8), Index: h.u32(12)}
}

// PieceAck is a Piece with no payload, whose Index is that of the first piece which its frame lacks.
type PieceAck struct{ Piece }

// Encode returns the frame.
func (m PieceAck) Encode() Frame {
	f := m.Piece.Encode()
	f.Kind = KindPieceAck
	return f
}
