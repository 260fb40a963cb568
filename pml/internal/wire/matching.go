package wire

// An Envelope is what a message is matched by. It begins the body of a message's first frame.
type Envelope struct {
	Comm uint64
	// Tag has the bit Logged if the message is in its sender's log for replay.
	Tag       uint32
	Signature uint32
	// Number counts the messages from this sender on this communicator. A logged message
	// has the result of LoggedNumber instead.
	Number uint64
}

// Logged marks the tag of a logged message.
const Logged = 1 << 31

// LoggedNumber returns what a logged message has in the place of its number.
func LoggedNumber(epoch, digest uint32) uint64 { return uint64(epoch) | uint64(digest)<<32 }

// Epoch returns a logged message's epoch.
func (m Envelope) Epoch() uint32 { return uint32(m.Number) }

// Digest returns the running checksum of a logged message's lane.
func (m Envelope) Digest() uint32 { return uint32(m.Number >> 32) }

func (m Envelope) put(f *Frame) {
	f.put64(0, m.Comm)
	f.put32(8, m.Tag)
	f.put32(12, m.Signature)
	f.put64(16, m.Number)
}

// DecodeEnvelope reads the envelope with which the first frame of any message begins.
func DecodeEnvelope(h Header) Envelope {
	eager := (*EagerHeader)(h)
	tag, signature := eager.Label()
	return Envelope{Comm: eager.Comm(), Tag: tag, Signature: signature, Number: eager.Number()}
}

// Eager has a whole message as its payload.
type Eager struct{ Envelope }

// Encode returns the frame.
func (m Eager) Encode() (f Frame) {
	f.Kind = KindEager
	m.put(&f)
	return f
}

// First has the first fragment of a pipelined message as its payload.
type First struct {
	Envelope
	Size uint64
}

// Encode returns the frame.
func (m First) Encode() (f Frame) {
	f.Kind = KindFirst
	m.put(&f)
	f.put64(24, m.Size)
	return f
}

// DecodeFirst reads a frame of KindFirst.
func DecodeFirst(h Header) First { return First{Envelope: DecodeEnvelope(h), Size: h.u64(24)} }

// Announce tells of a message whose bytes stay with its sender until it has been matched.
// The payload, if there is one, is a Region.
type Announce struct {
	Envelope
	// Size may be spilled: see [Announce.Spill].
	Size uint64
	// Send is the sender's name for it.
	Send uint32
}

// Encode returns the frame.
func (m Announce) Encode() (f Frame) {
	f.Kind = KindAnnounce
	m.put(&f)
	f.put32(24, uint32(min(m.Size, spilledAnnounceSize)))
	f.put32(28, m.Send)
	return f
}

// DecodeAnnounce reads a frame of KindAnnounce or KindSpeculative.
func DecodeAnnounce(h Header) Announce {
	return Announce{Envelope: DecodeEnvelope(h), Size: uint64(h.u32(24)), Send: h.u32(28)}
}

// Speculative is an Announce whose chunks follow unasked. Their handle comes of counting these frames.
type Speculative struct{ Announce }

// Encode returns the frame.
func (m Speculative) Encode() Frame {
	f := m.Announce.Encode()
	f.Kind = KindSpeculative
	return f
}

// Synchronous announces a short message whose sender waits for the match, and has all of it
// as its payload. It costs credit as an eager frame does, and is answered as an Announce is.
type Synchronous struct {
	Envelope
	// Send is the sender's name for it.
	Send uint32
}

// Encode returns the frame.
func (m Synchronous) Encode() (f Frame) {
	f.Kind = KindSynchronous
	m.put(&f)
	f.put32(24, m.Send)
	return f
}

// DecodeSynchronous reads a frame of KindSynchronous.
func DecodeSynchronous(h Header) Synchronous {
	return Synchronous{Envelope: DecodeEnvelope(h), Send: h.u32(24)}
}

// Withdraw asks for an announced message back.
type Withdraw struct {
	Comm      uint64
	Tag, Send uint32
	// Tentative asks for a Reserved in answer, and promises a Retract if that is a yes.
	Tentative bool
}

// Encode returns the frame.
func (m Withdraw) Encode() (f Frame) {
	f.Kind = KindWithdraw
	f.put64(0, m.Comm)
	f.put32(8, m.Tag)
	f.put32(12, m.Send)
	f.putBool(16, m.Tentative)
	return f
}

// DecodeWithdraw reads a frame of KindWithdraw.
func DecodeWithdraw(h Header) Withdraw {
	return Withdraw{Comm: h.u64(0), Tag: h.u32(8), Send: h.u32(12), Tentative: h.bool(16)}
}

// Retract is the sender's last word on a reserved message.
type Retract struct {
	Send uint32
	// Retracted is false if the message is to be delivered after all.
	Retracted bool
}

// Encode returns the frame.
func (m Retract) Encode() (f Frame) {
	f.Kind = KindRetract
	f.put32(0, m.Send)
	f.putBool(4, m.Retracted)
	return f
}

// DecodeRetract reads a frame of KindRetract.
func DecodeRetract(h Header) Retract { return Retract{Send: h.u32(0), Retracted: h.bool(4)} }

// Room lets the receiver make Count more announcements.
type Room struct{ Count uint32 }

// Encode returns the frame.
func (m Room) Encode() (f Frame) {
	f.Kind = KindRoom
	f.put32(0, m.Count)
	return f
}

// DecodeRoom reads a frame of KindRoom.
func DecodeRoom(h Header) Room { return Room{Count: h.u32(0)} }

// Supply has as its payload a message that was announced for want of credit. It costs credit as an
// eager frame does, and the announcement is then like a Synchronous.
type Supply struct{ Send uint32 }

// Encode returns the frame.
func (m Supply) Encode() (f Frame) {
	f.Kind = KindSupply
	f.put32(0, m.Send)
	return f
}

// DecodeSupply reads a frame of KindSupply.
func DecodeSupply(h Header) Supply { return Supply{Send: h.u32(0)} }

// Revoke says that a communicator has been revoked.
type Revoke struct{ Comm uint64 }

// Encode returns the frame.
func (m Revoke) Encode() (f Frame) {
	f.Kind = KindRevoke
	f.put64(0, m.Comm)
	return f
}

// DecodeRevoke reads a frame of KindRevoke.
func DecodeRevoke(h Header) Revoke { return Revoke{Comm: h.u64(0)} }

// Stray says that the sender has closed without a collective call that the receiver made.
type Stray struct{ Comm uint64 }

// Encode returns the frame.
func (m Stray) Encode() (f Frame) {
	f.Kind = KindStray
	f.put64(0, m.Comm)
	return f
}

// DecodeStray reads a frame of KindStray.
func DecodeStray(h Header) Stray { return Stray{Comm: h.u64(0)} }
