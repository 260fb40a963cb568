package segment

import (
	"testing"
	"unsafe"
)

func TestAllToAllOf256RanksFitsIn512MiB(t *testing.T) {
	const ranks = 256
	if total := ranks * Size(Slots(ranks)); total >= 512<<20 {
		t.Errorf("the segments take %d MiB", total>>20)
	}
}

func TestPartsAreAlignedAndApart(t *testing.T) {
	const slots = largeSlots + 3
	s := make(Segment, Size(slots))
	end := uintptr(0)
	check := func(name string, start unsafe.Pointer, size uintptr) {
		t.Helper()
		at := uintptr(start) - uintptr(unsafe.Pointer(&s[0]))
		if at < end || at%lines != 0 {
			t.Errorf("%s is at %d, and the part before it ends at %d", name, at, end)
		}
		end = at + size
	}
	check("header", unsafe.Pointer(s.Header()), unsafe.Sizeof(Header{}))
	check("regions", unsafe.Pointer(s.Regions()), unsafe.Sizeof(*s.Regions()))
	check("pool", unsafe.Pointer(&s.Pool()[0]), uintptr(len(s.Pool())))
	for slot := range slots {
		check("flags", unsafe.Pointer(s.Flags(slot)), unsafe.Sizeof(Flags{}))
		check("ring", unsafe.Pointer(&s.Ring(slot)[0]), uintptr(len(s.Ring(slot))))
	}
	if end != uintptr(len(s)) {
		t.Errorf("the parts end at %d of %d bytes", end, len(s))
	}
}
