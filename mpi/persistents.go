package mpi

import (
	"cmp"
	"reflect"
	"slices"
	"sync"
	"weak"
)

// persistents is a runtime's persistent requests. It keeps none of them alive.
type persistents struct {
	mu  sync.Mutex
	all []weak.Pointer[Persistent]
	// index lists their buffers by address, and may have some whose requests have since gone.
	// It is nil from each add until the next use.
	index []lentBuffer
}

// A lentBuffer is where the buffer of a persistent request starts.
type lentBuffer struct {
	start uintptr
	// furthest is the request whose buffer ends last, of this one and those before it.
	furthest weak.Pointer[Persistent]
	end      uintptr // of that buffer
}

func addressOf(buf []byte) uintptr { return reflect.ValueOf(&buf[0]).Pointer() }

func (ps *persistents) add(p *Persistent) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if len(ps.all) == cap(ps.all) {
		ps.all = slices.DeleteFunc(ps.all, func(w weak.Pointer[Persistent]) bool { return w.Value() == nil })
		ps.all = slices.Grow(ps.all, len(ps.all)) // so that the sweeps are rare
	}
	ps.all = append(ps.all, weak.Make(p))
	ps.index = nil
}

// use reports whether any of them would read or write buf. A restart asks that of each of its
// variables, so only the first call looks at every request.
func (ps *persistents) use(buf []byte) bool {
	if len(buf) == 0 {
		return false
	}
	ps.mu.Lock()
	defer ps.mu.Unlock()
	start := addressOf(buf)
	for {
		if ps.index == nil {
			ps.reindex()
		}
		before, _ := slices.BinarySearchFunc(ps.index, start+uintptr(len(buf)), func(l lentBuffer, end uintptr) int { return cmp.Compare(l.start, end) })
		if before == 0 || ps.index[before-1].end <= start {
			return false
		}
		if _, live := ps.index[before-1].furthest.Value().describe(); live {
			return true
		}
		ps.index = nil // that request has gone
	}
}

func (ps *persistents) reindex() {
	ps.index = make([]lentBuffer, 0, len(ps.all))
	for _, w := range ps.all {
		what, live := w.Value().describe()
		for _, buf := range append(slices.Clip(what.Buffers), what.Buf.Memory()) {
			if live && len(buf) > 0 {
				ps.index = append(ps.index, lentBuffer{addressOf(buf), w, addressOf(buf) + uintptr(len(buf))})
			}
		}
	}
	slices.SortFunc(ps.index, func(a, b lentBuffer) int { return cmp.Compare(a.start, b.start) })
	for i := 1; i < len(ps.index); i++ {
		if l, previous := &ps.index[i], ps.index[i-1]; previous.end > l.end {
			l.furthest, l.end = previous.furthest, previous.end
		}
	}
}
