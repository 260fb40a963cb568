package stream

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/railyard-mpi/railyard/btl"
)

// On the wire a frame is a prefix, its header and its payload. The prefix is two
// little-endian words of 32 bits:
//
//	lengths   bits 0-23 the payload's, bits 24-30 the header's, bit 31 Bulk
//	check     a one-to-one function of lengths
//
// Without the check, a damaged length would leave the reader waiting for bytes
// that never come, where no checksum of the layers above could notice.
//
// A prefix whose lengths are 0 is a goodbye. Nothing follows it, and its reader answers
// by closing the connection.
const (
	prefixSize  = 8
	headerShift = 24
	bulkBit     = 1 << 31
)

var errDamaged = errors.New("the stream is damaged")

type prefix struct {
	header, payload int
	bulk            bool
}

func check(lengths uint32) uint32 { return ^lengths * 0x9e3779b1 }

// appendHead appends all of a frame but its payload.
func appendHead(b []byte, f *btl.Frame) []byte {
	lengths := uint32(len(f.Payload)) | uint32(len(f.Header))<<headerShift
	if f.Bulk {
		lengths |= bulkBit
	}
	b = binary.LittleEndian.AppendUint64(b, uint64(lengths)|uint64(check(lengths))<<32)
	return append(b, f.Header...)
}

func appendGoodbye(b []byte) []byte { return appendHead(b, new(btl.Frame)) }

// parsePrefix returns errHungUp for a goodbye.
func parsePrefix(b []byte, maxPayload int) (prefix, error) {
	lengths := binary.LittleEndian.Uint32(b)
	if binary.LittleEndian.Uint32(b[4:]) != check(lengths) {
		return prefix{}, fmt.Errorf("%w: a frame's lengths fail their check", errDamaged)
	}
	p := prefix{
		header:  int(lengths &^ bulkBit >> headerShift),
		payload: int(lengths & (1<<headerShift - 1)),
		bulk:    lengths&bulkBit != 0,
	}
	if !fits(p.header, p.payload, maxPayload) {
		if lengths == 0 {
			return prefix{}, errHungUp
		}
		return prefix{}, fmt.Errorf("%w: %w", errDamaged, sizeError(p.header, p.payload, maxPayload))
	}
	return p, nil
}

func fits(header, payload, maxPayload int) bool {
	return header >= 1 && header <= btl.MaxHeader && payload <= maxPayload
}

func sizeError(header, payload, maxPayload int) error {
	return fmt.Errorf("a frame has a header of %d bytes and a payload of %d; the limits are 1 to %d, and %d",
		header, payload, btl.MaxHeader, maxPayload)
}
