// Under the race detector a sync.Pool drops some of what it is given, and so allocates.

//go:build !race

package core

import (
	"errors"
	"testing"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
)

// memory stands for a C program's. It is global, so that it does not move as a stack does.
var memory struct {
	data     [2]byte
	requests [2]abi.Request
	statuses [2]abi.Status
}

func TestMessagesOfPredefinedTypesAllocateNothing(t *testing.T) {
	t.Setenv("RAILYARD_TRANSPORTS", "self")
	l := New(0)
	if err := l.Init(0, 0); err != nil {
		t.Fatal(err)
	}
	c := l.comms.world
	bytes, err := l.lookupDatatype(abi.BYTE)
	if err != nil {
		t.Fatal(err)
	}
	out, in := abi.AddrOf(memory.data[:1]), abi.AddrOf(memory.data[1:])
	r, status := memory.requests[:], &memory.statuses[0]
	start := func() error {
		return errors.Join(l.Irecv(in, 1, bytes, 0, 0, c, nonblocking(&r[0])), l.Send(out, 1, bytes, 0, 0, c, nonblocking(&r[1])))
	}
	for name, calls := range map[string]func() error{
		"Send and Recv": func() error {
			return errors.Join(l.Send(out, 1, bytes, 0, 0, c, Form{}), l.Recv(in, 1, bytes, 0, 0, c, status))
		},
		"Sendrecv": func() error { return l.Sendrecv(out, 1, bytes, 0, 0, in, 1, bytes, 0, 0, c, status) },
		"Wait":     func() error { return errors.Join(start(), l.Wait(&r[0], status), l.Wait(&r[1], nil)) },
		"Waitall": func() error {
			return errors.Join(start(), l.Waitall(2, abi.ArrayAt[abi.Request](abi.AddrOf(r), ""), abi.ArrayAt[abi.Status](abi.AddrOf(memory.statuses[:]), "")))
		},
	} {
		allocations := testing.AllocsPerRun(200, func() {
			memory.data[0]++
			if err := calls(); err != nil || memory.data[1] != memory.data[0] {
				t.Fatalf("%s: got %v, and the bytes %v", name, err, memory.data)
			}
		})
		if allocations > 0 {
			t.Errorf("%s: %v allocations", name, allocations)
		}
	}
	if err := l.Finalize(); err != nil {
		t.Error(err)
	}
}
