package crc

import (
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"testing"
)

func noise(n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func TestAgreesWithTheStandardLibrary(t *testing.T) {
	data, r := noise(600<<10), rand.New(rand.NewPCG(1, 2))
	check := func(n int) {
		part, sum := data[r.IntN(64):][:n], r.Uint32()
		if got, want := Update(sum, part), crc32.Update(sum, castagnoli, part); got != want {
			t.Fatalf("%d bytes after %#x: got %#x, want %#x", n, sum, got, want)
		}
	}
	for n := range 9000 {
		check(n)
	}
	for range 200 {
		check(r.IntN(len(data) - 64))
	}
	if got := Sum([]byte("123456789")); got != 0xe3069283 {
		t.Errorf("the check value is %#x", got)
	}
}

func BenchmarkSum(b *testing.B) {
	for _, size := range []int{4 << 10, 64 << 10} {
		data := noise(size)
		b.Run(fmt.Sprintf("ours/%d", size), func(b *testing.B) {
			b.SetBytes(int64(size))
			for b.Loop() {
				Sum(data)
			}
		})
		b.Run(fmt.Sprintf("standard/%d", size), func(b *testing.B) {
			b.SetBytes(int64(size))
			for b.Loop() {
				crc32.Checksum(data, castagnoli)
			}
		})
	}
}
