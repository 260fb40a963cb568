package stream

import "slices"

// An inbox is a queue of the bytes that a pump has read and the module has not. They lie
// in buffers from the shelf, of which none is empty.
type inbox struct {
	shelf  *shelf
	pieces [][]byte
	taken  int // from the first piece
	size   int
}

// add takes over a buffer that is not empty. It copies the bytes if they fit behind the
// last, so that many short reads do not keep a buffer each.
func (q *inbox) add(b []byte) {
	q.size += len(b)
	last := len(q.pieces) - 1
	if last < 0 || cap(q.pieces[last])-len(q.pieces[last]) < len(b) {
		q.pieces = append(q.pieces, b)
		return
	}
	q.pieces[last] = append(q.pieces[last], b...)
	q.shelf.put(b)
}

// take moves the oldest bytes to b, and returns how many.
func (q *inbox) take(b []byte) (n int) {
	for n < len(b) && len(q.pieces) > 0 {
		first := q.pieces[0]
		copied := copy(b[n:], first[q.taken:])
		n += copied
		q.taken += copied
		if q.taken == len(first) {
			q.shelf.put(first)
			q.pieces, q.taken = slices.Delete(q.pieces, 0, 1), 0
		}
	}
	q.size -= n
	return n
}
