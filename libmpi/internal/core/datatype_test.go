package core

import (
	"strconv"
	"testing"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/table"
)

// namedHandles returns the handles of a datatype constant, by ABI.
func namedHandles(t *testing.T, c table.Constant) (handles [2]abi.Datatype) {
	for i, value := range c.Values {
		n, err := strconv.ParseUint(value.Text, 0, 32)
		if err != nil {
			t.Fatal(c.Name, err)
		}
		handles[i] = abi.Datatype(n)
	}
	return handles
}

func TestEveryNamedTypeHasItsSlotAndItsSize(t *testing.T) {
	constants, err := table.Constants()
	if err != nil {
		t.Fatal(err)
	}
	var l Library
	l.datatypes.init()
	var slots [2][namedSlots]abi.Datatype
	for _, c := range constants {
		if c.Type != "MPI_Datatype" || c.Name == "MPI_DATATYPE_NULL" {
			continue
		}
		handles := namedHandles(t, c)
		for i, h := range handles {
			if other := slots[i][namedSlot(h)]; other != 0 && other != h {
				t.Errorf("%s, %#x, has the slot of %#x", c.Name, h, other)
			}
			slots[i][namedSlot(h)] = h
		}
		h := handles[table.MPICH]
		if abi.Standard {
			h = handles[table.Standard]
		}
		named, err := l.lookupDatatype(h)
		if err != nil {
			t.Fatal(c.Name, err)
		}
		// MPICH's handles, but for those of the padded pairs, have the size in their second byte.
		if mpich := handles[table.MPICH]; mpich>>24 == 0x4c && named.Size() != int(mpich>>8&0xff) {
			t.Errorf("%s has the size %d", c.Name, named.Size())
		}
	}
}

func TestAContiguousBufferIsTheProgramsMemory(t *testing.T) {
	var l Library
	l.datatypes.init()
	ints, _ := l.lookupDatatype(abi.INT)
	memory := make([]byte, 1<<20) // It is too large for the stack, which may move.
	allocations := testing.AllocsPerRun(10, func() {
		b, err := sendBuffer(abi.AddrOf(memory), 3, ints)
		if err != nil || len(b.Bytes) != 12 || &b.Bytes[0] != &memory[0] {
			t.Fatal("the buffer is not the first 12 bytes:", err)
		}
		b.Release()
	})
	if allocations != 0 {
		t.Errorf("it took %v allocations", allocations)
	}
}
