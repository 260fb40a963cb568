package soak

import (
	"bytes"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"slices"
	"testing"
	"time"
)

// samples is how many times a rank measures what it uses, evenly through a soak.
const samples = 20

// A resource is something that a rank could leak.
type resource struct {
	name string
	// slack is the growth that means nothing. It is the same for a soak of any
	// length, so a longer one finds a slower leak.
	slack   int
	measure func() (int, error)
}

// spareKiB is what the two network rails may keep in spare buffers. Those grow
// with the worst backlog so far, and so at any time. They are few and large, which
// leaves the number of objects as the keen measure of the heap.
const spareKiB = 2 * 8 << 10

func liveHeap() (m runtime.MemStats) {
	runtime.GC() // pools are emptied by the second collection
	debug.FreeOSMemory()
	runtime.ReadMemStats(&m)
	return m
}

var resources = []resource{
	{"live objects", 2000, func() (int, error) { return int(liveHeap().HeapObjects), nil }},
	{"KiB of live heap", spareKiB, func() (int, error) { return int(liveHeap().HeapAlloc >> 10), nil }},
	{"KiB resident", spareKiB + 8<<10, func() (int, error) {
		text, err := os.ReadFile("/proc/self/statm")
		var size, resident int
		if err == nil {
			_, err = fmt.Sscan(string(text), &size, &resident)
		}
		return resident * os.Getpagesize() >> 10, err
	}},
	{"mappings", 16, func() (int, error) {
		text, err := os.ReadFile("/proc/self/maps")
		return bytes.Count(text, []byte("\n")), err
	}},
	{"goroutines", 2, func() (int, error) { return runtime.NumGoroutine(), nil }},
	{"descriptors", 2, func() (int, error) {
		open, err := os.ReadDir("/proc/self/fd")
		return len(open), err
	}},
}

// settle waits for the goroutines of idle communicators to retire, which they do
// with their scratch memory within a second. Any that stay will count as a leak.
func settle() {
	for end := time.Now().Add(5 * time.Second); time.Now().Before(end); time.Sleep(20 * time.Millisecond) {
		var stacks bytes.Buffer
		_ = pprof.Lookup("goroutine").WriteTo(&stacks, 1) // a Buffer takes everything
		if !bytes.Contains(stacks.Bytes(), []byte("internal/collective")) {
			return
		}
	}
}

// growth compares the second quarter of a resource's samples with the last. The
// first ends the warm-up. Medians pass over a path that was down or being redialled.
func growth(series []int, slack int) (early, late int, grew bool) {
	quarter := len(series) / 4
	median := func(part []int) int { return slices.Sorted(slices.Values(part))[len(part)/2] }
	early, late = median(series[quarter:2*quarter]), median(series[len(series)-quarter:])
	return early, late, late > early+slack
}

func TestOnlyLastingGrowthAfterTheWarmUpIsALeak(t *testing.T) {
	for name, c := range map[string]struct {
		at   func(sample int) int
		leak bool
	}{
		"warming up":     {func(i int) int { return 100 * min(i, samples/4) }, false},
		"a late spike":   {func(i int) int { return 100 * (i / (samples - 2)) }, false},
		"a small step":   {func(i int) int { return 2 * (i / (samples / 2)) }, false},
		"a slow leak":    {func(i int) int { return i / 2 }, true},
		"a lasting step": {func(i int) int { return 3 * (i / (samples * 3 / 4)) }, true},
	} {
		series := make([]int, samples)
		for i := range series {
			series[i] = c.at(i)
		}
		if _, _, grew := growth(series, 2); grew != c.leak {
			t.Errorf("%s counts as a leak: %v", name, grew)
		}
	}
}
