package wire

import (
	"math/bits"

	"github.com/zeebo/xxh3"

	"github.com/railyard-mpi/railyard/internal/encoding/crc"
)

// The checksum of a short payload is its CRC-32C, which is sure to catch up to five flipped bits, and
// any burst of up to 32. That of a longer one is made of the XXH3 of each block, which takes about a
// third of the time. It is sure of no error, and misses one in 2³².
const (
	shortPayload = 512
	sumBlock     = 32 << 10
)

// Sum returns the checksum of a payload.
func Sum(payload []byte) uint32 {
	var s RunningSum
	return s.End(payload)
}

// A RunningSum takes the checksum of a payload while that arrives. The zero RunningSum has taken nothing.
type RunningSum struct {
	taken int // bytes, in whole blocks
	state uint64
}

// Take takes what it can of the payload's first bytes, which must not change afterwards.
func (s *RunningSum) Take(start []byte) {
	for ; len(start)-s.taken >= sumBlock; s.taken += sumBlock {
		s.add(start[s.taken:][:sumBlock])
	}
}

// End takes the rest of the payload, and returns what Sum would.
func (s *RunningSum) End(payload []byte) uint32 {
	if len(payload) <= shortPayload {
		return crc.Sum(payload)
	}
	s.Take(payload)
	if s.taken < len(payload) {
		s.add(payload[s.taken:])
	}
	return uint32(s.state ^ s.state>>32)
}

// add is one-to-one in the state and in the block's hash, so no later block can hide a difference.
func (s *RunningSum) add(block []byte) {
	const odd = 0x9e3779b97f4a7c15
	s.state = (bits.RotateLeft64(s.state, 29) ^ xxh3.Hash(block)) * odd
}
