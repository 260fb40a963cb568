package wire

// A Verdict says that an incarnation of a rank has failed. It is the body of KindDeath and
// KindLeave, whose payload is the cause, and of KindDismissal. A KindLeave whose verdict
// is not proved is from a rank that closes.
type Verdict struct {
	Rank, Incarnation uint32
	// Code is not 0 if the rank has aborted the job.
	Code              int32
	Proved, Witnessed bool
}

// Encode returns a frame of one of those kinds.
func (m Verdict) Encode(k Kind) (f Frame) {
	f.Kind = k
	f.put32(0, m.Rank)
	f.put32(4, m.Incarnation)
	f.put32(8, uint32(m.Code))
	f.putBool(12, m.Proved)
	f.putBool(13, m.Witnessed)
	return f
}

// DecodeVerdict reads a frame of one of those kinds.
func DecodeVerdict(h Header) Verdict {
	return Verdict{Rank: h.u32(0), Incarnation: h.u32(4), Code: int32(h.u32(8)), Proved: h.bool(12), Witnessed: h.bool(13)}
}

// Release answers a KindLeave.
type Release struct {
	// Granted is false if the sender declines to be the keeper.
	Granted bool
}

// Encode returns the frame.
func (m Release) Encode() (f Frame) {
	f.Kind = KindRelease
	f.putBool(0, m.Granted)
	return f
}

// DecodeRelease reads a frame of KindRelease.
func DecodeRelease(h Header) Release {
	return Release{Granted: h.bool(0)}
}

// Trial tests whether long frames pass between two ranks. The payload is padding.
type Trial struct {
	// Accused is the rank that the asker doubts.
	Accused uint32
	Answer  bool
}

// Encode returns the frame.
func (m Trial) Encode() (f Frame) {
	f.Kind = KindTrial
	f.put32(0, m.Accused)
	f.putBool(4, m.Answer)
	return f
}

// DecodeTrial reads a frame of KindTrial.
func DecodeTrial(h Header) Trial {
	return Trial{Accused: h.u32(0), Answer: h.bool(4)}
}

// RunSize is the length of a run of ranks in the payload of KindLeavers.
const RunSize = 8

// AppendRun appends the run of count ranks from first on.
func AppendRun(payload []byte, first, count uint32) []byte {
	return le.AppendUint32(le.AppendUint32(payload, first), count)
}

// DecodeRun reads RunSize bytes.
func DecodeRun(run []byte) (first, count uint32) { return le.Uint32(run), le.Uint32(run[4:]) }
