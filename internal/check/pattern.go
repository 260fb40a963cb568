package check

import (
	"bytes"
	"encoding/binary"
	"fmt"
)

// A pattern is the contents of one buffer. Its words differ from each other and from those of
// every other pattern, so that bytes which are stale or misplaced show as well as damaged ones.
type pattern uint64

// patternOf returns what a rank sends in one round of a check. No round has more than 2^28 words.
func patternOf(round, rank int) pattern { return pattern(2*round+rank+1) << 28 }

// fill writes the pattern's first bytes to buf.
func (p pattern) fill(buf []byte) {
	const odd = 0x9e3779b97f4a7c15
	word := uint64(p) * odd
	for ; len(buf) >= 8; buf = buf[8:] {
		binary.LittleEndian.PutUint64(buf, word^word>>32)
		word += odd
	}
	var last [8]byte
	binary.LittleEndian.PutUint64(last[:], word^word>>32)
	copy(buf, last[:])
}

// verify returns an error unless every byte of buf is as fill writes it.
func (p pattern) verify(buf []byte) error {
	var (
		block [4096]byte
		wrong int
		first string
	)
	for at := 0; at < len(buf); at += len(block) {
		got := buf[at:min(at+len(block), len(buf))]
		want := block[:len(got)]
		(p + pattern(at/8)).fill(want)
		if bytes.Equal(got, want) {
			continue
		}
		for i := range got {
			if got[i] == want[i] {
				continue
			}
			if wrong == 0 {
				first = fmt.Sprintf("byte %d is %#02x, not %#02x", at+i, got[i], want[i])
			}
			wrong++
		}
	}
	if wrong > 0 {
		return fmt.Errorf("%d of %d bytes are wrong: %s", wrong, len(buf), first)
	}
	return nil
}
