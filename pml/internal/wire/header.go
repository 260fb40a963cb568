// Package wire is the format of the pml's frames. It has no state.
//
// Invariant: decoding what has been encoded gives the same value, and decoding reads
// nothing beyond the [Kind.Size] of its kind.
//
// Numbers are little-endian. Every header starts with the same 16 bytes, its [Prefix]:
//
//	0  kind     u8
//	1  flags    u8
//	2  losses   u16
//	4  sequence u32
//	8  ack      u32
//	12 credit   u32
//
// The body follows. On a rail that is checked, the payload's [Sum] comes after the
// body, and then the CRC-32C of all before it. The longest header leaves btl.SpareHeader
// bytes of btl.MaxHeader to the transport's wrappers.
//
// To add a kind of frame:
//
//  1. Give it a constant and a row in kind.go. The constant's place decides whether it is
//     sequenced, and whether it is news.
//  2. Give it a type with Encode and a Decode function, in the file of its [Part].
//  3. Add a case to that part's Handle method. For [Matching] that is handleMatching, in pml/dispatch.go.
//  4. Send it by reliable.Conn.Queue, or by SendOn if it is not sequenced.
//  5. Raise [Version].
//  6. Add it to the round trip of this package's tests, and to the fuzzer in pml/dispatch_fuzz_test.go.
//
// A test fails for each of these that is left out, but the fourth.
package wire

import (
	"encoding/binary"

	"github.com/railyard-mpi/railyard/internal/encoding/crc"
)

// Version changes whenever two ranks could misread each other's frames, or the ballots of a cut.
const Version = 9

// The lengths of the pieces of a header.
const (
	PrefixSize   = 16
	ChecksumSize = 8
	maxBodySize  = 32
)

var le = binary.LittleEndian

// Flags are the bits of a header that may differ each time that its frame is sent.
type Flags uint8

// The flags.
const (
	// FlagEcho says that the sender has lately heard the receiver on this path.
	FlagEcho Flags = 1 << iota
	// FlagAckNow asks for an ack at once, on this path.
	FlagAckNow
	// FlagAlert says that one of the sender's paths is silent, so the receiver should probe its own.
	FlagAlert
	// FlagPlacing says that part of a chunk has arrived since the last ChunkAck.
	FlagPlacing
	// FlagSumFollows says that the checksum of a chunk is in a ChunkSum, and not in its header.
	FlagSumFollows
)

// A Prefix is what every header starts with.
type Prefix struct {
	Kind  Kind
	Flags Flags
	// Losses changes when the sender may have lost frames that came on this path.
	Losses uint16
	// Sequence numbers the frames of a sequenced kind, and is otherwise 0.
	Sequence uint32
	// Ack is the sequence number that the sender expects next.
	Ack uint32
	// Credit is all the credit that the sender has ever granted.
	Credit uint32
}

// SumFollows reports whether the payload is yet to be verified by a ChunkSum.
func (p *Prefix) SumFollows() bool { return p.Kind == KindChunk && p.Flags&FlagSumFollows != 0 }

// Lead returns the first eight bytes of a header.
func Lead(k Kind, f Flags, losses uint16, sequence uint32) uint64 {
	return uint64(k) | uint64(f)<<8 | uint64(losses)<<16 | uint64(sequence)<<32
}

// Counters returns the second eight bytes of a header.
func Counters(ack, credit uint32) uint64 { return uint64(ack) | uint64(credit)<<32 }

// After reports whether a comes after b, among numbers that wrap.
func After(a, b uint32) bool { return int32(a-b) > 0 }

// A Frame is the part of a header that stays the same when it is sent again.
type Frame struct {
	body [maxBodySize]byte
	Kind Kind
}

// Bare returns a frame of a kind that has no body.
func Bare(k Kind) Frame { return Frame{Kind: k} }

func (f *Frame) put32(at int, v uint32) { le.PutUint32(f.body[at:], v) }
func (f *Frame) put64(at int, v uint64) { le.PutUint64(f.body[at:], v) }

func (f *Frame) putBool(at int, v bool) {
	if v {
		f.body[at] = 1
	}
}

// A Buffer has room for any header.
type Buffer [PrefixSize + maxBodySize + ChecksumSize]byte

// Build writes a header without checksums, from the results of Lead and Counters.
func (b *Buffer) Build(lead, counters uint64, f *Frame) Header {
	le.PutUint64(b[0:], lead)
	le.PutUint64(b[8:], counters)
	*(*[maxBodySize]byte)(b[PrefixSize:]) = f.body
	return b[:f.Kind.Size()]
}

// A Header is the header of a frame. One that has arrived may lie in memory that its
// sender can still write, so each field is to be read once.
type Header []byte

// Prefix decodes a header that has at least PrefixSize bytes.
func (h Header) Prefix() Prefix {
	lead, counters := le.Uint64(h), le.Uint64(h[8:])
	return Prefix{
		Kind: Kind(lead), Flags: Flags(lead >> 8), Losses: uint16(lead >> 16), Sequence: uint32(lead >> 32),
		Ack: uint32(counters), Credit: uint32(counters >> 32),
	}
}

// These read the body. Their offsets count from its start.

func (h Header) u8(at int) uint8   { return h[PrefixSize+at] }
func (h Header) u32(at int) uint32 { return le.Uint32(h[PrefixSize+at:]) }
func (h Header) u64(at int) uint64 { return le.Uint64(h[PrefixSize+at:]) }
func (h Header) bool(at int) bool  { return h.u8(at) != 0 }

// Seal appends the checksums to a header from Build.
func (h Header) Seal(payloadSum uint32) Header {
	h = le.AppendUint32(h, payloadSum)
	return le.AppendUint32(h, crc.Sum(h))
}

// Intact reports whether a sealed header is as it was sent.
func (h Header) Intact() bool {
	n := len(h) - 4
	return len(h) >= PrefixSize+ChecksumSize && crc.Sum(h[:n]) == le.Uint32(h[n:])
}

// Covers reports whether an intact header was sealed with the given checksum of its payload.
func (h Header) Covers(payloadSum uint32) bool {
	return payloadSum == le.Uint32(h[len(h)-ChecksumSize:])
}
