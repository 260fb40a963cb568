package cma

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Address returns the address by which another process reaches buf, which the
// caller has pinned. It is never turned back into a pointer here.
func Address(buf []byte) uint64 { return uint64(uintptr(unsafe.Pointer(unsafe.SliceData(buf)))) }

// Read fills buf from an address in process pid.
func Read(pid int, buf []byte, address uint64) error {
	return move(unix.SYS_PROCESS_VM_READV, "process_vm_readv", pid, buf, address)
}

// Write copies buf to an address in process pid.
func Write(pid int, buf []byte, address uint64) error {
	return move(unix.SYS_PROCESS_VM_WRITEV, "process_vm_writev", pid, buf, address)
}

// move makes a raw call, which spares the scheduler from handing the processor
// to another thread in mid-copy. Callers keep buf short enough for that.
func move(trap uintptr, name string, pid int, buf []byte, address uint64) error {
	for len(buf) > 0 {
		local := unix.Iovec{Base: &buf[0]}
		local.SetLen(len(buf))
		remote := unix.RemoteIovec{Base: uintptr(address), Len: len(buf)}
		n, _, errno := unix.RawSyscall6(trap, uintptr(pid),
			uintptr(unsafe.Pointer(&local)), 1, uintptr(unsafe.Pointer(&remote)), 1, 0)
		switch {
		case errno == unix.EINTR:
			continue
		case errno != 0:
			return os.NewSyscallError(name, errno)
		case n == 0:
			return os.NewSyscallError(name, unix.EFAULT)
		}
		buf, address = buf[n:], address+uint64(n)
	}
	return nil
}

// Refused reports whether err is the system forbidding the call, and so will
// happen again, rather than a bad address or a process that has gone.
func Refused(err error) bool {
	return errors.Is(err, unix.EPERM) || errors.Is(err, unix.EACCES) || errors.Is(err, unix.ENOSYS)
}

// A Cookie is a random value and its address in the process that made it. By
// reading it, another process learns that a pid names the right one.
type Cookie struct {
	Address uint64
	Value   [16]byte
}

// cookie never moves and is never freed, since a probe may come at any time.
var cookie [16]byte

// OwnCookie returns the cookie of this process.
var OwnCookie = sync.OnceValue(func() Cookie {
	rand.Read(cookie[:])
	return Cookie{Address(cookie[:]), cookie}
})

// Probe returns why this process cannot read, and why it cannot write, the
// memory of process pid, which made the cookie.
func Probe(pid int, c Cookie) (read, write error) {
	var got [len(c.Value)]byte
	if err := Read(pid, got[:], c.Address); err != nil {
		return err, err
	}
	if !bytes.Equal(got[:], c.Value[:]) {
		err := fmt.Errorf("pid %d names another process here", pid)
		return err, err
	}
	return nil, Write(pid, got[:], c.Address)
}

// Admit lets the descendants of process pid reach this one under Yama's scope
// 1. Without Yama it does nothing.
func Admit(pid int) error {
	err := unix.Prctl(unix.PR_SET_PTRACER, uintptr(pid), 0, 0, 0)
	if err != nil && YamaScope() == "" {
		return nil
	}
	return os.NewSyscallError("prctl(PR_SET_PTRACER)", err)
}

// YamaScope returns the value of kernel.yama.ptrace_scope, or "" without Yama.
func YamaScope() string {
	text, err := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope")
	if err != nil {
		return ""
	}
	return strings.TrimSpace(string(text))
}
