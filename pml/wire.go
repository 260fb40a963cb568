package pml

import (
	"encoding/binary"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/internal/encoding/crc"
)

// wireVersion changes whenever two ranks could misread each other's frames.
const wireVersion = 2

// A header is the header of a frame. Its numbers are little-endian. Every kind
// starts with the same 16 bytes:
//
//	0  kind     u8
//	1  flags    u8
//	2  losses   u16  see bml.Stamp
//	4  sequence u32  of a sequenced kind; otherwise 0
//	8  ack      u32  the sequence number expected next from the peer
//	12 credit   u32  all the credit ever granted to the peer
//
// The body follows, as listed for each kind. On a rail that is checked, the
// payload's CRC32C comes after the body, and then the CRC32C of all before it.
type header []byte

type kind uint8

const (
	// These kinds are sequenced: each is acted on once, and in order.

	kindEager    kind = iota + 1 // envelope; the payload is the whole message
	kindFirst                    // envelope, size; the payload is the message's first part
	kindNext                     // nothing; the payload is its next part
	kindAnnounce                 // envelope, size, send; the payload, if any, is a region
	kindAccept                   // send, handle, size: push that much in chunks
	kindDone                     // send: the receiver has what it wants
	kindRefuse                   // send, reason: the message will never be received
	kindWithdraw                 // communicator, tag, send, tentative: see withdrawal.go
	kindReserved                 // send, yes: the answer to one that is tentative
	kindRetract                  // send, yes: the sender's last word
	kindAskRoom                  // nothing: see room.go
	kindRoom                     // count
	kindRevoke                   // communicator
	kindStray                    // communicator: the sender has closed without a collective call on it
	kindRemote                   // see remoteBody
	kindReplay                   // see notice

	// So are these, which are news: no program waits for them to arrive.

	kindDeath   // a verdict; the payload is its cause
	kindLeavers // nothing; the payload is runs of ranks that have closed
	kindLeave   // a verdict on the sender, unless it closes: see leave.go
	kindRelease // yes, unless the sender declines
	kindGoodbye // nothing; it is the last of its sequence

	// These are not, and may be lost or repeated.

	kindChunk     // handle, index, chunk size; the payload is the chunk
	kindChunkAck  // handle, chunk size, send, base, mask
	kindStatus    // a mask of the frames after ack that have arrived
	kindTrial     // rank, yes if it is the answer; the payload is padding: see dismissal.go
	kindDismissal // a verdict on the receiver

	kinds
)

func (k kind) sequenced() bool { return k <= kindGoodbye }

func (k kind) isNews() bool { return k >= kindDeath && k <= kindGoodbye }

// The offsets of the fields of the bodies.
const (
	prefixSize = 16

	// An envelope.
	atComm      = 16 // u64
	atTag       = 24 // u32
	atSignature = 28 // u32
	atNumber    = 32 // u64: counts the messages from this rank on this communicator
	atSize      = 40 // u64, after an envelope
	atAnnounced = 48 // u32: the sender's name for the send

	// The answers to an announcement, and chunks.
	atHandle    = 16 // u64: the receiver's name for the transfer
	atReason    = 24 // u32, of a refusal
	atChunkSize = 24 // u32
	atSend      = 28 // u32: as announced; also in a withdrawal
	atWanted    = 32 // u64, of an acceptance
	atIndex     = 32 // u64: a chunk's index, or the first that is missing
	atChunkMask = 40 // 2 × u64: see chunkWindow

	atTentative = 32 // u32, of a withdrawal
	atYes       = 24 // u32
	atCount     = 16 // u32

	// A verdict.
	atRank        = 16 // u32
	atIncarnation = 20 // u32
	atGrounds     = 24 // u32: whether it is proved, and witnessed
	atCode        = 28 // u32

	atNotice = 16 // u32 kind, u32 epoch, 3 × u64

	atFrameMask = 16 // 4 × u64, of a status: bit i is frame ack+1+i

	maxBodySize  = 40
	checksumSize = 8
)

// headerSize holds the length of each kind's header, without checksums.
var headerSize = [256]uint8{
	kindEager: 40, kindFirst: 48, kindNext: 16, kindAnnounce: 56,
	kindAccept: 40, kindDone: 32, kindRefuse: 32, kindWithdraw: 40, kindReserved: 32, kindRetract: 32,
	kindAskRoom: 16, kindRoom: 24, kindRevoke: 24, kindStray: 24, kindRemote: 56, kindReplay: 48,
	kindDeath: 32, kindLeavers: 16, kindLeave: 32, kindRelease: 32, kindGoodbye: 16,
	kindChunk: 40, kindChunkAck: 56, kindStatus: 48, kindTrial: 32, kindDismissal: 32,
}

type flags uint8

const (
	flagEcho    flags = 1 << iota // see bml.Stamp
	flagAckNow                    // answer at once, on this path
	flagDoubt                     // see bml.AlertProbe
	flagPlacing                   // part of a chunk has arrived since the last acknowledgement
)

// The reasons for a refusal.
const (
	refusedWithdrawn = iota
	refusedRevoked
	refusedClosed
	refusedRemoved
)

var le = binary.LittleEndian

// leadingWord returns the first eight bytes of a header.
func leadingWord(k kind, f flags, s bml.Stamp, sequence uint32) uint64 {
	if s.Echo {
		f |= flagEcho
	}
	return uint64(k) | uint64(f)<<8 | uint64(s.Losses)<<16 | uint64(sequence)<<32
}

func stampOf(word uint64) bml.Stamp {
	return bml.Stamp{Echo: flags(word>>8)&flagEcho != 0, Losses: uint16(word >> 16)}
}

func (h header) kind() kind       { return kind(h[0]) }
func (h header) flags() flags     { return flags(h[1]) }
func (h header) sequence() uint32 { return le.Uint32(h[4:]) }

func (h header) u32(at int) uint32       { return le.Uint32(h[at:]) }
func (h header) u64(at int) uint64       { return le.Uint64(h[at:]) }
func (h header) putU64(at int, v uint64) { le.PutUint64(h[at:], v) }

// A body is the part of a header that stays the same when it is sent again.
type body [maxBodySize]byte

func (b *body) putU32(at int, v uint32) { le.PutUint32(b[at-prefixSize:], v) }
func (b *body) putU64(at int, v uint64) { le.PutUint64(b[at-prefixSize:], v) }

// seal appends the checksums, for which h has the capacity.
func (h header) seal(payload []byte) header { return h.sealSum(crc.Sum(payload)) }

func (h header) sealSum(payloadSum uint32) header {
	h = le.AppendUint32(h, payloadSum)
	return le.AppendUint32(h, crc.Sum(h))
}

// sound reports whether a sealed header is as it was sent.
func (h header) sound() bool {
	n := len(h) - 4
	return len(h) >= prefixSize+checksumSize && crc.Sum(h[:n]) == h.u32(n)
}

// covers reports whether a payload is the one that a sound header was sealed with.
func (h header) covers(payload []byte) bool { return h.hasSum(crc.Sum(payload)) }

func (h header) hasSum(payloadSum uint32) bool { return payloadSum == h.u32(len(h)-checksumSize) }

// after reports whether a comes after b, among numbers that wrap.
func after(a, b uint32) bool { return int32(a-b) > 0 }
