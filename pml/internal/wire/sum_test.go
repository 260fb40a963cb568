package wire

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/railyard-mpi/railyard/internal/encoding/crc"
)

func noise(size int) []byte {
	b := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b) // it cannot fail
	return b
}

var summedSizes = []int{1, shortPayload, shortPayload + 1, sumBlock - 1, sumBlock, sumBlock + 1, 3*sumBlock + 77}

func TestARunningSumIsTheSumHoweverThePayloadArrives(t *testing.T) {
	for _, size := range summedSizes {
		for _, step := range []int{1000, sumBlock, 2*sumBlock + 1} {
			payload := noise(size)
			var s RunningSum
			for stored := step; stored <= size; stored += step {
				s.Take(payload[:stored])
			}
			if s.End(payload) != Sum(payload) {
				t.Errorf("the sum of %d bytes differs in steps of %d", size, step)
			}
		}
	}
}

func TestASumChangesWithABitAndWithTheOrderOfBlocks(t *testing.T) {
	for _, size := range summedSizes {
		for _, payload := range [][]byte{noise(size), make([]byte, size)} {
			sum := Sum(payload)
			for i := size - 1; i >= 0; i -= 1 + size/500 {
				payload[i] ^= 1 << (i % 8)
				if Sum(payload) == sum {
					t.Fatalf("a bit of byte %d of %d makes no difference", i, size)
				}
				payload[i] ^= 1 << (i % 8)
			}
		}
	}
	if b := noise(2 * sumBlock); Sum(b) == Sum(slices.Concat(b[sumBlock:], b[:sumBlock])) {
		t.Error("the order of two blocks makes no difference")
	}
}

func BenchmarkSum(b *testing.B) {
	for _, size := range []int{64, 4 << 10, 1 << 20} {
		for name, sum := range map[string]func([]byte) uint32{"payload": Sum, "CRC-32C": crc.Sum} {
			b.Run(fmt.Sprint(size, "/", name), func(b *testing.B) {
				payload := noise(size)
				b.SetBytes(int64(size))
				for b.Loop() {
					sum(payload)
				}
			})
		}
	}
}
