package match

import (
	"runtime"
	"testing"
	"weak"
)

const burst = 1 << 19

func TestAMessageThatOutlivesABurstDoesNotKeepItsIndex(t *testing.T) {
	var (
		entries Entries
		q       Unexpected
	)
	defer entries.Release()
	for tag := range uint32(burst) {
		r := entries.New()
		entries.At(r).Key = KeyOf(1, tag)
		q.Add(&entries, r)
	}
	for tag := uint32(burst - 1); tag > 0; tag-- {
		r := q.Find(&entries, KeyOf(1, tag))
		if r == 0 || entries.At(r).Key.Tag() != tag {
			t.Fatalf("the message with tag %d is lost", tag)
		}
		q.Remove(&entries, r)
		entries.Free(r)
	}
	if slots := len(q.indexes[exact].slots); slots > idleSlots {
		t.Errorf("one message keeps %d slots", slots)
	}
}

func TestAReceiveThatOutlivesABurstDoesNotKeepItsTable(t *testing.T) {
	var q Posted[int]
	receives := make([]Receive[int], burst)
	for tag := range receives {
		q.Add(&receives[tag], KeyOf(1, uint32(tag)))
	}
	for tag := burst - 1; tag > 0; tag-- {
		if q.Find(KeyOf(1, uint32(tag))) != &receives[tag] {
			t.Fatalf("the receive with tag %d is lost", tag)
		}
		q.Remove(&receives[tag])
	}
	if len(q.buckets) > idleSlots {
		t.Errorf("one receive keeps %d buckets", len(q.buckets))
	}
}

func TestARemovedReceiveKeepsNoOtherAlive(t *testing.T) {
	for _, hashed := range []bool{false, true} {
		var q Posted[int]
		kept, dropped, last := new(Receive[int]), new(Receive[int]), new(Receive[int])
		for _, r := range []*Receive[int]{kept, dropped, last} {
			q.Add(r, KeyOf(1, 0))
		}
		if hashed {
			q.Find(KeyOf(1, 1))
		}
		q.Remove(kept)
		q.Remove(dropped)
		watched := weak.Make(dropped)
		runtime.GC()
		if watched.Value() != nil {
			t.Errorf("it is alive; hashed: %v", hashed)
		}
		runtime.KeepAlive(kept)
	}
}
