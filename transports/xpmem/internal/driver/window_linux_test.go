package driver

import (
	"errors"
	"os"
	"path/filepath"
	"runtime/debug"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/railyard-mpi/railyard/internal/testing/testenv"
)

// halfGone maps two pages of a file of one. The second raises SIGBUS, as the
// attachment of a dead owner does.
func halfGone(t *testing.T) []byte {
	f, err := os.Create(filepath.Join(t.TempDir(), "pages"))
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	if err := f.Truncate(int64(os.Getpagesize())); err != nil {
		t.Fatal(err)
	}
	mem, err := unix.Mmap(int(f.Fd()), 0, 2*os.Getpagesize(), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = unix.Munmap(mem) })
	return mem
}

// needFaultAddress ends a test where a SIGBUS does not say for which address it is, as in
// some emulators.
func needFaultAddress(t *testing.T, gone *byte) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if _, told := recover().(interface{ Addr() uintptr }); !told {
			testenv.Unavailable(t, "a SIGBUS comes without its address")
		}
	}()
	*gone = 1
}

func TestFaultInMidCopyIsAnError(t *testing.T) {
	w := &window{mem: halfGone(t)}
	needFaultAddress(t, &w.mem[len(w.mem)-1])
	buf := make([]byte, len(w.mem))
	_, load := w.Load(uint64(len(buf) / 2))
	for name, err := range map[string]error{"Load": load, "Read": w.Read(buf, 0), "Write": w.Write(buf, 0)} {
		if !errors.Is(err, ErrFault) {
			t.Errorf("%s: got %v, want a fault", name, err)
		}
	}
	if debug.SetPanicOnFault(false) {
		t.Error("the goroutine was left panicking on faults")
	}
	if err := w.Write([]byte{1, 1, 1, 1, 1, 1, 1, 1}, 8); err != nil {
		t.Fatal(err)
	}
	if word, err := w.Load(8); err != nil || word != 0x0101010101010101 {
		t.Errorf("the page that is left gave %#x, %v", word, err)
	}
}

func TestOtherPanicsGoOn(t *testing.T) {
	w := &window{mem: make([]byte, 2*os.Getpagesize())}
	for name, access := range map[string]func() error{
		"a fault in the caller's buffer": func() error { return w.Read(halfGone(t), 0) },
		"a range outside the window":     func() error { return w.Read(make([]byte, len(w.mem)), 1) },
	} {
		func() {
			defer func() { _ = recover() }()
			t.Errorf("%s was blamed on the owner: %v", name, access())
		}()
	}
}

func TestArgumentsHaveTheDriversLayout(t *testing.T) {
	var (
		m makeArguments
		g getArguments
		a attachArguments
	)
	got := [...]uintptr{
		unsafe.Offsetof(m.mode), unsafe.Offsetof(m.segment), unsafe.Sizeof(m),
		unsafe.Offsetof(g.permitType), unsafe.Offsetof(g.permit), unsafe.Sizeof(g),
		unsafe.Offsetof(a.address), unsafe.Offsetof(a.fd), unsafe.Sizeof(a),
	}
	if want := [...]uintptr{24, 32, 40, 12, 24, 32, 24, 32, 40}; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}
