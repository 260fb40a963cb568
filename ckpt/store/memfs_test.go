package store

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/disk"
)

// A memFS is a file system that knows what has been synced, and so what a crash would leave.
type memFS struct {
	mu   sync.Mutex
	root *inode
	// before, if it is set, is called with mu held ahead of each operation, and may fail it.
	before func(op, path string) error
	open   int // files
}

type inode struct {
	names, syncedNames map[string]*inode // nil for a file
	data, syncedData   []byte
	locked             bool
}

func newDir() *inode { return &inode{names: map[string]*inode{}, syncedNames: map[string]*inode{}} }

func newMemFS() *memFS { return &memFS{root: newDir()} }

// after returns what would be found after a crash. For each name and each file,
// survives says whether its changes since the last sync did. mu must be held, or nothing running.
func (m *memFS) after(survives func() bool) *memFS { return &memFS{root: m.root.after(survives)} }

func kill() bool     { return true }
func powerCut() bool { return false }

func tornBy(r *rand.Rand) func() bool { return func() bool { return r.IntN(2) == 0 } }

func (n *inode) after(survives func() bool) *inode {
	if n.names == nil {
		data := n.syncedData
		if survives() {
			data = n.data
		}
		return &inode{data: bytes.Clone(data), syncedData: bytes.Clone(data)}
	}
	dir, either := newDir(), maps.Clone(n.names)
	maps.Copy(either, n.syncedNames)
	for _, name := range slices.Sorted(maps.Keys(either)) {
		child := n.syncedNames[name]
		if survives() {
			child = n.names[name]
		}
		if child != nil {
			dir.names[name] = child.after(survives)
		}
	}
	dir.syncedNames = maps.Clone(dir.names)
	return dir
}

// count returns the number of files and directories below n.
func (n *inode) count() int {
	total := len(n.names)
	for _, child := range n.names {
		total += child.count()
	}
	return total
}

func (m *memFS) find(path string) *inode {
	n := m.root
	for name := range strings.SplitSeq(path, "/") {
		if name != "" && n != nil {
			n = n.names[name]
		}
	}
	return n
}

// files lists the files below dir that are not empty.
func (m *memFS) files(dir string) (paths []string) {
	n := m.find(dir)
	if n == nil {
		return nil
	} else if len(n.data) > 0 {
		return []string{dir}
	}
	for _, name := range slices.Sorted(maps.Keys(n.names)) {
		paths = append(paths, m.files(filepath.Join(dir, name))...)
	}
	return paths
}

// erase removes paths, and all below them, for good.
func (m *memFS) erase(paths ...string) {
	for _, path := range paths {
		if dir := m.find(filepath.Dir(path)); dir != nil {
			delete(dir.names, filepath.Base(path))
			delete(dir.syncedNames, filepath.Base(path))
		}
	}
}

// do runs f on the directory that holds path.
func (m *memFS) do(op, path string, f func(dir *inode, name string) error) (err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.before != nil {
		err = m.before(op, path)
	}
	if dir := m.find(filepath.Dir(path)); err == nil && (dir == nil || dir.names == nil) {
		err = syscall.ENOENT
	} else if err == nil {
		err = f(dir, filepath.Base(path))
	}
	if err != nil {
		return &fs.PathError{Op: op, Path: path, Err: err}
	}
	return nil
}

func (m *memFS) Open(path string, mode disk.Mode) (disk.File, error) {
	f := &memFile{fs: m, path: path}
	err := m.do([]string{"open", "create", "reuse"}[mode], path, func(dir *inode, name string) error {
		if dir.names[name] == nil && mode == disk.Write {
			dir.names[name] = new(inode)
		}
		f.inode = dir.names[name]
		if f.inode == nil {
			return syscall.ENOENT
		}
		m.open++
		return nil
	})
	if err != nil {
		return nil, err
	}
	return f, nil
}

