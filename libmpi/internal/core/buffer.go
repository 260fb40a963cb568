package core

import (
	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/datatype"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
	"github.com/railyard-mpi/railyard/libmpi/internal/scratch"
)

// A Buffer is the data that an address, a count and a datatype name, in packed form.
// The zero Buffer has no data.
type Buffer struct {
	// Bytes is the program's own memory if the data is contiguous there, and otherwise a copy.
	Bytes []byte

	// These are set only for a copy.
	space  *scratch.Space
	layout *datatype.Type
	addr   abi.Addr
	count  int
}

// lookupBufferType is lookupDatatype for the type of a buffer. Programs give MPI_DATATYPE_NULL for one
// that has no elements, and MPICH lets them.
func (l *Library) lookupBufferType(h abi.Datatype, count int) (*Datatype, error) {
	if count == 0 && h == abi.DATATYPE_NULL {
		h = abi.BYTE
	}
	return l.lookupDatatype(h)
}

// checkBuffer returns the packed size of a buffer, or what is wrong with it.
func checkBuffer(addr abi.Addr, count int, t *Datatype) (int, error) {
	size, err := t.packedSize(count)
	if size == 0 {
		return 0, err
	}
	lo, _, err := t.Span(count)
	switch {
	case err != nil:
		return 0, err
	case addr == abi.IN_PLACE:
		return 0, fault.New(abi.ERR_BUFFER, "this buffer cannot be MPI_IN_PLACE")
	case addr.Add(lo).IsNull():
		return 0, fault.New(abi.ERR_BUFFER, "the buffer is NULL or MPI_BOTTOM, but has %d bytes of data and no absolute addresses in its datatype", size)
	}
	return size, nil
}

// recvBuffer returns a buffer whose bytes, if they are a copy, are arbitrary. It must be released.
func recvBuffer(addr abi.Addr, count int, t *Datatype) (Buffer, error) {
	size, err := checkBuffer(addr, count, t)
	if err != nil {
		return Buffer{}, err
	}
	if t.Contiguous(count) {
		return Buffer{Bytes: addr.Add(t.TrueLB()).Bytes(size)}, nil
	}
	space, err := scratch.Get(size)
	if err != nil {
		return Buffer{}, err
	}
	return Buffer{Bytes: space.Bytes, space: space, layout: t.Type, addr: addr, count: count}, nil
}

// sendBuffer returns a buffer whose bytes are the program's data. It must be released.
func sendBuffer(addr abi.Addr, count int, t *Datatype) (Buffer, error) {
	b, err := recvBuffer(addr, count, t)
	b.Pack()
	return b, err
}

// Copied reports whether the bytes are a copy. If not, the other methods do nothing.
func (b *Buffer) Copied() bool { return b.space != nil }

// Pack fills the copy from the program's memory.
func (b *Buffer) Pack() {
	if b.Copied() {
		b.layout.Pack(b.space.Bytes, b.addr, b.count)
	}
}

// Unpack stores the first n bytes of the copy, or all if it has fewer, in the program's memory.
func (b *Buffer) Unpack(n int) {
	if b.Copied() {
		b.layout.Unpack(b.space.Bytes[:min(n, len(b.space.Bytes))], b.addr, b.count)
	}
}

// Release gives the copy back, once nothing uses its bytes. Of several Buffers that share a
// copy, only one may be released.
func (b *Buffer) Release() {
	if b.Copied() {
		b.space.Release()
		*b = Buffer{}
	}
}
