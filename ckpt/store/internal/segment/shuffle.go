package segment

import "encoding/binary"

// An array of numbers seldom repeats itself, but the high bytes of its elements do. Shuffling
// brings those together. A width of 8 serves narrower numbers too, and structs of them.
const width = 8

// numeric reports whether a sample of a piece has a place at which most words have the byte of the
// word before. Text and noise have none.
func numeric(piece []byte) bool {
	const samples = 64
	var same [width]int
	step, taken := max(len(piece)/samples/width, 1)*width, 0
	for at := width; at+width <= len(piece); at += step {
		taken++
		for place := range same {
			if piece[at+place] == piece[at+place-width] {
				same[place]++
			}
		}
	}
	for _, n := range same {
		if 2*n > taken {
			return true
		}
	}
	return false
}

// shuffle fills out with the first byte of each word of in, then the second of each, and so on.
// The bytes after the last whole word stay where they are.
func shuffle(out, in []byte) {
	n := len(in) / width
	for i := range n {
		word := binary.LittleEndian.Uint64(in[i*width:])
		out[i], out[n+i], out[2*n+i], out[3*n+i] = byte(word), byte(word>>8), byte(word>>16), byte(word>>24)
		out[4*n+i], out[5*n+i], out[6*n+i], out[7*n+i] = byte(word>>32), byte(word>>40), byte(word>>48), byte(word>>56)
	}
	copy(out[n*width:], in[n*width:])
}

// unshuffle undoes shuffle.
func unshuffle(out, in []byte) {
	n := len(in) / width
	for i := range n {
		word := out[i*width:][:width]
		word[0], word[1], word[2], word[3] = in[i], in[n+i], in[2*n+i], in[3*n+i]
		word[4], word[5], word[6], word[7] = in[4*n+i], in[5*n+i], in[6*n+i], in[7*n+i]
	}
	copy(out[n*width:], in[n*width:])
}
