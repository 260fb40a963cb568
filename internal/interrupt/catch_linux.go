//go:build amd64 || arm64

package interrupt

import (
	"bytes"
	"os"
	"os/signal"
	"runtime"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The handler writes increment to eventFD.
//
//nolint:unused // the assembly reads them
var (
	eventFD   int64
	increment uint64 = 1
)

// events keeps eventFD open.
var events *os.File

// handlerAddress returns the address of the handler.
func handlerAddress() uintptr

// Catch calls caught after each SIGINT, from one goroutine, until release is called or the program
// takes the signal over. It does nothing if SIGINT is ignored, if C code handles it, or if this
// process has ever called signal.Notify, as Catch itself does.
func Catch(caught func()) (release func()) {
	ours := swapAction(unix.SIGINT, nil)
	goHandler := swapAction(unix.SIGURG, nil).handler
	if signal.Ignored(unix.SIGINT) || ours.handler != goHandler || notifyWasCalled() {
		return func() {}
	}
	fd, err := unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	if err != nil {
		return func() {} // SIGINT still ends the process
	}
	eventFD, events = int64(fd), os.NewFile(uintptr(fd), "interrupts")

	// Only after Ignore does the runtime install its handler anew at the next Notify. The
	// brief Notify is so that signal.Ignored tells the program the truth.
	signal.Ignore(unix.SIGINT)
	notifyBriefly()
	ours.handler = handlerAddress()
	swapAction(unix.SIGINT, &ours)

	go func() {
		var count [8]byte
		for {
			if _, err := events.Read(count[:]); err != nil {
				return
			}
			caught()
		}
	}()
	return func() {
		if swapAction(unix.SIGINT, nil).handler == ours.handler {
			swapAction(unix.SIGINT, &action{})
			notifyBriefly() // the runtime is back, and knows that the default is to die
		}
		_ = events.SetReadDeadline(time.Now()) // it cannot fail on an open eventfd
	}
}

func notifyBriefly() {
	c := make(chan os.Signal, 1)
	signal.Notify(c, unix.SIGINT)
	signal.Stop(c)
}

// notifyWasCalled looks for the goroutine that the first signal.Notify starts, and that never
// ends. Nothing tells which signals were asked for.
func notifyWasCalled() bool {
	for size := 64 << 10; ; size *= 4 {
		stacks := make([]byte, size)
		if n := runtime.Stack(stacks, true); n < size {
			return bytes.Contains(stacks[:n], []byte("\ncreated by os/signal.Notify"))
		}
	}
}

// An action is the kernel's struct sigaction. The zero action is the signal's default.
type action struct{ handler, flags, restorer, mask uintptr }

// swapAction returns a signal's action, and sets another unless that is nil. It cannot fail, since
// the signal and both pointers are valid.
func swapAction(sig unix.Signal, set *action) (old action) {
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(sig), uintptr(unsafe.Pointer(set)), uintptr(unsafe.Pointer(&old)), unsafe.Sizeof(old.mask), 0, 0)
	return old
}
