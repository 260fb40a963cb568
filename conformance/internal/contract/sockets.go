package contract

import (
	"bytes"
	"io"
	"net"
	"slices"
	"syscall"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/conformance/internal/check"
	"github.com/railyard-mpi/railyard/conformance/internal/descriptor"
)

func (r *rig) descriptors() descriptor.Set {
	set, err := descriptor.Open()
	if err != nil {
		r.t.Skipf("cannot list this process's descriptors: %v", err)
	}
	return set
}

// A door is the address of a socket on which a rank listens, on this machine alone.
type door struct{ net.Addr }

func (d door) datagrams() bool { return d.Network() == "udp" || d.Network() == "unixgram" }

// openWithDoors is join, and returns where the rank listens.
func (r *rig) openWithDoors(rank int, others ...*end) (e *end, doors []door) {
	before := r.descriptors()
	e = r.join(rank, others...)
	return e, r.doorsSince(before)
}

func (r *rig) doorsSince(before descriptor.Set) (doors []door) {
	for _, d := range r.descriptors().Since(before) {
		addr := d.Listening()
		if ip, isIP := ipOf(addr); addr != nil && (!isIP || ip.IsLoopback()) {
			doors = append(doors, door{addr})
		}
	}
	return doors
}

// learnsOfClosing reports whether a rail, with a rank's doors, must find out when that rank
// closes. Without connections or shared memory, a path may stay silent until the stack resets it.
func (r *rig) learnsOfClosing(doors []door) bool {
	connects := len(doors) > 0 && !slices.ContainsFunc(doors, door.datagrams)
	return (connects || r.Info.SharesMemory) && !r.subject.LibraryListens
}

// joinWithDoors is openWithDoors for a case that proves nothing without a door.
func (r *rig) joinWithDoors(rank int, others ...*end) (*end, []door) {
	e, doors := r.openWithDoors(rank, others...)
	if len(doors) == 0 {
		r.t.Skipf("the module listens on no local socket")
	}
	return e, doors
}

// callAt connects to a door, until the rig hangs up.
func (r *rig) callAt(d door) net.Conn {
	conn, err := new(net.Dialer).DialContext(r.t.Context(), d.Network(), d.String())
	r.t.Must("reaching the module's socket", err)
	r.callers = append(r.callers, conn)
	return conn
}

// hangUp closes the connections that the case itself has made.
func (r *rig) hangUp() {
	for _, conn := range r.callers {
		conn.Close()
	}
}

// say writes to a module that may have hung up already, or may not be reading.
func say(conn net.Conn, noise []byte) {
	_ = conn.SetWriteDeadline(time.Now().Add(moment))
	_, _ = conn.Write(noise)
}

// occupy listens at the doors of a rank that has closed, and never answers. Unless
// it takes calls, its backlog is full, so that a connection does not even open.
func (r *rig) occupy(doors []door, takesCalls bool) {
	for _, d := range doors {
		var (
			socket io.Closer
			err    error
		)
		if d.datagrams() {
			socket, err = new(net.ListenConfig).ListenPacket(r.t.Context(), d.Network(), d.String())
		} else {
			socket, err = new(net.ListenConfig).Listen(r.t.Context(), d.Network(), d.String())
		}
		if err != nil {
			r.t.Skipf("cannot listen where a closed module had: %v", err)
		}
		r.t.Cleanup(func() { socket.Close() })
		if l, ok := socket.(*net.TCPListener); ok && !takesCalls {
			raw, err := l.SyscallConn()
			r.t.Must("the silent listener", err)
			r.t.Must("the silent listener", raw.Control(func(fd uintptr) { _ = syscall.Listen(int(fd), 0) }))
			r.callAt(d)
		}
	}
}

// spy sends frames of text to a frozen end, and returns what an outsider could see
// of them: by the harness's Tap, or else in the sockets where they wait.
func (r *rig) spy(a, b *end) (seen []byte) {
	text := func(f *frame) { f.seed = check.Text }
	if r.subject.Tap != nil {
		f := r.frame(a, b, btl.MinPayloadLimit)
		text(f)
		r.deliver(f)
		seen = r.subject.Tap(a.m)
		if len(seen) == 0 {
			r.t.Fatalf("the harness's Tap saw nothing")
		}
		if bytes.Contains(seen, f.header) {
			return []byte(check.Line) // a header in the clear is as bad
		}
		return seen
	}
	if !r.subject.Isolated {
		return nil
	}
	accepted, _ := r.fillWith(a, b, text, 64<<10)
	for _, d := range r.descriptors() {
		if d.OfNetwork() {
			seen = slices.Concat(seen, d.Peek())
		}
	}
	r.drain(a, b, accepted)
	return seen
}

func inTheClear(seen []byte) bool { return bytes.Contains(seen, []byte(check.Line)) }
