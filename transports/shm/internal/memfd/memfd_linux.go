package memfd

import (
	"errors"
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	sizeSeals = unix.F_SEAL_SHRINK | unix.F_SEAL_GROW
	readWrite = unix.PROT_READ | unix.PROT_WRITE
	shared    = unix.MAP_SHARED | unix.MAP_NORESERVE
)

// A File is a sparse file in memory whose size cannot change.
type File struct {
	fd   int
	size int64
}

// Create returns a file of size zero bytes. The name shows in /proc.
func Create(name string, size int64) (*File, error) {
	fd, err := unix.MemfdCreate(name, unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	if err = unix.Ftruncate(fd, size); err == nil {
		_, err = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, sizeSeals|unix.F_SEAL_SEAL)
	}
	if err != nil {
		unix.Close(fd)
		return nil, fmt.Errorf("sealing a memfd at %d bytes: %w", size, err)
	}
	return &File{fd, size}, nil
}

// Adopt checks a descriptor that came from another process. The file owns it
// from then on; on an error it is still the caller's.
func Adopt(fd int) (*File, error) {
	seals, err := unix.FcntlInt(uintptr(fd), unix.F_GET_SEALS, 0)
	if err != nil || seals&sizeSeals != sizeSeals {
		return nil, errors.New("the descriptor is not a memfd of sealed size")
	}
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return nil, os.NewSyscallError("fstat", err)
	}
	return &File{fd, stat.Size}, nil
}

// Descriptor returns the file's descriptor, which is good until Close.
func (f *File) Descriptor() int { return f.fd }

// Size returns the file's size in bytes.
func (f *File) Size() int64 { return f.size }

// Map maps size bytes from offset, a multiple of the page size, for reading and
// writing. The mapping outlives Close.
func (f *File) Map(offset, size int64) ([]byte, error) {
	if offset < 0 || size <= 0 || size > f.size-offset {
		return nil, fmt.Errorf("%d bytes at %d are outside a memfd of %d", size, offset, f.size)
	}
	// Not unix.Mmap, which keeps a record of each mapping until it is unmapped.
	start, err := unix.MmapPtr(f.fd, offset, nil, uintptr(size), readWrite, shared)
	if err != nil {
		return nil, os.NewSyscallError("mmap", err)
	}
	return unsafe.Slice((*byte)(start), size), nil
}

// Disown puts private zeros, which take no memory until they are written, in place
// of what Map gave for an offset. So the addresses stay valid, and hold on to nothing
// of the file. If the system refuses that, they still map the file.
func (f *File) Disown(mem []byte, offset int64) {
	if !Blank(mem) {
		// Some kernels unmap before they refuse. If this one has not, the call changes nothing.
		_, _ = unix.MmapPtr(f.fd, offset, unsafe.Pointer(&mem[0]), uintptr(len(mem)), readWrite, shared|unix.MAP_FIXED_NOREPLACE)
	}
}

// Blank is Disown for a mapping whose file may have been closed. It reports whether the
// system agreed.
func Blank(mem []byte) bool {
	const private = unix.MAP_PRIVATE | unix.MAP_ANON | unix.MAP_NORESERVE
	_, err := unix.MmapPtr(-1, 0, unsafe.Pointer(&mem[0]), uintptr(len(mem)), readWrite, private|unix.MAP_FIXED)
	return err == nil
}

// Unmap undoes Map. It ignores a nil mapping.
func Unmap(mem []byte) error {
	if mem == nil {
		return nil
	}
	return os.NewSyscallError("munmap", unix.MunmapPtr(unsafe.Pointer(&mem[0]), uintptr(len(mem))))
}

// Punch gives the pages of a range back to the system. They then read as zero.
func (f *File) Punch(offset, size int64) error {
	for {
		err := unix.Fallocate(f.fd, unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, offset, size)
		if !errors.Is(err, unix.EINTR) {
			return os.NewSyscallError("fallocate", err)
		}
	}
}

// Close closes the descriptor.
func (f *File) Close() error { return os.NewSyscallError("close", unix.Close(f.fd)) }
