package bootstrap

import (
	"context"

	"golang.org/x/sys/unix"
)

// awaitRead returns when what was written to fd has been read, or never will be,
// or when ctx ends. It can tell that only of a pipe, and otherwise returns at once.
func awaitRead(ctx context.Context, fd int) {
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFIFO {
		return
	}
	for ctx.Err() == nil {
		if unread, err := unix.IoctlGetUint32(fd, unix.TIOCINQ); err != nil || unread == 0 {
			return
		}
		// No event says that a pipe is empty. This sleeps for a millisecond, and
		// reports only that the last reader has gone.
		if gone, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd)}}, 1); gone > 0 {
			return
		}
	}
}
