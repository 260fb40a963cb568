package wire

// A RegionID names a region of a window, among all those of one rank.
type RegionID struct {
	// Window is the id of the window's communicator.
	Window uint64
	Number uint64
}

func (r RegionID) put(f *Frame) {
	f.put64(0, r.Window)
	f.put64(8, r.Number)
}

func decodeRegionID(h Header) RegionID { return RegionID{Window: h.u64(0), Number: h.u64(8)} }

// AskLease asks for a lease on a region. From a rank that holds one, it asks for new keys in
// the place of the old.
type AskLease struct {
	Region RegionID
}

// Encode returns the frame.
func (m AskLease) Encode() (f Frame) {
	f.Kind = KindAskLease
	m.Region.put(&f)
	return f
}

// DecodeAskLease reads a frame of KindAskLease.
func DecodeAskLease(h Header) AskLease {
	return AskLease{Region: decodeRegionID(h)}
}

// ReturnLease gives a lease back, with every access over.
type ReturnLease struct {
	Region RegionID
}

// Encode returns the frame.
func (m ReturnLease) Encode() (f Frame) {
	f.Kind = KindReturnLease
	m.Region.put(&f)
	return f
}

// DecodeReturnLease reads a frame of KindReturnLease.
func DecodeReturnLease(h Header) ReturnLease {
	return ReturnLease{Region: decodeRegionID(h)}
}

// Lease grants a lease. The payload is a Region for each transport that can reach the memory.
type Lease struct {
	Region RegionID
	Size   uint64
	// Signature and ElementSize are the layout of the window's elements.
	Signature   uint32
	ElementSize uint32
}

// Encode returns the frame.
func (m Lease) Encode() (f Frame) {
	f.Kind = KindLease
	m.Region.put(&f)
	f.put64(16, m.Size)
	f.put32(24, m.Signature)
	f.put32(28, m.ElementSize)
	return f
}

// DecodeLease reads a frame of KindLease.
func DecodeLease(h Header) Lease {
	return Lease{Region: decodeRegionID(h), Size: h.u64(16), Signature: h.u32(24), ElementSize: h.u32(28)}
}

// DenyLease says that a region is not attached.
type DenyLease struct {
	Region RegionID
	// Closing is true if that is because the sender is closing.
	Closing bool
}

// Encode returns the frame.
func (m DenyLease) Encode() (f Frame) {
	f.Kind = KindDenyLease
	m.Region.put(&f)
	f.putBool(16, m.Closing)
	return f
}

// DecodeDenyLease reads a frame of KindDenyLease.
func DecodeDenyLease(h Header) DenyLease {
	return DenyLease{Region: decodeRegionID(h), Closing: h.bool(16)}
}

// RecallLease asks for a lease back, so that its region can be detached.
type RecallLease struct {
	Region RegionID
	// Closing is true if that is because the sender is closing.
	Closing bool
}

// Encode returns the frame.
func (m RecallLease) Encode() (f Frame) {
	f.Kind = KindRecallLease
	m.Region.put(&f)
	f.putBool(16, m.Closing)
	return f
}

// DecodeRecallLease reads a frame of KindRecallLease.
func DecodeRecallLease(h Header) RecallLease {
	return RecallLease{Region: decodeRegionID(h), Closing: h.bool(16)}
}

// A Verb says what an Access asks for.
type Verb uint8

// The verbs.
const (
	VerbGet     Verb = iota + 1 // reply with the bytes
	VerbPut                     // the payload is the bytes
	VerbUpdate                  // the payload is the operand
	VerbFetch                   // likewise, and reply with the old bytes
	VerbSwap                    // the payload is the element expected and then its replacement; reply with the old one
	VerbGetBulk                 // answer with an Offer
	VerbPutBulk                 // Name is a send that is hereby announced
	VerbLoad                    // a VerbGet that is atomic
	VerbBlocks                  // the payload is [Blocks], which have Size bytes in all
	VerbFind                    // Offset is an address; reply with a [Place]
)

// verbBits are the bits of a Verb that travel.
const verbBits = 0xf

// Access is a one-sided request about Size bytes at Offset in a region.
type Access struct {
	Region RegionID
	Offset uint64
	// Size may be spilled: see [Access.Spill].
	Size uint64
	// Name is the origin's name for the access, which the answers repeat.
	Name     uint32
	Verb     Verb
	Operator uint8
}

// Encode returns the frame.
func (m Access) Encode() (f Frame) {
	f.Kind = KindAccess
	m.Region.put(&f)
	f.put64(16, m.Offset)
	f.put32(24, m.Name)
	f.put32(28, uint32(min(m.Size, spilledAccessSize))|uint32(m.Verb&verbBits)<<20|uint32(m.Operator)<<24)
	return f
}

// DecodeAccess reads a frame of KindAccess.
func DecodeAccess(h Header) Access {
	last := h.u32(28)
	return Access{
		Region: decodeRegionID(h), Offset: h.u64(16), Name: h.u32(24),
		Size: uint64(last & spilledAccessSize), Verb: Verb(last>>20) & verbBits, Operator: uint8(last >> 24),
	}
}

// Reply has the next part of the answer to an Access as its payload.
type Reply struct {
	Name uint32
	Last bool
}

// Encode returns the frame.
func (m Reply) Encode() (f Frame) {
	f.Kind = KindReply
	f.put32(0, m.Name)
	f.putBool(4, m.Last)
	return f
}

// DecodeReply reads a frame of KindReply.
func DecodeReply(h Header) Reply {
	return Reply{Name: h.u32(0), Last: h.bool(4)}
}

// Offer announces the send that answers a VerbGetBulk. An empty Reply follows when that is over.
type Offer struct {
	Name uint32
	Send uint32
}

// Encode returns the frame.
func (m Offer) Encode() (f Frame) {
	f.Kind = KindOffer
	f.put32(0, m.Name)
	f.put32(4, m.Send)
	return f
}

// DecodeOffer reads a frame of KindOffer.
func DecodeOffer(h Header) Offer {
	return Offer{Name: h.u32(0), Send: h.u32(4)}
}
