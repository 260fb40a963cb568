package driver

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Path is the driver's device file.
const Path = "/dev/xpmem"

// The requests. Each but the first takes a pointer to its arguments.
const (
	requestVersion = 0x7800 + iota
	requestMake
	requestRemove
	requestGet
	requestRelease
	requestAttach
	requestDetach
)

const (
	majorVersion = 2
	permitByMode = 1
	ownUserOnly  = 0o600
	readWrite    = 2 // a permit to read only cannot attach
)

type makeArguments struct {
	address, size uint64
	permitType, _ int32
	mode          uint64
	segment       Segment // out
}

type getArguments struct {
	segment           Segment
	flags, permitType int32
	_                 uint64
	permit            int64 // out
}

type attachArguments struct {
	permit       int64
	offset, size uint64
	address      uintptr // out
	fd, _        int32
}

// Open returns this process's device. It is never closed, and never opened a
// second time: closing any descriptor of it destroys every segment and
// attachment of the process, those of other ranks and jobs included.
func Open() (Device, error) { return opened() }

var opened = sync.OnceValues(func() (Device, error) {
	fd, err := unix.Open(Path, unix.O_RDWR|unix.O_CLOEXEC, 0)
	switch {
	case errors.Is(err, unix.ENOENT):
		return nil, fmt.Errorf("there is no %s: the kernel module is not loaded", Path)
	case err != nil:
		return nil, &os.PathError{Op: "open", Path: Path, Err: err}
	}
	d := &device{fd: uintptr(fd)}
	if d.version, err = d.ioctl("version", requestVersion, nil); err != nil {
		return nil, err
	}
	if d.version>>16 != majorVersion {
		return nil, fmt.Errorf("the driver's version is %s, and only %d.x is understood", d.Version(), majorVersion)
	}
	return d, nil
})

type device struct{ fd, version uintptr }

func (d *device) ioctl(name string, request uintptr, arguments unsafe.Pointer) (uintptr, error) {
	for {
		result, _, errno := unix.Syscall(unix.SYS_IOCTL, d.fd, request, uintptr(arguments))
		switch errno {
		case 0:
			return result, nil
		case unix.EINTR:
		default:
			return 0, os.NewSyscallError("xpmem_"+name, errno)
		}
	}
}

func call[A any](d *device, name string, request uintptr, arguments *A) error {
	_, err := d.ioctl(name, request, unsafe.Pointer(arguments))
	return err
}

func (d *device) Version() string {
	return fmt.Sprintf("%d.%d.%d", d.version>>16, d.version>>12&0xF, d.version&0xFFF)
}

func (d *device) Make(address, size uint64) (Segment, error) {
	a := makeArguments{address: address, size: size, permitType: permitByMode, mode: ownUserOnly}
	err := call(d, "make", requestMake, &a)
	return a.segment, err
}

func (d *device) Remove(s Segment) error { return call(d, "remove", requestRemove, &s) }

// Attach takes a permit for each attachment, which costs little beside the page
// faults to come, and leaves nothing to keep track of once it is detached.
func (d *device) Attach(s Segment, offset, size uint64) (Attachment, error) {
	get := getArguments{segment: s, flags: readWrite, permitType: permitByMode}
	if err := call(d, "get", requestGet, &get); err != nil {
		return nil, err
	}
	a := attachArguments{permit: get.permit, offset: offset, size: size, fd: -1}
	if err := call(d, "attach", requestAttach, &a); err != nil {
		return nil, errors.Join(err, call(d, "release", requestRelease, &get.permit))
	}
	// The kernel made this mapping, outside the Go heap, and only Detach ends it.
	start := *(**byte)(unsafe.Pointer(&a.address))
	return &attachment{window: window{mem: unsafe.Slice(start, size)}, device: d, permit: get.permit}, nil
}

type attachment struct {
	window
	device *device
	permit int64
}

// Detach must go through the driver, which kills a process that calls munmap.
func (a *attachment) Detach() error {
	address := a.Address()
	a.mem = nil
	return errors.Join(
		call(a.device, "detach", requestDetach, &address),
		call(a.device, "release", requestRelease, &a.permit))
}