func (m *memFS) Mkdir(path string) error {
	return m.do("mkdir", path, func(dir *inode, name string) error {
		if dir.names[name] != nil {
			return syscall.EEXIST
		}
		dir.names[name] = newDir()
		return nil
	})
}

func (m *memFS) Rename(from, to string) error {
	return m.do("rename", to, func(dir *inode, name string) error {
		n := m.find(from)
		if n == nil {
			return syscall.ENOENT
		}
		delete(m.find(filepath.Dir(from)).names, filepath.Base(from))
		dir.names[name] = n
		return nil
	})
}

func (m *memFS) Remove(path string) error {
	return m.do("remove", path, func(dir *inode, name string) error {
		if dir.names[name] == nil {
			return syscall.ENOENT
		} else if len(dir.names[name].names) > 0 {
			return syscall.ENOTEMPTY
		}
		delete(dir.names, name)
		return nil
	})
}

func (m *memFS) RemoveAll(dir string) error        { return disk.RemoveTree(m, dir) }
func (*memFS) Unlocked(string) bool                { return false }
func (*memFS) Changed(string) (time.Time, error)   { return time.Time{}, syscall.ENOSYS }
func (*memFS) Sweep(string, string) error          { return nil }
func (*memFS) Traits() disk.Traits                 { return disk.Traits{} }
func (*memFS) Watch(context.Context) (stop func()) { return func() {} }
func (*memFS) Close()                              {}

func (m *memFS) List(path string) (entries []disk.Entry, err error) {
	err = m.do("list", path+"/.", func(dir *inode, _ string) error {
		for _, name := range slices.Sorted(maps.Keys(dir.names)) {
			entries = append(entries, disk.Entry{Name: name, Dir: dir.names[name].names != nil})
		}
		return nil
	})
	return entries, err
}

func (m *memFS) SyncDir(path string) error {
	return m.do("syncdir", path+"/.", func(dir *inode, _ string) error {
		dir.syncedNames = maps.Clone(dir.names)
		return nil
	})
}

func (m *memFS) Lock(path string) (io.Closer, error) {
	f := &memFile{fs: m, path: path, locks: true}
	err := m.do("lock", path, func(dir *inode, name string) error {
		if dir.names[name] == nil {
			dir.names[name] = new(inode)
		}
		f.inode = dir.names[name]
		if f.locked {
			return ErrLocked
		}
		f.locked = true
		m.open++
		return nil
	})
	return f, err
}

type memFile struct {
	*inode
	fs    *memFS
	path  string
	locks bool
}

func (f *memFile) do(op string, action func()) error {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	if f.fs.before != nil {
		if err := f.fs.before(op, f.path); err != nil {
			return &fs.PathError{Op: op, Path: f.path, Err: err}
		}
	}
	action()
	return nil
}

func (f *memFile) resize(size int64) {
	f.data = append(f.data, make([]byte, max(0, int(size)-len(f.data)))...)[:size]
}

func (f *memFile) ReadAt(p []byte, offset int64) (n int, err error) {
	err = f.do("read", func() { n = copy(p, f.data[min(offset, int64(len(f.data))):]) })
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}

func (f *memFile) WriteAt(p []byte, offset int64) (n int, err error) {
	err = f.do("write", func() {
		f.resize(max(int64(len(f.data)), offset+int64(len(p))))
		n = copy(f.data[offset:], p)
	})
	return n, err
}

func (f *memFile) Size() (size int64, err error) {
	err = f.do("size", func() { size = int64(len(f.data)) })
	return size, err
}

func (f *memFile) Truncate(size int64) error { return f.do("truncate", func() { f.resize(size) }) }

func (f *memFile) Sync() error { return f.do("sync", func() { f.syncedData = bytes.Clone(f.data) }) }

func (f *memFile) Close() error {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	f.locked = f.locked && !f.locks
	f.fs.open--
	return nil
}

// changes reports whether an operation can change what a crash leaves.
func changes(op string) bool {
	return !slices.Contains([]string{"open", "reuse", "read", "size", "list", "lock"}, op)
}
