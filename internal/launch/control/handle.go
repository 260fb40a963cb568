package control

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// Variables that railyard run sets for its ranks.
const (
	// HandleVariable holds a Handle.
	HandleVariable = "RAILYARD_LAUNCHER_FD"
	// BeganVariable holds the time at which the launcher first started the job, in Unix nanoseconds.
	BeganVariable = "RAILYARD_LAUNCHER_BEGAN"
	// RestartsVariable holds how often it has started the job again.
	RestartsVariable = "RAILYARD_LAUNCHER_RESTARTS"
	// PIDVariable holds the launcher's process id.
	PIDVariable = "RAILYARD_LAUNCHER_PID"
)

// version counts the changes to the conversation that an older peer would
// misread.
const version = 1

// A Handle names the descriptors through which a rank reaches railyard run.
//
// Ticket is a pipe that holds one Welcome. Of all the processes that inherit it,
// such as the commands of a shell script, only the first to read gets that, and
// only that one may use Socket.
//
// PMI is for programs that know nothing of the other two.
type Handle struct{ PMI, Ticket, Socket Descriptor }

// A Descriptor is a descriptor's number and the inode that it must refer to. A
// process that inherits a Handle without its descriptors has others at those
// numbers.
type Descriptor struct {
	FD    int
	Inode uint64
}

// Inode returns the inode that fd refers to.
func Inode(fd int) (uint64, error) {
	var stat unix.Stat_t
	err := unix.Fstat(fd, &stat)
	return stat.Ino, err
}

// Held reports whether this process has the descriptor.
func (d Descriptor) Held() bool {
	inode, err := Inode(d.FD)
	return err == nil && inode == d.Inode
}

// HighFD returns a descriptor number above those that the launcher or a rank of a
// job of this size is likely to need.
func HighFD(size int) int { return max(1023, 8*size+63) }

const handleForm = "v%d,%d:%d,%d:%d,%d:%d"

func (h Handle) String() string {
	return fmt.Sprintf(handleForm, version, h.PMI.FD, h.PMI.Inode, h.Ticket.FD, h.Ticket.Inode, h.Socket.FD, h.Socket.Inode)
}

// ParseHandle is the inverse of [Handle.String].
func ParseHandle(text string) (Handle, error) {
	var (
		h Handle
		v int
	)
	n, err := fmt.Sscanf(text, handleForm, &v, &h.PMI.FD, &h.PMI.Inode, &h.Ticket.FD, &h.Ticket.Inode, &h.Socket.FD, &h.Socket.Inode)
	if n > 0 && v != version {
		return Handle{}, fmt.Errorf("railyard run speaks version %d and this program version %d: use the railyard command of the release that the program was built with", v, version)
	}
	if err != nil || h.String() != text {
		return Handle{}, fmt.Errorf("%s=%.80q was not set by railyard run: unset it", HandleVariable, text)
	}
	return h, nil
}
