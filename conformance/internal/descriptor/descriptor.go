// Package descriptor lists the file descriptors of this process.
package descriptor

import (
	"fmt"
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
