package bulk

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestCopyDoesWhatTheBuiltInDoes(t *testing.T) {
	const room = 3 * minString
	random := rand.New(rand.NewPCG(1, 0))
	source := make([]byte, room)
	_, _ = rand.NewChaCha8([32]byte{}).Read(source)
	for range 5000 {
		to, from := random.IntN(64), random.IntN(64)
		end, src := to+random.IntN(room-to+1), source[from:from+random.IntN(room-from+1)]
		got, want := make([]byte, room), make([]byte, room)
		if n := Copy(got[to:end], src); n != copy(want[to:end], src) || !bytes.Equal(got, want) {
			t.Fatalf("%d bytes from offset %d to [%d:%d] gave %d, or the wrong bytes", len(src), from, to, end, n)
		}
	}
}
