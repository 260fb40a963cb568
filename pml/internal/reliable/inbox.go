package reliable

import (
	"bytes"

	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// maxEarlyFrames and maxEarlyBytes bound what waits for a gap to fill. A peer that keeps
// to the limits of its outbox stays far below them.
const (
	maxEarlyFrames = 1 << 20
	maxEarlyBytes  = 64 << 20
)

// An inbox puts one peer's sequenced frames in order, and drops duplicates.
//
// Invariant: every frame before next has been acted on, once, and early holds only frames
// after next.
type inbox struct {
	next        uint32
	reported    uint32 // next, as last sent to the peer
	bytes       int
	early       map[uint32]Early
	parts       map[uint32]partFrame
	lastPiece   wire.Piece
	pieceAckDue bool
}

// Early is a copy of a frame that arrived ahead of its turn.
type Early struct {
	// Kind is as it was when the header's length was checked.
	Kind    wire.Kind
	Header  wire.Header
	Payload []byte
}

func newInbox(first uint32) inbox { return inbox{next: first, reported: first} }

// duplicate reports whether a frame other than the next has arrived before.
func (in *inbox) duplicate(sequence uint32) bool {
	_, held := in.early[sequence]
	return held || wire.After(in.next, sequence)
}

func (in *inbox) hasRoom(sequence uint32, size int) bool {
	return sequence-in.next <= maxEarlyFrames && in.bytes+size <= maxEarlyBytes
}

// hold copies a frame that is ahead of its turn, unless that breaks a limit.
func (in *inbox) hold(sequence uint32, k wire.Kind, h wire.Header, payload []byte) bool {
	if !in.hasRoom(sequence, len(h)+len(payload)) {
		return false
	}
	if in.early == nil {
		in.early = make(map[uint32]Early)
	}
	in.early[sequence] = Early{k, bytes.Clone(h), bytes.Clone(payload)}
	in.bytes += len(h) + len(payload)
	return true
}

// takeNext removes the next frame, if it came early.
func (in *inbox) takeNext() (Early, bool) {
	f, ok := in.early[in.next]
	if ok {
		delete(in.early, in.next)
		in.bytes -= len(f.Header) + len(f.Payload)
		in.next++
	} else {
		in.dropLateParts()
	}
	return f, ok
}

func (in *inbox) dropEarly() { in.early, in.parts, in.bytes = nil, nil, 0 }

// status tells which of the frames after next have arrived.
func (in *inbox) status() (s wire.Status) {
	for sequence := range in.early {
		if i := sequence - in.next - 1; i < wire.StatusBits {
			s.Early[i/64] |= 1 << (i % 64)
		}
	}
	return s
}
