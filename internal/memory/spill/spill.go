// Package spill provides memory that lies in files without names, for what is too
// much to keep on the heap. The files go when they are unmapped, or the process ends.
package spill

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// Map maps a new file of dir. The file is written first, so that a full disk is
// an error here and not a fault later.
func Map(dir string, size int) ([]byte, error) {
	memory, err := mapFile(dir, size)
	if err != nil {
		return nil, fmt.Errorf("spilling to %s: %w", dir, err)
	}
	return memory, nil
}

func mapFile(dir string, size int) ([]byte, error) {
	f, err := os.CreateTemp(dir, ".spill-")
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if err := os.Remove(f.Name()); err != nil {
		return nil, err
	}
	zeros := make([]byte, 256<<10)
	for left := size; left > 0; left -= len(zeros) {
		if _, err := f.Write(zeros[:min(left, len(zeros))]); err != nil {
			return nil, err
		}
	}
	return unix.Mmap(int(f.Fd()), 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
}

// Evict takes the whole of a mapping out of the process's resident memory. Its
// bytes stay in the file, and come back when they are touched.
func Evict(memory []byte) { _ = unix.Madvise(memory, unix.MADV_DONTNEED) } // it is only advice

// Unmap releases the whole of a mapping.
func Unmap(memory []byte) { _ = unix.Munmap(memory) } // it fails only for a range that is not mapped
