//go:build !race

package crc

import (
	"hash/crc32"

	"golang.org/x/sys/cpu"
)

const (
	// A block is a part that is folded by carry-less multiplication, and then
	// three parts for the CRC instruction, all worked on together.
	blockSize  = 4096
	streamSize = 640
	// batchSize bounds one call, since assembly cannot be preempted.
	batchSize = 64 * blockSize
)

var hasBlocks = cpu.X86.HasSSE42 && cpu.X86.HasAVX2 && cpu.X86.HasPCLMULQDQ && hasWideMultiply()

// Update returns the CRC32C of some bytes, whose own is sum, followed by data.
func Update(sum uint32, data []byte) uint32 {
	for hasBlocks && len(data) >= blockSize {
		n := min(len(data), batchSize) &^ (blockSize - 1)
		sum, data = ^blocks(^sum, data[:n], &constants), data[n:]
	}
	return crc32.Update(sum, castagnoli, data)
}

// multipliers holds the powers of x, modulo the polynomial, that blocks needs.
type multipliers struct {
	// folds move 16 bytes ahead by 128, 96, 64, 32 and 16 bytes.
	folds [5][2]uint64
	// shifts move a sum past one, two and three streams, and past a block.
	shifts [4]uint64
}

var constants = func() (m multipliers) {
	for i, distance := range []int{128, 96, 64, 32, 16} {
		m.folds[i] = [2]uint64{power(8*distance + 31), power(8*distance - 33)}
	}
	for i, distance := range []int{streamSize, 2 * streamSize, 3 * streamSize, blockSize} {
		m.shifts[i] = power(8*distance - 33)
	}
	return m
}()

// power returns x to the nth, with its bits reversed as the CRC has them.
func power(n int) uint64 {
	r := uint32(1) << 31
	for ; n >= 8; n -= 8 {
		r = r>>8 ^ castagnoli[byte(r)]
	}
	for range n {
		r = r>>1 ^ (r&1)*crc32.Castagnoli
	}
	return uint64(r)
}

// hasWideMultiply reports whether the processor has VPCLMULQDQ. Package cpu reports that
// only where there is also AVX-512.
func hasWideMultiply() bool

// blocks takes whole blocks into the register, which is the sum inverted.
//
//go:noescape
func blocks(register uint32, data []byte, m *multipliers) uint32
