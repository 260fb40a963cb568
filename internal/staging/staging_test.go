package staging

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"pgregory.net/rapid"

	"github.com/railyard-mpi/railyard/internal/strided"
)

// column returns a view of n bytes that lie a stride apart.
func column(n, stride int) *strided.View {
	shape, _ := strided.Vector(n*stride, n, 1, stride)
	v := new(strided.View)
	v.Set(make([]byte, n*stride), 1, &shape)
	return v
}

func TestAMessageReachesItsViewWhicheverWayEachPartComes(t *testing.T) {
	var pool Pool
	rapid.Check(t, func(t *rapid.T) {
		const room = 40
		v := column(room, rapid.SampledFrom([]int{2, wideSpan / 16}).Draw(t, "stride"))
		c, err := pool.Get(v)
		if err != nil {
			t.Fatal(err)
		}
		defer c.Release()
		noise := rand.NewChaCha8([32]byte{rapid.Byte().Draw(t, "noise")})
		for range 2 {
			c.Expect()
			message := make([]byte, rapid.IntRange(0, room).Draw(t, "length"))
			_, _ = noise.Read(message)
			for at := 0; at < len(message); {
				end := rapid.IntRange(at+1, len(message)).Draw(t, "end")
				if rapid.Bool().Draw(t, "straight") {
					c.Store(at, message[at:end])
				} else {
					copy(c.Bytes[at:], message[at:end])
				}
				at = end
			}
			gathered, packed := make([]byte, len(message)), make([]byte, len(message))
			c.Gather(gathered)
			if !bytes.Equal(gathered, message) || c.Whole() && !bytes.HasPrefix(c.Bytes, message) {
				t.Fatalf("gathered %v from %v, want %v", gathered, c.Bytes, message)
			}
			c.Unpack(len(message))
			v.Pack(packed, 0, strided.Forward)
			if !bytes.Equal(packed, message) {
				t.Fatalf("the view has %v, want %v", packed, message)
			}
		}
	})
}

func TestOnlySweepsOverWideViewsTurnBack(t *testing.T) {
	var pool Pool
	wide, _ := pool.Keep(column(2, wideSpan))
	narrow, _ := pool.Keep(column(2, 2))
	for range 3 {
		if first := wide.order(); narrow.order() != strided.Forward || wide.order() == first {
			t.Fatal("a narrow view was swept backward, or a wide one twice in the same order")
		}
	}
}

func TestACacheLendsEachCopyOnceAndKeepsNoView(t *testing.T) {
	cache, random := Cache{Pool: new(Pool)}, rand.New(rand.NewPCG(1, 2))
	for range 50 {
		lent := make(map[*Copy]bool)
		for range 3 * cacheDepth {
			size := 1<<[]int{0, minShift, maxCachedShift}[random.IntN(3)] + random.IntN(2)
			c, err := cache.Get(column(size, 2))
			if err != nil || lent[c] || len(c.Bytes) != size {
				t.Fatalf("a copy of %d bytes is lent already or has another length, or the error is %v", size, err)
			}
			lent[c] = true
		}
		for c := range lent {
			cache.Put(c)
			if c.View().Memory() != nil {
				t.Fatal("a spare copy keeps the program's memory alive")
			}
		}
	}
}
