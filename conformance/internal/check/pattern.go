package check

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/atomic"
)

// Poison fills memory that must not be used. No pattern contains it.
const Poison = 0xDB

// period is prime, so that no power of two, and hence no misplaced chunk, maps
// a pattern onto itself.
const period = 65521

var noise = sync.OnceValue(func() []byte {
	b := make([]byte, period)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b) // it never fails
	return bytes.Repeat(bytes.ReplaceAll(b, []byte{Poison}, []byte{0}), 2)
})

// Line is what the pattern Text repeats.
const Line = "a frame in the clear\r\n"

// The seeds of some patterns that are not noise.
var (
	Zeros = Repeating([]byte{0})
	Ones  = Repeating([]byte{0xFF})
	Text  = Repeating([]byte(Line))
)

var (
	repeating  sync.Map // by seed, what makes its block
	lastRepeat atomic.Int64
)

// Repeating returns the seed of a pattern that repeats unit, which is not empty.
func Repeating(unit []byte) (seed int) {
	seed = math.MinInt + int(lastRepeat.Inc())
	repeating.Store(seed, sync.OnceValue(func() []byte { return bytes.Repeat(unit, period/len(unit)+1)[:period] }))
	return seed
}

func block(seed int) []byte {
	if makeBlock, ok := repeating.Load(seed); ok {
		return makeBlock.(func() []byte)()
	}
	return noise()[uint(seed)*257%period:][:period]
}

// Pattern returns size bytes that depend only on the seed.
func Pattern(seed, size int) []byte {
	buf := make([]byte, size)
	Fill(buf, seed)
	return buf
}

// Fill writes the seed's pattern to buf.
func Fill(buf []byte, seed int) {
	for want := block(seed); len(buf) > 0; {
		buf = buf[copy(buf, want):]
	}
}

// PatternDiff is [Diff] against the seed's pattern of the same length.
func PatternDiff(seed int, got []byte) string {
	want := block(seed)
	for at := 0; at < len(got); at += period {
		part := got[at:min(len(got), at+period)]
		if !bytes.Equal(part, want[:len(part)]) {
			return diffAt(at, want[:len(part)], part)
		}
	}
	return ""
}

// Poisoned returns size bytes of poison.
func Poisoned(size int) []byte { return bytes.Repeat([]byte{Poison}, size) }

// Spoil fills buf with poison.
func Spoil(buf []byte) {
	for n := copy(buf, []byte{Poison}); n < len(buf); n *= 2 {
		copy(buf[n:], buf[:n])
	}
}

// PoisonDiff is [Diff] against poison of the same length.
func PoisonDiff(got []byte) string {
	if bytes.Count(got, []byte{Poison}) == len(got) {
		return ""
	}
	return Diff(Poisoned(len(got)), got)
}

// Diff shows the first place where got is not want, or returns "".
func Diff(want, got []byte) string {
	if bytes.Equal(want, got) {
		return ""
	}
	return diffAt(0, want, got)
}

func diffAt(base int, want, got []byte) string {
	const window = 32
	at := 0
	for at < min(len(want), len(got)) && want[at] == got[at] {
		at++
	}
	return fmt.Sprintf("from byte %d (-want +got):\n%s", base+at,
		cmp.Diff(want[at:min(len(want), at+window)], got[at:min(len(got), at+window)]))
}
