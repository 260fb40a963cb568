package poller

import (
	"errors"
	"fmt"
	"math"
	"os"
	"syscall"
	"time"
	"unsafe"

	"go.uber.org/atomic"
	"golang.org/x/sys/unix"
)

// batch is the most events that one call of Ready returns. The kernel takes
// ready descriptors in turn, so none is starved.
const batch = 128

// A Poller is a set of descriptors. Calls to it must not overlap.
type Poller struct {
	inner, outer int
	outerFile    *os.File
	watcherDone  chan struct{}
	armed        atomic.Bool // from Arm to Disarm, even after the one-shot event has fired
	events       [batch]Event
}

// An Event says that a descriptor is ready, for as long as it stays so.
type Event struct{ raw unix.EpollEvent }

// ID returns the number under which the descriptor was added.
func (e Event) ID() int { return int(e.raw.Fd) }

// Readable reports whether a read would find bytes, the end or an error.
func (e Event) Readable() bool { return e.raw.Events&^unix.EPOLLOUT != 0 }

// Writable reports whether a write would find room.
func (e Event) Writable() bool { return e.raw.Events&unix.EPOLLOUT != 0 }

// New returns an empty set. It calls wake, from a goroutine of its own, as Arm
// describes.
func New(wake func()) (*Poller, error) {
	if wake == nil {
		return nil, errors.New("poller: New needs a function to wake")
	}
	inner, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	outer, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		unix.Close(inner)
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	p := &Poller{inner: inner, outer: outer, watcherDone: make(chan struct{})}
	raw, err := p.nest()
	if err != nil {
		p.outerFile.Close()
		unix.Close(inner)
		return nil, err
	}
	go p.watch(raw, wake)
	return p, nil
}

// nest puts the inner epoll in the outer one, and that in Go's poller, which
// takes only descriptors that do not block.
func (p *Poller) nest() (syscall.RawConn, error) {
	err := unix.SetNonblock(p.outer, true)
	p.outerFile = os.NewFile(uintptr(p.outer), "epoll")
	if err != nil {
		return nil, os.NewSyscallError("fcntl", err)
	}
	if err := control(p.outer, unix.EPOLL_CTL_ADD, p.inner, 0, unix.EPOLLONESHOT); err != nil {
		return nil, err
	}
	// Only a file that Go's poller has taken can have a deadline.
	if err := p.outerFile.SetReadDeadline(time.Time{}); err != nil {
		return nil, err
	}
	return p.outerFile.SyscallConn()
}

func (p *Poller) watch(outer syscall.RawConn, wake func()) {
	defer close(p.watcherDone)
	var shot [1]Event
	_ = outer.Read(func(fd uintptr) (done bool) { // It ends when the file is closed.
		if ready(int(fd), shot[:]) > 0 && p.armed.Load() {
			wake()
		}
		return false
	})
}

// Add watches fd for reading, and its events carry id, which is from 0 to 1<<31 - 1.
func (p *Poller) Add(fd, id int) error {
	return control(p.inner, unix.EPOLL_CTL_ADD, fd, id, unix.EPOLLIN)
}

// WatchWrites says whether to watch fd, which has been added, for writing too. A
// module asks for that after a write that fell short, and until one has not.
func (p *Poller) WatchWrites(fd, id int, on bool) error {
	events := uint32(unix.EPOLLIN)
	if on {
		events |= unix.EPOLLOUT
	}
	return control(p.inner, unix.EPOLL_CTL_MOD, fd, id, events)
}

// Remove forgets fd. Closing it is not enough, since a child process that is
// being started may hold a copy.
func (p *Poller) Remove(fd int) error { return control(p.inner, unix.EPOLL_CTL_DEL, fd, 0, 0) }

// Ready returns what is ready now. The slice is good until the next call of
// Ready or Arm.
func (p *Poller) Ready() []Event { return p.events[:ready(p.inner, p.events[:])] }

// Arm reports whether a descriptor is ready. If none is, wake is called once as
// soon as one becomes so, unless Disarm is called first.
func (p *Poller) Arm() (busy bool) {
	if ready(p.inner, p.events[:1]) > 0 {
		return true
	}
	p.armed.Store(true)
	return control(p.outer, unix.EPOLL_CTL_MOD, p.inner, 0, unix.EPOLLIN|unix.EPOLLONESHOT) != nil
}

// Disarm undoes Arm, and costs nothing if the poller is not armed. A caller that goes back
// to polling must call it. Otherwise each packet would wake the waiting thread, and the
// caller would take the packet first, so the one-shot event would never be used up.
func (p *Poller) Disarm() {
	if p.armed.Load() {
		p.armed.Store(control(p.outer, unix.EPOLL_CTL_MOD, p.inner, 0, unix.EPOLLONESHOT) != nil)
	}
}

// Close releases the poller, but not the descriptors in it. wake is not called
// afterwards. A second call does nothing.
func (p *Poller) Close() {
	if p.inner < 0 {
		return
	}
	p.outerFile.Close()
	<-p.watcherDone
	unix.Close(p.inner)
	p.inner, p.outer = -1, -1 // The numbers may soon be another's.
}

func control(epoll, op, fd, id int, events uint32) error {
	if id < 0 || id > math.MaxInt32 {
		return fmt.Errorf("poller: the id is %d, but must be from 0 to %d", id, math.MaxInt32)
	}
	return os.NewSyscallError("epoll_ctl", unix.EpollCtl(epoll, op, fd, &unix.EpollEvent{Events: events, Fd: int32(id)}))
}

// ready is a raw call because, with no timeout, it neither blocks nor is
// interrupted. The kernel writes at most len(events) events, during the call.
func ready(epoll int, events []Event) int {
	n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(epoll), uintptr(unsafe.Pointer(&events[0])), uintptr(len(events)), 0, 0, 0)
	if errno != 0 {
		return 0
	}
	return int(n)
}
