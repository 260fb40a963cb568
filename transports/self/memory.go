package self

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/railyard-mpi/railyard/btl"
)

var errStaleKey = errors.New("the key is stale")

// regions is the memory that a module has registered. A copy holds the lock for
// reading, so taking a region back waits for it.
type regions struct {
	mu   sync.RWMutex
	byID map[uint64]region
	last uint64
	// removals counts the times that regions have been taken back.
	removals uint64
}

type region struct {
	buf    []byte
	access btl.Access
}

// find returns the region that a key names. The caller holds the lock.
func (r *regions) find(key btl.Key) (region, bool) {
	id := binary.LittleEndian.Uint64(key[:])
	found, ok := r.byID[id]
	return found, ok && key == keyOf(id)
}

func (r *regions) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.byID = nil
	r.removals++
}

// A transfer is a Get or a Put.
type transfer struct {
	rank   int
	to     *module
	access btl.Access
	buf    []byte
	key    btl.Key
	offset int64
	token  btl.Token
}

func keyOf(id uint64) (key btl.Key) {
	binary.LittleEndian.PutUint64(key[:], id)
	return key
}

func (m *module) Register(buf []byte, access btl.Access) (btl.Key, error) {
	r := &m.regions
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byID == nil {
		r.byID = make(map[uint64]region)
	}
	r.last++
	r.byID[r.last] = region{buf, access}
	return keyOf(r.last), nil
}

func (m *module) Deregister(key btl.Key) {
	m.regions.mu.Lock()
	defer m.regions.mu.Unlock()
	delete(m.regions.byID, binary.LittleEndian.Uint64(key[:]))
	m.regions.removals++
}

func (m *module) Get(rank int, buf []byte, key btl.Key, offset int64, token btl.Token) error {
	return m.queue(transfer{rank: rank, access: btl.Readable, buf: buf, key: key, offset: offset, token: token})
}

func (m *module) Put(rank int, buf []byte, key btl.Key, offset int64, token btl.Token) error {
	return m.queue(transfer{rank: rank, access: btl.Writable, buf: buf, key: key, offset: offset, token: token})
}

func (m *module) queue(t transfer) error {
	p := m.paths[t.rank]
	if p == nil {
		return errElsewhere
	}
	t.to = p.to
	m.copies = append(m.copies, t)
	return nil
}

func (m *module) runCopies() {
	for _, t := range m.copies {
		m.sink.Done(t.token, t.run())
	}
	clear(m.copies)
	m.copies = m.copies[:0]
}

func (t *transfer) run() error {
	r := &t.to.regions
	r.mu.RLock()
	defer r.mu.RUnlock()
	target, ok := r.find(t.key)
	var err error
	switch {
	case !ok:
		err = errStaleKey
	case target.access&t.access == 0:
		err = errors.New("the region does not allow that access")
	case t.offset < 0 || t.offset > int64(len(target.buf)-len(t.buf)):
		err = fmt.Errorf("%d bytes at offset %d are outside the region of %d", len(t.buf), t.offset, len(target.buf))
	case t.access == btl.Readable:
		copy(t.buf, target.buf[t.offset:])
	default:
		copy(target.buf[t.offset:], t.buf)
	}
	if err != nil {
		return &btl.Error{Scope: btl.ScopeOperation, Err: err}
	}
	return nil
}

// Reset loses no frame. It ends the copies that have not been made.
func (m *module) Reset(rank int) {
	m.copies = slices.DeleteFunc(m.copies, func(t transfer) bool {
		if t.rank == rank {
			m.sink.Done(t.token, errors.New("the path was reset"))
		}
		return t.rank == rank
	})
}

func (*module) Alloc(int) ([]byte, error) { return nil, errors.ErrUnsupported }
func (*module) Free([]byte) error         { return errors.ErrUnsupported }
