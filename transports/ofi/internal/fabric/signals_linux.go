package fabric

import (
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// coveted lists the signals for which libfabric's providers, and the libraries
// that they link, install handlers. Go needs the first two to turn a fault into
// a panic, and the others for os/signal and for its stack dumps.
var coveted = [...]unix.Signal{unix.SIGSEGV, unix.SIGBUS, unix.SIGILL, unix.SIGABRT, unix.SIGINT, unix.SIGTERM, unix.SIGUSR2}

// A sigaction is the kernel's structure, which is only saved and put back.
type sigaction [4]uint64

// setup is held while signals may be stolen, so that nobody saves a thief's
// handler. It also keeps the library's global set-up to one thread at a time.
var setup sync.Mutex

// keepSignals runs f, and then takes back any signal handler that it replaced.
func keepSignals(f func()) {
	setup.Lock()
	defer setup.Unlock()
	var saved [len(coveted)]sigaction
	for i, sig := range coveted {
		swapAction(sig, nil, &saved[i])
	}
	f()
	for i, sig := range coveted {
		var now sigaction
		swapAction(sig, nil, &now)
		if now != saved[i] {
			swapAction(sig, &saved[i], nil)
		}
	}
}

// swapAction cannot fail, since the signal and both pointers are valid.
func swapAction(sig unix.Signal, set, old *sigaction) {
	const maskSize = 8
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(sig), uintptr(unsafe.Pointer(set)), uintptr(unsafe.Pointer(old)), maskSize, 0, 0)
}
