package pml

import (
	"bytes"
	"testing"
)

func FuzzBallot(f *testing.F) {
	f.Add(appendCounts([]byte{ballotCounts}, []count{{1, 2, 3}}))
	f.Add([]byte{ballotFailed, 1, 'x'})
	f.Fuzz(func(t *testing.T, ballot []byte) {
		var l link
		if err := l.take(ballot, 3); err == nil && !l.drained && !bytes.Equal(appendCounts([]byte{ballotCounts}, l.counts), ballot) {
			t.Fatalf("%x was read as %v", ballot, l.counts)
		}
	})
}
