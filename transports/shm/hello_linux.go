package shm

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"

	"golang.org/x/sys/unix"

	"github.com/railyard-mpi/railyard/transports/shm/internal/cma"
	"github.com/railyard-mpi/railyard/transports/shm/internal/memfd"
)

// A hello is what each end of a link tells the other once both have proved the
// job's key. The descriptors of its segment and its heap travel with it.
type hello struct {
	Slot   uint32     // where in my segment you write
	Cookie cma.Cookie // zero if you may not use CMA on me
}

// helloFiles is the number of descriptors in a hello.
const helloFiles = 2

func sendHello(ctx context.Context, conn *net.UnixConn, own *home, slot int) error {
	h := hello{Slot: uint32(slot)}
	if own.noCMA == nil {
		h.Cookie = cma.OwnCookie()
	}
	message, err := binary.Append(nil, binary.LittleEndian, h)
	if err != nil {
		return err
	}
	rights := unix.UnixRights(own.file.Descriptor(), own.heap.Descriptor())
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	for pause := firstPause; ; {
		// The kernel limits the descriptors that one user has in flight.
		_, _, err = conn.WriteMsgUnix(message, rights, nil)
		if !errors.Is(err, unix.ETOOMANYREFS) || !backOff(ctx, &pause) {
			return err
		}
	}
}

// receiveHello returns the peer's hello, and its files for the caller to close.
func receiveHello(conn *net.UnixConn) (h hello, segment, heap *memfd.File, err error) {
	message, control := make([]byte, binary.Size(h)), make([]byte, unix.CmsgSpace(4*helloFiles))
	n, controlLen, flags, _, err := conn.ReadMsgUnix(message, control)
	if err != nil {
		return h, nil, nil, err
	}
	fds := descriptors(control[:controlLen])
	switch {
	case n == 0:
		err = io.ErrUnexpectedEOF
	case flags&unix.MSG_CTRUNC != 0 && len(fds) < helloFiles:
		err = fmt.Errorf("receiving its hello: %w", unix.EMFILE)
	case n != len(message) || len(fds) != helloFiles:
		err = fmt.Errorf("its hello has %d bytes and %d descriptors", n, len(fds))
	default:
		_, err = binary.Decode(message, binary.LittleEndian, &h)
	}
	if err == nil {
		segment, err = memfd.Adopt(fds[0])
	}
	if err == nil {
		heap, err = memfd.Adopt(fds[1])
	}
	if err != nil {
		for _, fd := range fds {
			unix.Close(fd)
		}
		return h, nil, nil, err
	}
	return h, segment, heap, nil
}

// descriptors returns the file descriptors that came in a message's control data.
func descriptors(control []byte) (fds []int) {
	messages, _ := unix.ParseSocketControlMessage(control)
	for i := range messages {
		rights, _ := unix.ParseUnixRights(&messages[i]) // Other kinds carry none.
		fds = append(fds, rights...)
	}
	return fds
}

// identify returns the descriptor of conn and the pid at its other end, which
// is 0 if it has none in this pid namespace. Another user is an error.
func identify(conn *net.UnixConn) (fd, pid int, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, 0, err
	}
	var cred *unix.Ucred
	if controlErr := raw.Control(func(socket uintptr) {
		fd = int(socket)
		cred, err = unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	}); controlErr != nil {
		return 0, 0, controlErr
	}
	if err != nil {
		return 0, 0, os.NewSyscallError("getsockopt", err)
	}
	if int(cred.Uid) != os.Geteuid() {
		return 0, 0, fmt.Errorf("the other end belongs to user %d, and this rank to user %d", cred.Uid, os.Geteuid())
	}
	return fd, int(cred.Pid), nil
}
