package pmix

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/ebitengine/purego"
)

const soname = "libpmix.so.2"

// maxAncestors bounds the wrappers between the launcher and a rank.
const maxAncestors = 8

// Constants of pmix_common.h, whose values the standard fixes.
const (
	typeBool     = 1
	typeUint32   = 14
	typeBytes    = 27
	scopeGlobal  = 3
	rankWildcard = 1<<32 - 2
	keyJobSize   = "pmix.job.size"
	keyCollect   = "pmix.collect"
)

// A proc is a pmix_proc_t.
type proc struct {
	namespace [256]byte
	rank      uint32
}

// A value is a pmix_value_t, whose union is read as numbers. It never holds a Go
// pointer.
type value struct {
	kind uint16
	data [3]uint64
}

// A bytesValue is a pmix_value_t that holds a pmix_byte_object_t.
type bytesValue struct {
	kind  uint16
	bytes *byte
	size  uintptr
	_     uintptr
}

// An info is a pmix_info_t.
type info struct {
	key   [512]byte
	_     uint32 // flags
	value value
}

// A library is the calls of libpmix that a rank needs, which have been the same
// since its version 2. None keeps a pointer that it is given.
type library struct {
	init        func(self *proc, infos *info, n uintptr) int32
	put         func(scope uint8, key string, v *bytesValue) int32
	commit      func() int32
	fence       func(procs *proc, n uintptr, infos *info, ninfos uintptr) int32
	get         func(of *proc, key string, infos *info, n uintptr, out **value) int32
	abort       func(status int32, message string, procs *proc, n uintptr) int32
	finalize    func(infos *info, n uintptr) int32
	errorString func(status int32) string
	free        func(address uintptr) // the C library's
}

// load returns the first of the candidates that loads. It is never unloaded.
func load(candidates []string) (*library, error) {
	var failures []string
	for _, path := range candidates {
		// The library's own plug-ins look their symbols up in the global scope.
		handle, err := purego.Dlopen(path, purego.RTLD_NOW|purego.RTLD_GLOBAL)
		if err == nil {
			return bind(path, handle)
		}
		failures = append(failures, err.Error())
	}
	return nil, fmt.Errorf("the launcher speaks PMIx, and %s cannot be loaded: add its directory to LD_LIBRARY_PATH (%s)", soname, strings.Join(failures, "; "))
}

func bind(path string, handle uintptr) (*library, error) {
	l := new(library)
	err := errors.Join(
		lookUp(&l.init, handle, "PMIx_Init"),
		lookUp(&l.put, handle, "PMIx_Put"),
		lookUp(&l.commit, handle, "PMIx_Commit"),
		lookUp(&l.fence, handle, "PMIx_Fence"),
		lookUp(&l.get, handle, "PMIx_Get"),
		lookUp(&l.abort, handle, "PMIx_Abort"),
		lookUp(&l.finalize, handle, "PMIx_Finalize"),
		lookUp(&l.errorString, handle, "PMIx_Error_string"),
		lookUp(&l.free, purego.RTLD_DEFAULT, "free"),
	)
	if err != nil {
		return nil, fmt.Errorf("%s is not a PMIx library: %w", path, err)
	}
	return l, nil
}

func lookUp[F any](f *F, handle uintptr, name string) error {
	address, err := purego.Dlsym(handle, name)
	if err == nil {
		purego.RegisterFunc(f, address)
	}
	return err
}

// check makes an error of a call's status.
func (l *library) check(status int32) error {
	if status == 0 {
		return nil
	}
	return fmt.Errorf("%s (%d)", l.errorString(status), status)
}

// candidates lists where the library may be, the surest to suit the launcher first.
func candidates() []string {
	var paths []string
	for pid, n := os.Getppid(), 0; pid > 0 && n < maxAncestors; pid, n = parentOf(pid), n+1 {
		maps, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid)) // another user's cannot be read
		if path := mappedLibrary(string(maps)); path != "" {
			paths = append(paths, path)
			break
		}
	}
	paths = append(paths, soname)
	if mpirun, err := exec.LookPath("mpirun"); err == nil {
		if mpirun, err = filepath.EvalSymlinks(mpirun); err == nil {
			paths = append(paths, filepath.Join(filepath.Dir(mpirun), "..", "lib", soname))
		}
	}
	return paths
}

// mappedLibrary returns the path of libpmix in a process's memory map, or "".
func mappedLibrary(maps string) string {
	for line := range strings.Lines(maps) {
		if _, path, ok := strings.Cut(strings.TrimSuffix(line, "\n"), " /"); ok &&
			strings.HasPrefix(filepath.Base(path), soname) && !strings.HasSuffix(path, " (deleted)") {
			return "/" + path
		}
	}
	return ""
}

// parentOf returns 0 if it cannot tell.
func parentOf(pid int) int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "\nPPid:")
	line, _, _ := strings.Cut(rest, "\n")
	parent, _ := strconv.Atoi(strings.TrimSpace(line))
	return parent
}
