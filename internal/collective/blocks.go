package collective

import "iter"

// Blocks returns the bytes that belong to a rank, in an operation that has
// some for each.
type Blocks func(rank int) []byte

// measure returns the total length of the first n blocks, and a digest of
// their lengths for a header.
func (b Blocks) measure(n int) (total, digest int) {
	for rank := range n {
		length := len(b(rank))
		total += length
		digest = (digest*31 + length) % lengthModulus
	}
	return total, digest
}

// A division shares out a buffer's elements among ranks as evenly as can be.
type division struct {
	unit        int // bytes in an element
	each, extra int // every rank has each elements, and the first extra ranks one more
}

func divide(length, unit, ranks int) division {
	n := length / unit
	return division{unit, n / ranks, n % ranks}
}

// span returns the bytes of the ranks from lo up to hi.
func (d division) span(buf []byte, lo, hi int) []byte { return buf[d.offset(lo):d.offset(hi)] }
func (d division) block(buf []byte, rank int) []byte  { return d.span(buf, rank, rank+1) }
func (d division) offset(rank int) int                { return (rank*d.each + min(rank, d.extra)) * d.unit }

// A segment is a stretch of a large reduction that gives no rank a block longer
// than pieceLength.
type segment struct {
	division
	send, recv []byte
}

func (s segment) operands(rank int) []byte { return s.block(s.send, rank) }
func (s segment) results(rank int) []byte  { return s.block(s.recv, rank) }

func (c *call) segments(send, recv []byte, unit int) iter.Seq[segment] {
	return func(yield func(segment) bool) {
		length := c.size * whole(pieceLength, unit)
		for at := 0; at < len(send); at += length {
			in := part(send, at, length)
			if !yield(segment{divide(len(in), unit, c.size), in, part(recv, at, length)}) {
				return
			}
		}
	}
}

// part returns up to length bytes of buf from offset on, which may lie past
// its end.
func part(buf []byte, offset, length int) []byte {
	return buf[min(offset, len(buf)):min(offset+length, len(buf))]
}

// same reports whether two buffers that are not empty start at the same byte.
func same(a, b []byte) bool { return len(a) > 0 && len(b) > 0 && &a[0] == &b[0] }
