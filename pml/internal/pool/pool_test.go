package pool

import (
	"errors"
	"reflect"
	"testing"

	"pgregory.net/rapid"

	"github.com/railyard-mpi/railyard/internal/memory"
)

func TestBytesAreAlignedAtEverySize(t *testing.T) {
	for size := 1; size < 1<<17; size += 1 + size/16 {
		buf, err := Bytes(size)
		if at := reflect.ValueOf(buf).Pointer(); err != nil || len(buf) != size || at%align != 0 {
			t.Fatalf("for %d it gives %d bytes at %x, and %v", size, len(buf), at, err)
		}
	}
}

func TestMoreBytesThanThereAreIsAnError(t *testing.T) {
	if _, err := Bytes(1 << 60); !errors.Is(err, memory.ErrExhausted) {
		t.Errorf("got %v", err)
	}
}

func TestSparesComeBackAsTheyWerePutUntilTheyAreTrimmed(t *testing.T) {
	var s Spares[int]
	for n := 1; n <= 3; n++ {
		s.Put(&n)
	}
	s.Trim(10)
	if got := *s.Get(); got == 0 {
		t.Error("a value was let go though there were few")
	}
	s.Trim(1)
	if kept, fresh := *s.Get(), *s.Get(); kept == 0 || fresh != 0 {
		t.Errorf("after trimming to one it gives %d and %d", kept, fresh)
	}
}

func TestANameStandsForOneValueAndAnyOtherNumberForNone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var names Names[int]
		want, most := make(map[uint32]*int), 0
		for range 50 {
			name, v := rapid.Uint32Range(0, 8).Draw(t, "name"), new(int)
			switch step := rapid.IntRange(0, 3).Draw(t, "step"); {
			case step == 0:
				name = names.Add(v)
				most = max(most, len(want)+1)
				if name == 0 || want[name] != nil || int(name) > most {
					t.Fatalf("it gives the name %d, with %v in use", name, want)
				}
				want[name] = v
			case want[name] == nil:
				names.Trim()
			case step == 1:
				names.Set(name, v)
				want[name] = v
			default:
				names.Remove(name)
				delete(want, name)
			}
			for _, name := range []uint32{name, 0, 1, 1<<32 - 1} {
				if names.Get(name) != want[name] || names.Len() != len(want) {
					t.Fatalf("%d of %d names stands for %p, want %v", name, names.Len(), names.Get(name), want)
				}
			}
		}
	})
}

func TestNamesGiveBackTheirMemoryOnceNoneIsInUse(t *testing.T) {
	var names Names[int]
	names.Remove(names.Add(new(int)))
	names.Trim()
	if cap(names.values)+cap(names.free) != 0 {
		t.Errorf("it keeps %+v", names)
	}
}
