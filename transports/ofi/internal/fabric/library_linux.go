package fabric

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"
)

// A Library is a loaded libfabric. It is never unloaded.
type Library struct {
	getinfo, freeinfo, dupinfo, fabric, strerror, strdup uintptr
	version                                              Version
	caches                                               bool
}

// A Version is one of libfabric's, as FI_VERSION makes it.
type Version uint32

const (
	// Oldest is the first version that will do.
	Oldest Version = 1<<16 | 17
	// wanted is the version of the API to ask for, if the library has it. Below it, efa leaves
	// the RDMA of its older NICs unused.
	wanted Version = 1<<16 | 18
)

// V returns a version.
func V(major, minor uint32) Version { return Version(major<<16 | minor) }

// String returns the version, as in "1.17".
func (v Version) String() string { return fmt.Sprintf("%d.%d", v>>16, v&0xFFFF) }

// libraries caches what has been loaded, by the name that was asked for.
var libraries sync.Map

type variable struct {
	name, value string
	force       bool
}

// environment is what the library and those that it links must find when they
// start. It is set for C only, so the program and its children do not see it.
var environment = []variable{
	// The PSM libraries would install handlers that end the process.
	{"IPATH_NO_BACKTRACE", "1", true},
	{"HFI_NO_BACKTRACE", "1", true},
	// Within a machine efa would read through the shm provider, which checks no key.
	{"FI_EFA_ENABLE_SHM_TRANSFER", "0", true},
	// cxi would end the process when the NIC has no room for more unexpected messages.
	{"FI_CXI_RX_MATCH_MODE", "hybrid", false},
	// With either of these the kernel would use a buffer after tcp had let go of it.
	{"FI_TCP_IO_URING", "0", true},
	{"FI_TCP_ZEROCOPY_SIZE", "9223372036854775807", true},
	// ofi_rxm would look for new connections only every 10 ms.
	{"FI_OFI_RXM_CM_PROGRESS_INTERVAL", "1000", false},
	// Without shared receive buffers, 1.17 crashes when it closes a connection
	// that has unread messages: it posts their buffers to what it has just freed.
	{"FI_OFI_RXM_USE_SRX", "1", false},
	// There would be 64 MiB of them.
	{"FI_OFI_RXM_MSG_RX_SIZE", "128", false},
}

// withoutCache turns off the providers' cache of registrations. It cannot see Go's scavenger
// return pages, and it would keep a closed region open to peers.
var withoutCache = []variable{{"FI_MR_CACHE_MAX_COUNT", "0", true}, {"FI_MR_CACHE_MONITOR", "disabled", true}}

// Load loads the library of the given name or path, once. With keepCache it leaves the providers'
// cache of registrations on.
func Load(name string, keepCache bool) (l *Library, err error) {
	keepSignals(func() {
		if loaded, ok := libraries.Load(name); ok {
			l = loaded.(*Library)
		} else if l, err = load(name, keepCache); err == nil {
			libraries.Store(name, l)
		}
	})
	if err != nil {
		return nil, fmt.Errorf("cannot load libfabric from %q: %w", name, err)
	}
	return l, nil
}

func load(name string, keepCache bool) (*Library, error) {
	if strings.ContainsRune(name, 0) {
		return nil, errors.New("the name holds a zero byte")
	}
	setenv, err := purego.Dlsym(purego.RTLD_DEFAULT, "setenv")
	if err != nil {
		return nil, err
	}
	variables := environment
	if !keepCache {
		variables = slices.Concat(variables, withoutCache)
	}
	for _, v := range variables {
		var overwrite uintptr
		if v.force {
			overwrite = 1
		}
		if call(setenv, uintptr(unsafe.Pointer(cString(v.name))), uintptr(unsafe.Pointer(cString(v.value))), overwrite) != 0 {
			return nil, fmt.Errorf("cannot set %s", v.name)
		}
	}
	handle, err := purego.Dlopen(name, purego.RTLD_NOW|purego.RTLD_LOCAL)
	if err != nil {
		return nil, err
	}
	var (
		l       = Library{caches: keepCache}
		version uintptr
	)
	for _, s := range []struct {
		name string
		fn   *uintptr
	}{
		{"fi_version", &version}, {"fi_getinfo", &l.getinfo}, {"fi_freeinfo", &l.freeinfo}, {"fi_dupinfo", &l.dupinfo},
		{"fi_fabric", &l.fabric}, {"fi_strerror", &l.strerror}, {"strdup", &l.strdup},
	} {
		if *s.fn, err = purego.Dlsym(handle, s.name); err != nil {
			return nil, err
		}
	}
	l.version = Version(call(version))
	if l.version < Oldest {
		return nil, fmt.Errorf("it is version %v, and %v or later is needed", l.version, Oldest)
	}
	return &l, nil
}

// Version returns the library's version.
func (l *Library) Version() Version { return l.version }

// Caches reports whether providers may keep registrations of their own. They must then be given
// only memory that stays mapped for as long as their endpoint.
func (l *Library) Caches() bool { return l.caches }

// call calls a C function that returns an int, or a count that fits one. A
// pointer that is converted in its list of arguments is moved to the heap, and
// kept alive until it returns.
//
//go:uintptrescapes
func call(fn uintptr, args ...uintptr) int {
	r, _, _ := purego.SyscallN(fn, args...)
	return int(int32(r))
}

// fetch is call for a function that returns a pointer to C's own memory.
//
//go:uintptrescapes
func fetch[T any](fn uintptr, args ...uintptr) *T {
	r, _, _ := purego.SyscallN(fn, args...)
	return *(**T)(unsafe.Pointer(&r))
}

// at returns the address of one of the library's objects, or of Go memory that
// is already on the heap.
func at[T any](p *T) uintptr { return uintptr(unsafe.Pointer(p)) }

func cString(s string) *byte { return &append([]byte(s), 0)[0] }

func goString(p *byte) string { return unix.BytePtrToString(p) }
