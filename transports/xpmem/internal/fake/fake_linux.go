package fake

import (
	"encoding/binary"
	"fmt"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/railyard-mpi/railyard/transports/xpmem/internal/driver"
)

// A Device reaches memory with process_vm_readv and process_vm_writev. A segment
// is a pid and a page of that process that holds the segment's range, which
// every access consults, so that Remove and death are seen as faults.
type Device struct {
	// Before, if not nil, is called before each "make", "attach", "read" and
	// "write", which fails with any error that it returns.
	Before func(operation string) error

	mu       sync.Mutex
	segments map[driver.Segment][]byte
	attached int
}

const pidBits = 22

var page = uint64(os.Getpagesize())

// New returns a device, which this process's siblings may use under Yama too.
func New() *Device {
	_ = unix.Prctl(unix.PR_SET_PTRACER, uintptr(os.Getppid()), 0, 0, 0) // it fails without Yama
	return &Device{segments: make(map[driver.Segment][]byte)}
}

// Held counts the segments and the attachments that have not been given back.
func (d *Device) Held() (segments, attachments int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(d.segments), d.attached
}

func (d *Device) before(operation string) error {
	if d.Before == nil {
		return nil
	}
	return d.Before(operation)
}

// Version is that of [driver.Device].
func (*Device) Version() string { return "fake" }

// Make is that of [driver.Device].
func (d *Device) Make(address, size uint64) (driver.Segment, error) {
	if err := d.before("make"); err != nil {
		return 0, err
	}
	if address%page != 0 || size == 0 || size%page != 0 && size != driver.Everything {
		return 0, unix.EINVAL
	}
	// The page is never unmapped, so that no segment's name comes back.
	record, err := unix.Mmap(-1, 0, int(page), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return 0, err
	}
	binary.NativeEndian.PutUint64(record, address)
	binary.NativeEndian.PutUint64(record[8:], size)
	s := driver.Segment(driver.Address(&record[0])/page<<pidBits | uint64(os.Getpid()))
	d.mu.Lock()
	defer d.mu.Unlock()
	d.segments[s] = record
	return s, nil
}

// Remove is that of [driver.Device], but an access that has begun may end later.
func (d *Device) Remove(s driver.Segment) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.segments[s] == nil {
		return unix.ENOENT
	}
	clear(d.segments[s])
	delete(d.segments, s)
	return nil
}

// Attach is that of [driver.Device].
func (d *Device) Attach(s driver.Segment, offset, size uint64) (driver.Attachment, error) {
	if err := d.before("attach"); err != nil {
		return nil, err
	}
	base, limit := rangeOf(s)
	switch {
	case limit == 0:
		return nil, unix.ENOENT
	case offset%page != 0 || size%page != 0 || size == 0 || offset > limit || size > limit-offset:
		return nil, unix.EINVAL
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.attached++
	return &attachment{d, s, base + offset, size}, nil
}

// rangeOf returns a size of 0 for a segment that does not exist.
func rangeOf(s driver.Segment) (address, size uint64) {
	record := make([]byte, 16)
	if !move(unix.ProcessVMReadv, s, record, uint64(s)>>pidBits*page) {
		return 0, 0
	}
	return binary.NativeEndian.Uint64(record), binary.NativeEndian.Uint64(record[8:])
}

type systemCall func(pid int, local []unix.Iovec, remote []unix.RemoteIovec, flags uint) (int, error)

func move(call systemCall, s driver.Segment, buf []byte, address uint64) bool {
	local := unix.Iovec{Base: &buf[0]}
	local.SetLen(len(buf))
	n, _ := call(int(s&(1<<pidBits-1)), []unix.Iovec{local}, []unix.RemoteIovec{{Base: uintptr(address), Len: len(buf)}}, 0)
	return n == len(buf)
}

type attachment struct {
	device        *Device // nil once detached
	segment       driver.Segment
	address, size uint64
}

func (a *attachment) access(call systemCall, buf []byte, offset uint64) error {
	if a.device == nil || offset > a.size || uint64(len(buf)) > a.size-offset {
		panic(fmt.Sprintf("an access to %d bytes at %d in %+v would crash on the real driver", len(buf), offset, *a))
	}
	if _, size := rangeOf(a.segment); size == 0 || !move(call, a.segment, buf, a.address+offset) {
		return driver.ErrFault
	}
	return nil
}

// Address has to invent one, since nothing is mapped.
func (a *attachment) Address() uint64 { return driver.Address(a) }

func (a *attachment) Load(offset uint64) (uint64, error) {
	word := make([]byte, 8)
	err := a.access(unix.ProcessVMReadv, word, offset)
	return binary.NativeEndian.Uint64(word), err
}

func (a *attachment) Read(buf []byte, offset uint64) error {
	if err := a.device.before("read"); err != nil {
		return err
	}
	return a.access(unix.ProcessVMReadv, buf, offset)
}

func (a *attachment) Write(buf []byte, offset uint64) error {
	if err := a.device.before("write"); err != nil {
		return err
	}
	return a.access(unix.ProcessVMWritev, buf, offset)
}

func (a *attachment) Detach() error {
	d := a.device
	a.device = nil
	d.mu.Lock()
	defer d.mu.Unlock()
	d.attached--
	return nil
}
