package machine

import (
	"bytes"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// rankAttributes asks for the parent-death signal too, which covers the moment
// before the guard hears of a rank, and machines with no shell.
func rankAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// exiting reports whether a child has begun to exit, or has been waited for. The
// kernel sets the flag before it closes any descriptor, so before a peer can know.
func exiting(pid int) bool {
	const flagsField, flagExiting = 6, 0x4 // counted from the field after the name
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if err != nil || len(fields) <= flagsField {
		return unix.Kill(pid, 0) != nil
	}
	flags, _ := strconv.ParseUint(string(fields[flagsField]), 10, 64)
	return flags&flagExiting != 0
}

// hangUps has the kernel record the order in which ranks close their control
// sockets, by Close or by exiting. It is an epoll instance that nobody waits on,
// whose ready list keeps that order however late the launcher looks.
type hangUps struct{ epoll int }

// recordHangUps returns a record that stays empty if epoll is refused.
func recordHangUps() hangUps {
	epoll, _ := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	return hangUps{epoll}
}

func (h hangUps) watch(socket, rank int) {
	_ = unix.EpollCtl(h.epoll, unix.EPOLL_CTL_ADD, socket, &unix.EpollEvent{Events: unix.EPOLLRDHUP, Fd: int32(rank)})
}

// order returns the ranks that have hung up, the earliest first.
func (h hangUps) order(ranks int) []int {
	events := make([]unix.EpollEvent, ranks)
	n, _ := unix.EpollWait(h.epoll, events, 0)
	var order []int
	for _, e := range events[:max(n, 0)] {
		order = append(order, int(e.Fd))
	}
	return order
}

func (h hangUps) close() { unix.Close(h.epoll) }
