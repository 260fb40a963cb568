package stage

import (
	"errors"
	"testing"

	"github.com/railyard-mpi/railyard/transports/ofi/internal/fabric"
)

func TestSlotsAreDistinctBoundedAndFoundByContext(t *testing.T) {
	const size = 1000
	p, err := New[int](size, nil)
	if err != nil {
		t.Fatal(err)
	}
	for i := range MaxSlots {
		s, err := p.Get()
		if err != nil || len(s.Bytes) != 0 || cap(s.Bytes) != size {
			t.Fatalf("slot %d: %v", i, err)
		}
		s.Use, s.Bytes = i, s.Bytes[:size]
		s.Bytes[0], s.Bytes[size-1] = byte(i), byte(i)
	}
	for _, s := range p.All() {
		if s.Bytes[0] != byte(s.Use) || s.Bytes[size-1] != byte(s.Use) || p.Find(s.Context) != s || p.Find(s.Context+1) != nil {
			t.Fatalf("slot %d overlaps another, or is not found", s.Use)
		}
	}
	if p.Find(0) != nil || p.Find(p.base()+uintptr(len(p.arena))) != nil {
		t.Error("a foreign context found a slot")
	}
	if _, err := p.Get(); !errors.Is(err, errExhausted) {
		t.Errorf("beyond the limit: %v", err)
	}
	p.Put(p.All()[7])
	if s, err := p.Get(); err != nil || s != p.All()[7] || s.Use != 0 || len(s.Bytes) != 0 {
		t.Errorf("a slot did not come back clean: %v", err)
	}
	if err := p.Close(); err != nil {
		t.Fatal(err)
	}
}

func TestAFailedRegistrationIsReported(t *testing.T) {
	refused := errors.New("refused")
	p, err := New[int](1000, func([]byte) (*fabric.Registration, error) { return nil, refused })
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	if _, err := p.Get(); !errors.Is(err, refused) || len(p.All()) != 0 {
		t.Errorf("got %v, and %d slots", err, len(p.All()))
	}
}
