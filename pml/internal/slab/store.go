package slab

// cellData is the payload of a cell. Cells of one size cannot fragment, so the
// memory held is a function of the sizes stored and of nothing else.
const cellData = 256

type cell struct {
	data [cellData]byte
	next Ref
}

// Footprint returns the memory that a Store uses for size bytes: the cells and
// their links.
func Footprint(size int) int { return int((uint(size) + cellData - 1) / cellData * (cellData + 4)) }

// A Store holds byte strings as chains of cells. A chain is named by its first
// cell, and the zero Ref is the empty chain. The zero Store is empty, and must
// be released after use.
type Store struct {
	cells Table[cell]
	// spare is a chain of the cells that have been given back. A whole chain
	// joins it in one step, and keeps its order for the next that is made.
	spare Ref
	used  int
}

// A Chain is a byte string that is being built.
type Chain struct {
	Head Ref
	Len  int
	tail Ref
}

// Append adds a copy of data to the end of c.
func (s *Store) Append(c *Chain, data []byte) {
	if at := c.Len % cellData; at != 0 {
		n := copy(s.cells.At(c.tail).data[at:], data)
		c.Len, data = c.Len+n, data[n:]
	}
	if len(data) == 0 {
		return
	}
	c.Len += len(data)
	s.used += (len(data) + cellData - 1) / cellData
	link, spare, r := &c.Head, s.spare, Ref(0)
	if c.tail != 0 {
		link = &s.cells.At(c.tail).next
	}
	for len(data) > 0 {
		var next *cell
		if spare != 0 {
			r, next = spare, s.cells.At(spare)
			spare = next.next
		} else {
			r = s.cells.New()
			next = s.cells.At(r)
		}
		*link, link = r, &next.next
		data = data[copy(next.data[:], data):]
	}
	*link, c.tail, s.spare = 0, r, spare
}

// Put returns the head of a new chain that holds a copy of data. It is quick for one cell.
func (s *Store) Put(data []byte) Ref {
	r := s.spare
	if uint(len(data)-1) >= cellData || r == 0 {
		var c Chain
		s.Append(&c, data)
		return c.Head
	}
	only := s.cells.At(r)
	s.spare, only.next = only.next, 0
	s.used++
	copy(only.data[:], data)
	return r
}

// Take is Read and then FreeFrom. It is quick for one cell.
func (s *Store) Take(head Ref, dst []byte) {
	if head == 0 {
		return
	}
	only := s.cells.At(head)
	if only.next != 0 || s.used <= s.cells.low {
		s.Read(head, dst)
		s.FreeFrom(head)
		return
	}
	only.next, s.spare = s.spare, head
	s.used--
	copy(dst, only.data[:])
}

// Read fills dst from the start of a chain that is at least as long.
func (s *Store) Read(head Ref, dst []byte) {
	for len(dst) > 0 {
		c := s.cells.At(head)
		dst, head = dst[copy(dst, c.data[:]):], c.next
	}
}

// Free gives a chain back.
func (s *Store) Free(c Chain) {
	if c.Head == 0 {
		return
	}
	s.cells.At(c.tail).next, s.spare = s.spare, c.Head
	s.used -= (c.Len + cellData - 1) / cellData
	if s.used < s.cells.low {
		s.trim()
	}
}

// trim hands the spare cells to the table, and has that give back what it can.
func (s *Store) trim() {
	if s.used == 0 {
		s.Release()
		return
	}
	for ; s.spare != 0; s.spare = s.cells.At(s.spare).next {
		s.cells.free = append(s.cells.free, s.spare)
	}
	s.cells.used = s.used
	s.cells.trim()
}

// FreeFrom gives back a chain of which only the head has been kept.
func (s *Store) FreeFrom(head Ref) {
	c := Chain{Head: head}
	for r := head; r != 0; r = s.cells.At(r).next {
		c.tail, c.Len = r, c.Len+cellData
	}
	s.Free(c)
}

// Release frees every chain and all the memory.
func (s *Store) Release() {
	s.cells.Release()
	*s = Store{}
}
