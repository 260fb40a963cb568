package wire

// In these frames Send is the sender's name for a message, as it was announced, and Handle
// is the name of its transfer, which the receiver chooses unless it was announced by a Speculative.

// Accept asks for the first Size bytes of an announced message, in chunks.
type Accept struct {
	Handle uint64
	Size   uint64
	Send   uint32
	// Posted says that the receive was there before the announcement.
	Posted bool
}

// Encode returns the frame.
func (m Accept) Encode() (f Frame) {
	f.Kind = KindAccept
	f.put64(0, m.Handle)
	f.put64(8, m.Size)
	f.put32(16, m.Send)
	f.putBool(20, m.Posted)
	return f
}

// DecodeAccept reads a frame of KindAccept.
func DecodeAccept(h Header) Accept {
	return Accept{Handle: h.u64(0), Size: h.u64(8), Send: h.u32(16), Posted: h.bool(20)}
}

// Missed says that the chunks which follow an announcement are being dropped.
type Missed struct{ Send uint32 }

// Encode returns the frame.
func (m Missed) Encode() (f Frame) {
	f.Kind = KindMissed
	f.put32(0, m.Send)
	return f
}

// DecodeMissed reads a frame of KindMissed.
func DecodeMissed(h Header) Missed { return Missed{Send: h.u32(0)} }

// Done says that the receiver has all that it wants of an announced message.
type Done struct {
	Send uint32
}

// Encode returns the frame.
func (m Done) Encode() (f Frame) {
	f.Kind = KindDone
	f.put32(0, m.Send)
	return f
}

// DecodeDone reads a frame of KindDone.
func DecodeDone(h Header) Done {
	return Done{Send: h.u32(0)}
}

// A Refusal is why an announced message will never be received.
type Refusal uint8

// The refusals.
const (
	RefusedWithdrawn Refusal = iota // its sender has asked for it back
	RefusedRevoked                  // the communicator has been revoked
	RefusedClosed                   // the receiver is closing
	RefusedRemoved                  // the receiver has freed the communicator
)

// Refuse says that an announced message will never be received.
type Refuse struct {
	Send   uint32
	Reason Refusal
}

// Encode returns the frame.
func (m Refuse) Encode() (f Frame) {
	f.Kind = KindRefuse
	f.put32(0, m.Send)
	f.body[4] = uint8(m.Reason)
	return f
}

// DecodeRefuse reads a frame of KindRefuse.
func DecodeRefuse(h Header) Refuse {
	return Refuse{Send: h.u32(0), Reason: Refusal(h.u8(4))}
}

// Reserved answers a tentative Withdraw.
type Reserved struct {
	Send uint32
	// Reserved is true if nothing will match the message until the sender's Retract, and
	// false if it is too late.
	Reserved bool
}

// Encode returns the frame.
func (m Reserved) Encode() (f Frame) {
	f.Kind = KindReserved
	f.put32(0, m.Send)
	f.putBool(4, m.Reserved)
	return f
}

// DecodeReserved reads a frame of KindReserved.
func DecodeReserved(h Header) Reserved {
	return Reserved{Send: h.u32(0), Reserved: h.bool(4)}
}

// Chunk has one piece of a message as its payload.
type Chunk struct {
	Handle uint64
	Index  uint64
	// ChunkSize is the length of every chunk of the transfer but the last, and the first, which
	// is shorter by Shift. Division counts the times that the sender has changed the two.
	ChunkSize, Shift, Division uint32
}

// Encode returns the frame.
func (m Chunk) Encode() (f Frame) {
	f.Kind = KindChunk
	f.put64(0, m.Handle)
	f.put64(8, m.Index)
	f.put32(16, m.ChunkSize)
	f.put32(20, m.Shift)
	f.put32(24, m.Division)
	return f
}

// DecodeChunk reads a frame of KindChunk.
func DecodeChunk(h Header) Chunk {
	return Chunk{Handle: h.u64(0), Index: h.u64(8), ChunkSize: h.u32(16), Shift: h.u32(20), Division: h.u32(24)}
}

// ChunkSum has the checksum of a chunk that was sent with FlagSumFollows.
type ChunkSum struct {
	Chunk
	Sum uint32
}

// Encode returns the frame.
func (m ChunkSum) Encode() Frame {
	f := m.Chunk.Encode()
	f.Kind = KindChunkSum
	f.put32(28, m.Sum)
	return f
}

// DecodeChunkSum reads a frame of KindChunkSum.
func DecodeChunkSum(h Header) ChunkSum { return ChunkSum{Chunk: DecodeChunk(h), Sum: h.u32(28)} }

// ChunkAck says which chunks of a transfer have arrived.
type ChunkAck struct {
	Handle   uint64
	Division uint32
	// Base is the first chunk that is missing. It may be spilled: see [ChunkAck.Spill].
	Base uint64
	// Mask has bit i%128 for each chunk i of the 128 from Base on.
	Mask [2]uint64
}

// Encode returns the frame.
func (m ChunkAck) Encode() (f Frame) {
	f.Kind = KindChunkAck
	f.put64(0, m.Handle)
	f.put32(8, m.Division)
	f.put32(12, uint32(min(m.Base, spilledAckBase)))
	for i, word := range m.Mask {
		f.put64(16+8*i, word)
	}
	return f
}

// DecodeChunkAck reads a frame of KindChunkAck.
func DecodeChunkAck(h Header) ChunkAck {
	return ChunkAck{
		Handle: h.u64(0), Division: h.u32(8),
		Base: uint64(h.u32(12)), Mask: [2]uint64{h.u64(16), h.u64(24)},
	}
}
