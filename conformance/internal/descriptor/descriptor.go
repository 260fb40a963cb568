// Package descriptor lists the file descriptors of this process.
package descriptor

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// A Descriptor is an open file. Two differ if a number has been used again.
type Descriptor struct {
	Number int
	Inode  uint64
	// Target is what the system calls the file, if it says.
	Target string
}

func (d Descriptor) String() string { return fmt.Sprintf("descriptor %d %s", d.Number, d.Target) }

// Connected reports whether d is a connection: a socket, not for datagrams,
// that has a peer.
func (d Descriptor) Connected() bool {
	kind, err := unix.GetsockoptInt(d.Number, unix.SOL_SOCKET, unix.SO_TYPE)
	if err != nil || kind == unix.SOCK_DGRAM {
		return false
	}
	_, err = unix.Getpeername(d.Number)
	return err == nil
}

// Listening returns the address at which d takes connections or datagrams, or nil.
func (d Descriptor) Listening() net.Addr {
	kind, err := unix.GetsockoptInt(d.Number, unix.SOL_SOCKET, unix.SO_TYPE)
	if err != nil {
		return nil
	}
	if accepts, _ := unix.GetsockoptInt(d.Number, unix.SOL_SOCKET, unix.SO_ACCEPTCONN); accepts == 0 && kind != unix.SOCK_DGRAM {
		return nil
	}
	var at netip.AddrPort
	switch name, _ := unix.Getsockname(d.Number); name := name.(type) { // on an error it is nil
	case *unix.SockaddrUnix:
		if len(name.Name) > 1 {
			networks := map[int]string{unix.SOCK_STREAM: "unix", unix.SOCK_DGRAM: "unixgram", unix.SOCK_SEQPACKET: "unixpacket"}
			return &net.UnixAddr{Name: name.Name, Net: networks[kind]}
		}
	case *unix.SockaddrInet4:
		at = netip.AddrPortFrom(netip.AddrFrom4(name.Addr), uint16(name.Port))
	case *unix.SockaddrInet6:
		at = netip.AddrPortFrom(netip.AddrFrom16(name.Addr), uint16(name.Port))
	}
	switch {
	case at.Port() == 0:
		return nil
	case kind == unix.SOCK_DGRAM:
		return net.UDPAddrFromAddrPort(at)
	}
	return net.TCPAddrFromAddrPort(at)
}

// OfNetwork reports whether d is a socket of IPv4 or IPv6.
func (d Descriptor) OfNetwork() bool {
	switch name, _ := unix.Getsockname(d.Number); name.(type) { // on an error it is nil
	case *unix.SockaddrInet4, *unix.SockaddrInet6:
		return true
	}
	return false
}

// Peek returns the first bytes that wait to be read from a socket, and leaves them there.
func (d Descriptor) Peek() []byte {
	buf := make([]byte, 4096)
	n, _, err := unix.Recvfrom(d.Number, buf, unix.MSG_PEEK|unix.MSG_DONTWAIT)
	if err != nil {
		return nil
	}
	return buf[:n]
}

// Inject writes to a connection behind its owner's back, unless it is full or has ended.
func (d Descriptor) Inject(b []byte) { _ = unix.Sendto(d.Number, b, unix.MSG_DONTWAIT, nil) }

// EndWrites makes each later write to a connection fail, and leaves reading as it was.
func (d Descriptor) EndWrites() { _ = unix.Shutdown(d.Number, unix.SHUT_WR) } // it may have ended already

// Cut ends a connection in both directions, and leaves the descriptor open.
func (d Descriptor) Cut() error { return unix.Shutdown(d.Number, unix.SHUT_RDWR) }

// A Set is the descriptors that were open at some moment.
type Set []Descriptor

// Open returns the descriptors that are open now.
func Open() (Set, error) {
	dir, err := os.Open("/dev/fd")
	if err != nil {
		return nil, err
	}
	names, err := dir.Readdirnames(0)
	dir.Close() // before the search, which thus leaves it out
	var set Set
	for _, name := range names {
		var stat unix.Stat_t
		if n, err := strconv.Atoi(name); err == nil && unix.Fstat(n, &stat) == nil {
			target, _ := os.Readlink("/dev/fd/" + name) // only Linux has it
			set = append(set, Descriptor{n, stat.Ino, target})
		}
	}
	return set, err
}

// Since returns those of s that were not open before, or nil.
func (s Set) Since(before Set) Set {
	var opened Set
	for _, d := range s {
		if !slices.Contains(before, d) {
			opened = append(opened, d)
		}
	}
	return opened
}
