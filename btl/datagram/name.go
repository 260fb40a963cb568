package datagram

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/railyard-mpi/railyard/btl"
)

// A name says which module of a job is at one end. On the wire it is its fields in
// order, little-endian.
type name struct {
	rank, incarnation uint32
	rail              uint8
}

func nameOf(rank int, incarnation uint32, rail int) (name, error) {
	if rank < 0 || rank > math.MaxInt32 || rail < 0 || rail >= btl.MaxRails {
		return name{}, fmt.Errorf("datagram: there is no rail %d of rank %d: the limits are %d and %d", rail, rank, btl.MaxRails-1, math.MaxInt32)
	}
	return name{uint32(rank), incarnation, uint8(rail)}, nil
}

func (n name) append(b []byte) []byte {
	b = binary.LittleEndian.AppendUint32(b, n.rank)
	return append(binary.LittleEndian.AppendUint32(b, n.incarnation), n.rail)
}

func parseName(b []byte) name {
	return name{binary.LittleEndian.Uint32(b), binary.LittleEndian.Uint32(b[4:]), b[8]}
}

func (n name) String() string {
	return fmt.Sprintf("rank %d (incarnation %d, rail %d)", n.rank, n.incarnation, n.rail)
}
