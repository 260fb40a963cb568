package memory

import (
	"fmt"
	"math"
	"os"

	"golang.org/x/sys/unix"
)

// The runtime reserves addresses in arenas, and makes them writable in chunks.
const arena, chunk = 64 << 20, 4 << 20

// systemHas reports whether the heap could grow by size bytes, with room left for
// what is allocated unasked.
func systemHas(size int) bool {
	const bytesPerByteOfRecords = 256 // the runtime's records of a heap take less than this
	writable := size + size/bytesPerByteOfRecords + unaskedLimit + 4*chunk
	// The runtime rounds up to whole arenas, and may need one more to align them.
	reserved := (writable+arena-1)&^(arena-1) + arena

	// A trial takes for a moment the room that it asks about, and another goroutine could
	// die for want of it. So the margins are tried only where they cannot be worked out.
	fits, known := withinLimits(reserved, writable)
	if !known {
		return canMap(reserved, writable)
	}
	return fits && canMap(size+chunk, size+chunk)
}

// withinLimits reports whether ulimit -v and -d leave so many bytes, if it can tell.
func withinLimits(reserved, writable int) (fits, known bool) {
	var addresses, data unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_AS, &addresses) != nil || unix.Getrlimit(unix.RLIMIT_DATA, &data) != nil {
		return false, false
	}
	if min(addresses.Cur, data.Cur) >= math.MaxInt64 {
		return true, true
	}
	statm, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		return false, false
	}
	var allPages, dataPages, other uint64
	if _, err := fmt.Sscan(string(statm), &allPages, &other, &other, &other, &other, &dataPages); err != nil {
		return false, false
	}
	page := uint64(os.Getpagesize())
	return allPages*page+uint64(reserved) <= addresses.Cur && dataPages*page+uint64(writable) <= data.Cur, true
}

// canMap does as the runtime would: it reserves addresses, and makes some writable.
func canMap(reserved, writable int) bool {
	trial, err := unix.Mmap(-1, 0, reserved, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return false
	}
	err = unix.Mprotect(trial[:writable], unix.PROT_READ|unix.PROT_WRITE)
	_ = unix.Munmap(trial) // it fails only for a range that is not mapped
	return err == nil
}
