package stream

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/testing/railtest"
)

// A narrow wire takes as much of each write as room says.
type narrow struct {
	wire
	room    func() int
	written []byte
	writes  int
}

func (w *narrow) write(a, b []byte) (int, error) {
	n := min(len(a)+len(b), w.room())
	a = a[:min(n, len(a))]
	w.written = append(append(w.written, a...), b[:n-len(a)]...)
	w.writes++
	return n, nil
}

func (*narrow) unwritten() int { return 0 }

func TestShortWritesLoseAndRepeatNothing(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 2))
		w := &narrow{room: func() int { return random.IntN(1 << random.IntN(18)) }}
		l := &link{wire: w, out: outbox{shelf: new(shelf)}}
		var want []byte
		for i := range 50 {
			f := &btl.Frame{Header: []byte{byte(i)}, Payload: railtest.Pattern(i, random.IntN(1<<random.IntN(18))), More: i < 49 && random.IntN(2) == 0}
			want = append(want, encode(f)...)
			if !l.out.add(f) {
				l.write()
			}
			if l.out.settle() {
				clear(f.Payload)
			}
			for l.blocked {
				l.write()
			}
		}
		if !bytes.Equal(w.written, want) || cap(l.out.buf) > ownLimit {
			t.Fatalf("seed %d: wrote %d bytes for %d, or others; the idle link keeps %d", seed, len(w.written), len(want), cap(l.out.buf))
		}
	}
}

func TestFramesWithMoreShareAWrite(t *testing.T) {
	w := &narrow{room: func() int { return 1 << 30 }}
	m := &module{links: map[int]*link{1: {rank: 1, wire: w, out: outbox{shelf: new(shelf)}}}}
	f := &btl.Frame{Header: make([]byte, 24), More: true}
	for range gatherLimit/32 + 10 {
		if result, err := m.Send(1, f); result != btl.Copied || err != nil {
			t.Fatal(result, err)
		}
	}
	m.Flush()
	m.Flush()
	if w.writes != 2 || len(w.written) != gatherLimit+320 {
		t.Errorf("%d writes of %d bytes in all, want one at the limit and one for Flush", w.writes, len(w.written))
	}
}
