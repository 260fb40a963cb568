package datatype

// This file has the package's only use of unsafe. One side of each copy is a slice, whose
// length is checked once for the whole loop. The other is the program's memory, which Go
// neither moves nor frees, and for which the program vouches by naming it in a call.

import (
	"unsafe"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
)

// A strided is the place of a first block, and the distance to each next one.
type strided struct {
	first  unsafe.Pointer
	stride int
}

func (s strided) block(i int) unsafe.Pointer { return unsafe.Add(s.first, i*s.stride) }

// moveStrided moves count blocks of size bytes, which are stride bytes apart in the
// program's memory and packedStride apart in packed.
func (d direction) moveStrided(at abi.Addr, stride int, packed []byte, packedStride, size, count int) {
	if count == 0 {
		return
	}
	_ = packed[(count-1)*packedStride+size-1]
	dst := strided{unsafe.Pointer(&packed[0]), packedStride}
	src := strided{unsafe.Pointer(abi.At[byte](at)), stride}
	if d == unpacking {
		dst, src = src, dst
	}
	switch size {
	case 1:
		copyBlocks[[1]byte](dst, src, count)
	case 2:
		copyBlocks[[2]byte](dst, src, count)
	case 4:
		copyBlocks[[4]byte](dst, src, count)
	case 8:
		copyBlocks[[8]byte](dst, src, count)
	case 12:
		copyBlocks[[12]byte](dst, src, count)
	case 16:
		copyBlocks[[16]byte](dst, src, count)
	default:
		for i := range count {
			copy(unsafe.Slice((*byte)(dst.block(i)), size), unsafe.Slice((*byte)(src.block(i)), size))
		}
	}
}

// copyBlocks is compiled once for each size of block, to a loop that calls nothing.
func copyBlocks[Block any](dst, src strided, count int) {
	for i := range count {
		*(*Block)(dst.block(i)) = *(*Block)(src.block(i))
	}
}
