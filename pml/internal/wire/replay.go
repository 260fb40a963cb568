package wire

// Outcome gives the receiver, which is the sender's holder, an outcome to keep.
type Outcome struct {
	Key   uint64
	Value uint64
	// Count, unless it is 0, is to be acknowledged with an OutcomesAck.
	Count uint64
	Epoch uint32
}

// Encode returns the frame.
func (m Outcome) Encode() (f Frame) {
	f.Kind = KindOutcome
	f.put64(0, m.Key)
	f.put64(8, m.Value)
	f.put64(16, m.Count)
	f.put32(24, m.Epoch)
	return f
}

// DecodeOutcome reads a frame of KindOutcome.
func DecodeOutcome(h Header) Outcome {
	return Outcome{Key: h.u64(0), Value: h.u64(8), Count: h.u64(16), Epoch: h.u32(24)}
}

// OutcomesWhole tells a holder whether the outcomes that it has are all that a replacement needs.
type OutcomesWhole struct {
	// Count is to be acknowledged with an OutcomesAck.
	Count uint64
	Whole bool
}

// Encode returns the frame.
func (m OutcomesWhole) Encode() (f Frame) {
	f.Kind = KindOutcomesWhole
	f.put64(0, m.Count)
	f.putBool(8, m.Whole)
	return f
}

// DecodeOutcomesWhole reads a frame of KindOutcomesWhole.
func DecodeOutcomesWhole(h Header) OutcomesWhole {
	return OutcomesWhole{Count: h.u64(0), Whole: h.bool(8)}
}

// OutcomesAck says that a holder has all that came up to Count.
type OutcomesAck struct {
	Count uint64
}

// Encode returns the frame.
func (m OutcomesAck) Encode() (f Frame) {
	f.Kind = KindOutcomesAck
	f.put64(0, m.Count)
	return f
}

// DecodeOutcomesAck reads a frame of KindOutcomesAck.
func DecodeOutcomesAck(h Header) OutcomesAck {
	return OutcomesAck{Count: h.u64(0)}
}

// PastOutcome gives a replacement an outcome of its earlier incarnations.
type PastOutcome struct {
	Key   uint64
	Value uint64
	Epoch uint32
}

// Encode returns the frame.
func (m PastOutcome) Encode() (f Frame) {
	f.Kind = KindPastOutcome
	f.put64(0, m.Key)
	f.put64(8, m.Value)
	f.put32(16, m.Epoch)
	return f
}

// DecodePastOutcome reads a frame of KindPastOutcome.
func DecodePastOutcome(h Header) PastOutcome {
	return PastOutcome{Key: h.u64(0), Value: h.u64(8), Epoch: h.u32(16)}
}

// PastDigest gives a replacement the digest of the first Count messages that its earlier
// incarnations sent on a lane.
type PastDigest struct {
	Comm   uint64
	Count  uint64
	Epoch  uint32
	Digest uint32
}

// Encode returns the frame.
func (m PastDigest) Encode() (f Frame) {
	f.Kind = KindPastDigest
	f.put64(0, m.Comm)
	f.put64(8, m.Count)
	f.put32(16, m.Epoch)
	f.put32(20, m.Digest)
	return f
}

// DecodePastDigest reads a frame of KindPastDigest.
func DecodePastDigest(h Header) PastDigest {
	return PastDigest{Comm: h.u64(0), Count: h.u64(8), Epoch: h.u32(16), Digest: h.u32(20)}
}

// PastHole tells a replacement that one of those messages did not arrive whole.
type PastHole struct {
	Comm   uint64
	Number uint64
	Epoch  uint32
}

// Encode returns the frame.
func (m PastHole) Encode() (f Frame) {
	f.Kind = KindPastHole
	f.put64(0, m.Comm)
	f.put64(8, m.Number)
	f.put32(16, m.Epoch)
	return f
}

// DecodePastHole reads a frame of KindPastHole.
func DecodePastHole(h Header) PastHole {
	return PastHole{Comm: h.u64(0), Number: h.u64(8), Epoch: h.u32(16)}
}

// Welcome ends what a rank tells a replacement, or a replacement tells a rank. It says where the job stands.
type Welcome struct {
	// Note is what the latest step of restoring or saving left.
	Note uint64
	// Epoch is the job's. Resume is the one after restoring, and Base the one after the latest
	// restoring or saving.
	Epoch  uint32
	Resume uint32
	Base   uint32
	// Seconds is the longest that a rank may have computed without a message.
	Seconds uint32
	// Informed is false if the sender is a replacement that does not know the rest yet.
	Informed bool
	// Holds says that the sender is the receiver's holder, and has given back all its outcomes.
	Holds bool
	// Early says that the sender has yet to restore its checkpoint. A Ready will follow.
	Early bool
}

// Encode returns the frame.
func (m Welcome) Encode() (f Frame) {
	f.Kind = KindWelcome
	f.put64(0, m.Note)
	f.put32(8, m.Epoch)
	f.put32(12, m.Resume)
	f.put32(16, m.Base)
	f.put32(20, m.Seconds)
	f.putBool(24, m.Informed)
	f.putBool(25, m.Holds)
	f.putBool(26, m.Early)
	return f
}

// DecodeWelcome reads a frame of KindWelcome.
func DecodeWelcome(h Header) Welcome {
	return Welcome{
		Note: h.u64(0), Epoch: h.u32(8), Resume: h.u32(12), Base: h.u32(16),
		Seconds: h.u32(20), Informed: h.bool(24), Holds: h.bool(25), Early: h.bool(26),
	}
}
