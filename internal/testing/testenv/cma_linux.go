package testenv

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

// NeedCMA ends a test where there is no process_vm_readv, as in an emulator or behind a
// seccomp filter.
func NeedCMA(t testing.TB) {
	t.Helper()
	local := unix.Iovec{Base: new(byte)} // of no length, so that only the call itself is tried
	if _, err := unix.ProcessVMReadv(os.Getpid(), []unix.Iovec{local}, []unix.RemoteIovec{{}}, 0); err != nil {
		Unavailable(t, "process_vm_readv: "+err.Error())
	}
}
