package wire

// EagerSize is the length of an eager header without checksums. With the control word of
// a ring in shared memory, and 16 bytes of payload, it fills one cache line.
const EagerSize = 40

// An EagerHeader is the header of an eager frame without checksums, for the fast path.
// It is read and written a word at a time, with no check of bounds.
type EagerHeader [EagerSize]byte

// Set writes the header, from the results of Lead and Counters.
func (h *EagerHeader) Set(lead, counters uint64, m Envelope) {
	le.PutUint64(h[0:], lead)
	le.PutUint64(h[8:], counters)
	le.PutUint64(h[16:], m.Comm)
	le.PutUint64(h[24:], uint64(m.Tag)|uint64(m.Signature)<<32)
	le.PutUint64(h[32:], m.Number)
}

// Comm reads the envelope's Comm.
func (h *EagerHeader) Comm() uint64 { return le.Uint64(h[16:]) }

// Label reads the envelope's Tag and Signature.
func (h *EagerHeader) Label() (tag, signature uint32) {
	word := le.Uint64(h[24:])
	return uint32(word), uint32(word >> 32)
}

// Number reads the envelope's Number.
func (h *EagerHeader) Number() uint64 { return le.Uint64(h[32:]) }

// An InlineBuffer has room for the header of an eager or a synchronous frame.
type InlineBuffer [EagerSize + 8]byte

// Eager returns the part that the two have in common.
func (b *InlineBuffer) Eager() *EagerHeader { return (*EagerHeader)(b[:]) }

// Synchronous makes the eager header a synchronous one, with the sender's name for it, and returns that.
func (b *InlineBuffer) Synchronous(send uint32) []byte {
	le.PutUint64(b[:], le.Uint64(b[:])&^0xff|uint64(KindSynchronous))
	le.PutUint64(b[EagerSize:], uint64(send))
	return b[:]
}

// A PrefixBytes is the start of any header, to be read as an EagerHeader is.
type PrefixBytes [PrefixSize]byte

// Lead reads the first word.
func (h *PrefixBytes) Lead() LeadWord { return LeadWord(le.Uint64(h[0:])) }

// Counters reads the prefix's Ack and Credit.
func (h *PrefixBytes) Counters() (ack, credit uint32) {
	word := le.Uint64(h[8:])
	return uint32(word), uint32(word >> 32)
}

// A LeadWord is the first eight bytes of a header.
type LeadWord uint64

// Kind returns the prefix's Kind.
func (w LeadWord) Kind() Kind { return Kind(w) }

// IsOrdinary reports whether a header of the given length is a whole one of a kind that serves
// the program's own calls, and has no flag but perhaps FlagEcho.
func (w LeadWord) IsOrdinary(length int) bool {
	return w.Flags()&^FlagEcho == 0 && w.Kind() < KindOutcome && w.Kind().Size() == length
}

// Flags returns the prefix's Flags.
func (w LeadWord) Flags() Flags { return Flags(w >> 8) }

// Losses returns the prefix's Losses.
func (w LeadWord) Losses() uint16 { return uint16(w >> 16) }

// Sequence returns the prefix's Sequence.
func (w LeadWord) Sequence() uint32 { return uint32(w >> 32) }
