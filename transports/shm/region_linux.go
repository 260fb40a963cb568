package shm

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/transports/shm/internal/cma"
	"github.com/railyard-mpi/railyard/transports/shm/internal/segment"
)

var (
	errStaleKey       = operationError(errors.New("the key names no region that the peer has registered"))
	errAccess         = operationError(errors.New("the region was not registered for that access"))
	errRange          = operationError(errors.New("the range is outside the region"))
	errBadRegion      = operationError(errors.New("a region must have some bytes, and be readable or writable"))
	errTooManyRegions = operationError(fmt.Errorf("%d regions are registered already", segment.Regions))
)

// A regionKey is what a btl.Key holds: an entry of the owner's table, and the
// ID that it had. The table, and never the key, says where the region is.
type regionKey struct{ index, id uint64 }

func parseKey(k *btl.Key) regionKey {
	if [16]byte(k[16:]) != [16]byte{} {
		return regionKey{}
	}
	return regionKey{binary.LittleEndian.Uint64(k[:]), binary.LittleEndian.Uint64(k[8:])}
}

func (k regionKey) encode() (key btl.Key) {
	binary.LittleEndian.PutUint64(key[:], k.index)
	binary.LittleEndian.PutUint64(key[8:], k.id)
	return key
}

// in reports whether the key's region is registered in a peer's segment.
func (k regionKey) in(s segment.Segment) bool {
	return k.id != 0 && k.index < segment.Regions && s.Regions()[k.index].ID.Load() == k.id
}

// resolve finds size bytes at offset in a peer's region.
func (k regionKey) resolve(s segment.Segment, access btl.Access, offset int64, size int) (location, error) {
	if !k.in(s) {
		return location{}, errStaleKey
	}
	entry := &s.Regions()[k.index]
	at, sizeAccess := location{entry.Address.Load(), entry.HeapOffset.Load()}, entry.SizeAccess.Load()
	switch {
	case !k.in(s): // The entry changed as it was being read.
		return location{}, errStaleKey
	case btl.Access(sizeAccess)&access == 0:
		return location{}, errAccess
	case offset < 0 || int64(size) > int64(sizeAccess>>8)-offset:
		return location{}, errRange
	}
	return at.plus(offset), nil
}

// regions is a rank's registered memory. Peers read the table in its segment,
// and the rank itself trusts only the private copy here.
type regions struct {
	home    *home
	entries []region
	free    []uint64 // indexes of entries
	lastID  uint64
	noCMA   error
}

type region struct {
	id     uint64 // 0 while the entry is free
	buf    []byte
	access btl.Access
	pins   runtime.Pinner
}

// newRegions starts the IDs at random, so that another rank's key fits nothing.
func newRegions(own *home) regions {
	return regions{home: own, lastID: rand.Uint64() >> 1, noCMA: withoutCMA(own.noCMA)}
}

// find returns the region that a key names, or nil.
func (r *regions) find(k regionKey) *region {
	if k.id == 0 || k.index >= uint64(len(r.entries)) || r.entries[k.index].id != k.id {
		return nil
	}
	return &r.entries[k.index]
}

func (r *regions) add(buf []byte, access btl.Access) (regionKey, error) {
	if len(buf) == 0 || access == 0 || access > btl.Readable|btl.Writable {
		return regionKey{}, errBadRegion
	}
	heapOffset := r.home.heap.Offset(buf)
	if heapOffset < 0 && r.noCMA != nil {
		return regionKey{}, r.noCMA
	}
	if len(r.free) == 0 {
		if len(r.entries) == segment.Regions {
			return regionKey{}, errTooManyRegions
		}
		r.free = append(r.free, uint64(len(r.entries)))
		r.entries = append(r.entries, region{})
	}
	r.lastID++
	k := regionKey{r.free[len(r.free)-1], r.lastID}
	r.free = r.free[:len(r.free)-1]

	own := &r.entries[k.index]
	own.id, own.buf, own.access = k.id, buf, access
	own.pins.Pin(&buf[0])
	shown := &r.home.segment.Regions()[k.index]
	shown.Address.Store(cma.Address(buf))
	shown.SizeAccess.Store(uint64(len(buf))<<8 | uint64(access))
	shown.HeapOffset.Store(heapOffset)
	shown.ID.Store(k.id)
	return k, nil
}

// hide makes every later access to a registered region fail.
func (r *regions) hide(k regionKey) { r.home.segment.Regions()[k.index].ID.Store(0) }

// drop lets go of a hidden region that no peer is writing.
func (r *regions) drop(k regionKey) {
	own := &r.entries[k.index]
	own.pins.Unpin()
	own.id, own.buf = 0, nil
	r.free = append(r.free, k.index)
}

// close returns the memory that was still registered.
func (r *regions) close() (registered [][]byte) {
	for i := range r.entries {
		r.entries[i].pins.Unpin()
		if r.entries[i].id != 0 {
			registered = append(registered, r.entries[i].buf)
		}
	}
	r.entries = nil
	return registered
}

func (m *module) Register(buf []byte, access btl.Access) (btl.Key, error) {
	k, err := m.regions.add(buf, access)
	return k.encode(), err
}

// Deregister waits for any piece of a Put that a peer has begun to write. It need not wait
// for a Get, which finds afterwards that its region has gone, and fails.
func (m *module) Deregister(key btl.Key) {
	k := parseKey(&key)
	own := m.regions.find(k)
	if own == nil {
		return
	}
	m.regions.hide(k)
	if own.access&btl.Writable != 0 {
		await(func() bool { return !m.board.beingWritten(k.id) })
	}
	m.regions.drop(k)
}

func (m *module) Alloc(size int) ([]byte, error) { return m.home.heap.Alloc(size) }
func (m *module) Free(buf []byte) error          { return m.home.heap.Free(buf) }

// await waits for a peer to finish copying one piece, or to die.
func await(done func() bool) {
	for !done() {
		time.Sleep(firstPause)
	}
}
