package fabric

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// This file works round two habits of the shm provider.
//
// Each endpoint is a file in /dev/shm, which a killed process leaves behind. So
// the files are named for their process, and whoever opens or closes an endpoint
// removes those of the dead.
//
// Endpoints in one process use each other's mappings, and fault once one of them
// is closed. So closing removes the file at once, but the endpoint only when the
// last one of the process is closed.

const (
	segmentDirectory = "/dev/shm"
	segmentScheme    = "fi_shm://"
)

// A segment is an endpoint of the shm provider.
type segment struct {
	endpoint *Endpoint
	release  func()
}

// segments is under the setup lock.
var segments struct {
	open   int
	closed []*segment
}

// segmentPrefix begins the files of every process whose id means what ours does.
func segmentPrefix() string {
	var namespace unix.Stat_t
	_ = unix.Stat("/proc/self/ns/pid", &namespace) // without it, all are taken to share one
	return fmt.Sprintf("railyard-ofi-%d-", namespace.Ino)
}

func ownPrefix() string { return fmt.Sprintf("%s%d:", segmentPrefix(), os.Getpid()) }

func segmentFile(name []byte) string {
	base := strings.TrimPrefix(unix.ByteSliceToString(name), segmentScheme)
	return filepath.Join(segmentDirectory, filepath.Base(base))
}

func (e *Endpoint) enableSegment() error {
	sweepSegments()
	name := segmentScheme + ownPrefix() + rand.Text()[:12]
	if err := e.library.check("fi_setname", call(e.ep.cm.setname, at(e.ep), uintptr(unsafe.Pointer(cString(name))), uintptr(len(name)+1))); err != nil {
		return err
	}
	if err := e.enable(); err != nil {
		return err
	}
	e.segment = &segment{endpoint: e}
	segments.open++
	return nil
}

func (e *Endpoint) insertSegment(name []byte) (Address, error) {
	setup.Lock()
	defer setup.Unlock()
	file := segmentFile(name)
	if _, err := os.Stat(file); err != nil {
		return 0, fmt.Errorf("the peer's segment has gone, or is in another container: %w", err)
	}
	if base := filepath.Base(file); strings.HasPrefix(base, ownPrefix()) {
		// Version 2.6 leaves a connection half set up if it recognises an
		// endpoint of its own process. Spelt so, the same file is mapped afresh.
		name = []byte(segmentScheme + "/" + base)
	}
	return e.insert(name)
}

func (e *Endpoint) closeSegment(release func()) error {
	_ = os.Remove(segmentFile(e.name)) // the provider tries again
	sweepSegments()
	e.segment.release = release
	segments.closed = append(segments.closed, e.segment)
	segments.open--
	if segments.open > 0 {
		return nil
	}
	var errs []error
	for _, s := range segments.closed {
		errs = append(errs, s.endpoint.closeObjects(s.release))
	}
	segments.closed = nil
	return errors.Join(errs...)
}

// sweepSegments removes what it can of the files of processes that have ended.
func sweepSegments() {
	prefix := segmentPrefix()
	entries, _ := os.ReadDir(segmentDirectory)
	for _, entry := range entries {
		var pid int
		if _, err := fmt.Sscanf(entry.Name(), prefix+"%d:", &pid); err == nil && pid > 0 && errors.Is(unix.Kill(pid, 0), unix.ESRCH) {
			_ = os.Remove(filepath.Join(segmentDirectory, entry.Name()))
		}
	}
}
