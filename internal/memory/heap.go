package memory

import (
	"runtime"
	"runtime/metrics"

	"go.uber.org/atomic"
)

// A heapRoom judges whether an allocation fits in the heap without its growing. The
// heap never gives addresses back, so a program whose garbage had once filled its limit
// would otherwise be refused for good.
//
// The runtime tells how much is free, but not whether it is in one piece. So a margin is
// required: half as much again if the heap has held a piece of that size before, and far
// more if it has not.
type heapRoom struct {
	largest atomic.Int64 // the largest allocation so far
	// scattered is the free memory that has proved to be in pieces too small to use.
	// The lock asking guards it.
	scattered uint64
}

// held notes an allocation. A race can only leave largest too low, which is safe.
func (h *heapRoom) held(size int) {
	if int64(size) > h.largest.Load() {
		h.largest.Store(int64(size))
	}
}

// reuse calls allocate and reports true if the heap has room, if need be after a collection.
func (h *heapRoom) reuse(size int, allocate func()) bool {
	need := h.scattered + uint64(size)*64
	if int64(size) <= h.largest.Load() {
		need = h.scattered + uint64(size)*3/2
	}
	free, objects := heapBytes()
	if free < need && free+objects >= need {
		runtime.GC()
		free, objects = heapBytes()
	}
	if free < need {
		return false
	}
	allocate()
	freeNow, objectsNow := heapBytes()
	if freeNow+objectsNow > free+objects+chunk/2 {
		// The heap grew after all, into the margin that systemHas leaves. What it
		// has gained must not pass for room, or it would soon grow again.
		h.scattered = freeNow + chunk
	}
	return true
}

// heapBytes returns what the heap has mapped and does not use, and what its objects
// take, dead or alive.
func heapBytes() (free, objects uint64) {
	samples := []metrics.Sample{
		{Name: "/memory/classes/heap/free:bytes"},
		{Name: "/memory/classes/heap/released:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"},
	}
	metrics.Read(samples)
	return samples[0].Value.Uint64() + samples[1].Value.Uint64(), samples[2].Value.Uint64()
}
