package check

import (
	"slices"
	"testing"
)

func TestEveryByteOfAPatternIsCompared(t *testing.T) {
	p, buf := patternOf(1, 0), make([]byte, 4096+13)
	p.fill(buf)
	if err := p.verify(buf); err != nil {
		t.Fatal(err)
	}
	for i := range buf {
		buf[i] ^= 1
		if p.verify(buf) == nil {
			t.Fatalf("a wrong byte at %d went unseen", i)
		}
		buf[i] ^= 1
	}
}

func TestStaleAndMisplacedBytesDoNotPass(t *testing.T) {
	p, buf := patternOf(1, 0), make([]byte, 8192)
	p.fill(buf)
	if patternOf(2, 0).verify(buf) == nil || patternOf(1, 1).verify(buf) == nil {
		t.Error("it passes for another round's, or another rank's")
	}
	if p.verify(slices.Concat(buf[4096:], buf[:4096])) == nil {
		t.Error("it passes with its pages exchanged")
	}
}

func TestSizesLieOnBothSidesOfEitherEndsThresholds(t *testing.T) {
	p := pair{ends: [2]rail{{Thresholds: []int{0, 500}}, {Thresholds: []int{900, 1 << 20}}}}
	want := []int{0, 1, 8, 100, 499, 500, 501, 899, 900, 901, 1<<20 - 1, 1 << 20}
	if got := sizesFor(p, 1<<20); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
