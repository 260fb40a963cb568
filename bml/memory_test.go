package bml

import (
	"errors"
	"slices"
	"testing"

	"github.com/railyard-mpi/railyard/btl"
)

// fakeMemory is remote memory that can be registered and allocated, and no more.
type fakeMemory struct {
	btl.Memory
	allocates, refuses bool
	asked, freed       int
}

func (m *fakeMemory) Register([]byte, btl.Access) (btl.Key, error) {
	m.asked++
	if m.refuses {
		return btl.Key{}, errTest
	}
	return btl.Key{1}, nil
}

func (m *fakeMemory) Alloc(size int) ([]byte, error) {
	if !m.allocates {
		return nil, errors.ErrUnsupported
	}
	return make([]byte, size), nil
}

func (m *fakeMemory) Free([]byte) error {
	m.freed++
	return nil
}

// sharedMemory returns a link that shares memory and carries no frames.
func sharedMemory(name string) *link {
	return &link{name: name, memory: new(fakeMemory), info: btl.Info{SharesMemory: true, Polled: true}}
}

func TestRemoteMemoryOnAStandbyIsUsedOnlyAfterAFailover(t *testing.T) {
	rdma := network("rdma", 1)
	rdma.memory = new(fakeMemory)
	s := tell(t, network("tcp", 2), rdma, sharedMemory("xpmem"))
	s.roles(1, "active, standby, memory only")
	expect := func(want ...string) {
		t.Helper()
		var got []string
		for p := range s.route().MemoryPaths() {
			got = append(got, p.Rail())
		}
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	expect("xpmem")
	s.fail("tcp", 1, btl.ScopePath)
	expect("rdma", "xpmem")
	s.fail("xpmem", 1, btl.ScopePath)
	expect("rdma")
}

func TestABufferIsRegisteredWithTheRailThatAllocatedItOrElseTheFirstThatTakesIt(t *testing.T) {
	first, second := new(fakeMemory), &fakeMemory{allocates: true}
	a, b := network("a", 1), network("b", 1)
	a.memory, b.memory = first, second
	s := tell(t, a, b)
	expect := func(buf []byte, want btl.Memory) {
		t.Helper()
		var got btl.Memory
		if p, _ := s.route().Register(buf, btl.Readable); p != nil {
			got = p.Memory()
		}
		if got != want {
			t.Errorf("it is registered with %+v, want %+v", got, want)
		}
	}
	buf, free, err := s.Alloc(8)
	if err != nil {
		t.Fatal(err)
	}
	expect(buf[2:4], second)
	expect(make([]byte, 8), first)

	second.refuses = true
	expect(buf, first)
	first.refuses = true
	expect(buf, nil)
	if second.asked != 3 {
		t.Errorf("the second rail was asked %d times in three calls", second.asked)
	}

	first.refuses, second.refuses = false, false
	if err := free(buf); err != nil || second.freed != 1 {
		t.Errorf("got %v, and it was freed %d times", err, second.freed)
	}
	expect(buf, first)

	s.fail("b", -1, btl.ScopeModule)
	if _, _, err := s.Alloc(8); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("with no rail that allocates, got %v", err)
	}
}

func TestMemoryIsExposedFromTheFirstFrameUntilItsPathFails(t *testing.T) {
	s := tell(t, network("tcp", 1), sharedMemory("xpmem"))
	r := s.route()
	before := r.MemoryExposed()
	r.Best().Send(&btl.Frame{})
	during := r.MemoryExposed()
	s.fail("xpmem", 1, btl.ScopePath)
	if before || !during || r.MemoryExposed() || !r.CanShareMemory() {
		t.Errorf("exposed before: %v, during: %v, after: %v; can share: %v", before, during, r.MemoryExposed(), r.CanShareMemory())
	}
}
