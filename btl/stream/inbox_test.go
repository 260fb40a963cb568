package stream

import (
	"bytes"
	"testing"

	"github.com/railyard-mpi/railyard/internal/testing/railtest"
)

func TestAnInboxKeepsOrderAndPacksShortReads(t *testing.T) {
	q, want := inbox{shelf: new(shelf)}, railtest.Pattern(1, 3*pumpStart)
	for i := 0; i < len(want); i += 8 {
		q.add(append(q.shelf.get(pumpStart), want[i:i+8]...))
	}
	if len(q.pieces) != 3 || q.size != len(want) {
		t.Fatalf("%d bytes lie in %d buffers", q.size, len(q.pieces))
	}
	var got []byte
	for buf := make([]byte, 1000); q.size > 0; {
		got = append(got, buf[:q.take(buf)]...)
	}
	if !bytes.Equal(got, want) || len(q.pieces) > 0 {
		t.Errorf("the bytes changed, or %d buffers were kept", len(q.pieces))
	}
}
