package binding

import (
	"slices"
	"testing"

	"golang.org/x/sys/unix"
)

func TestCPUsBeyond1024AreSeenAndSet(t *testing.T) {
	want := []int{0, 1023, 1024, 4095}
	kernel := setOf(want)
	got := allowed(func(_ int, set unix.CPUSetDynamic) error {
		if len(set) < len(kernel) {
			return unix.EINVAL
		}
		copy(set, kernel)
		return nil
	})
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if got := allowed(func(int, unix.CPUSetDynamic) error { return unix.EINVAL }); got != nil {
		t.Errorf("a kernel that refuses every set gave %v", got)
	}
}
