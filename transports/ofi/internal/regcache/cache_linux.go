package regcache

import (
	"cmp"
	"runtime"
	"slices"
	"unsafe"
	"weak"

	"github.com/railyard-mpi/railyard/transports/ofi/internal/fabric"
)

// Registrations that nobody holds keep memory from the collector, so they are bounded. Most
// buffers that have been used only once are garbage, and have the lower limit.
const (
	maxOnce, maxReused = 64 << 20, 1 << 30 // bytes
	// maxIdle is the most of each kind.
	maxIdle = 2048
	// maxAge is for how many calls of Age one is kept. A module calls it 20 times a second.
	maxAge = 200
	// maxEvicted is the most buffers that are remembered after they have been dropped.
	maxEvicted = 16384
	// maxOverlaps is how many entries that start below a buffer are looked at, for one that covers it.
	maxOverlaps = 8
)

// A Registration is what the cache keeps.
type Registration interface{ Close() error }

// A Cache holds the registrations of one domain. Calls to it must not overlap.
type Cache[R Registration] struct {
	register func([]byte, fabric.Access) (R, error)

	index        []*entry[R] // those that may be served, by address
	once, reused idleList[R]
	// evicted lets a buffer be known as reused, although it did not fit among those used once.
	evicted map[weak.Pointer[byte]]bool
	now     int
	stats   Stats
}

// Stats counts the requests that have needed a registration, and those that have found one.
type Stats struct{ Made, Found uint64 }

type entry[R Registration] struct {
	registration R
	buf          []byte
	access       fabric.Access
	holds        int
	goMemory     bool
	reused       bool

	idleSince    int
	older, newer *entry[R]
}

func address(buf []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(buf))) }

// A Hold keeps a registration open until it is given to Release. The zero Hold holds none.
type Hold[R Registration] struct {
	entry *entry[R]
	first bool
}

// Registration returns the registration that is held.
func (h Hold[R]) Registration() R { return h.entry.registration }

// Offset returns where, in the registered memory, a part of it begins.
func (h Hold[R]) Offset(buf []byte) uint64 { return uint64(address(buf) - address(h.entry.buf)) }

// New returns an empty cache.
func New[R Registration](register func([]byte, fabric.Access) (R, error)) *Cache[R] {
	return &Cache[R]{register: register, evicted: make(map[weak.Pointer[byte]]bool)}
}

// Stats returns the counters.
func (c *Cache[R]) Stats() Stats { return c.stats }

// Get returns a registration that covers buf, which is not empty, with at least the given access.
func (c *Cache[R]) Get(buf []byte, access fabric.Access) (Hold[R], error) {
	if e := c.find(buf, access); e != nil {
		if e.holds == 0 {
			c.listOf(e).remove(e)
			e.reused = true
		}
		e.holds++
		c.stats.Found++
		return Hold[R]{entry: e}, nil
	}
	r, err := c.Register(buf, access)
	if err != nil {
		return Hold[R]{}, err
	}
	c.stats.Made++
	e := &entry[R]{registration: r, buf: buf, access: access, holds: 1, goMemory: isGoMemory(buf)}
	e.reused = e.goMemory && len(c.evicted) > 0 && c.evicted[weak.Make(&buf[0])]
	c.index = slices.Insert(c.index, c.after(address(buf)), e)
	return Hold[R]{entry: e, first: true}, nil
}

// Register makes a registration that is the caller's own. If the provider refuses, as under a
// limit on locked memory, it gives up those that nobody holds and tries again.
func (c *Cache[R]) Register(buf []byte, access fabric.Access) (R, error) {
	r, err := c.register(buf, access)
	if err != nil && c.Flush() {
		return c.register(buf, access)
	}
	return r, err
}

// after returns the place of the first entry that starts above an address.
func (c *Cache[R]) after(start uintptr) int {
	i, _ := slices.BinarySearchFunc(c.index, start+1, func(e *entry[R], a uintptr) int { return cmp.Compare(address(e.buf), a) })
	return i
}

func (c *Cache[R]) find(buf []byte, access fabric.Access) *entry[R] {
	i, end := c.after(address(buf)), address(buf)+uintptr(len(buf))
	for _, e := range slices.Backward(c.index[max(i-maxOverlaps, 0):i]) {
		if e.access&access == access && address(e.buf)+uintptr(len(e.buf)) >= end {
			return e
		}
	}
	return nil
}

// Release ends a hold.
func (c *Cache[R]) Release(h Hold[R]) {
	e := h.entry
	if e == nil {
		return
	}
	e.holds--
	if h.first && !e.goMemory {
		c.unindex(e) // from now on, part of it may be unmapped
	}
	switch {
	case e.holds > 0:
	case !e.goMemory:
		_ = e.registration.Close() // if that fails, it stays pinned and is never served
	default:
		e.idleSince = c.now
		c.listOf(e).push(e)
		c.shrink(e)
	}
}

// shrink keeps an entry's list within its limits.
func (c *Cache[R]) shrink(added *entry[R]) {
	list, limit := c.listOf(added), maxOnce
	if added.reused {
		limit = maxReused
	}
	if len(added.buf) > limit {
		c.evict(added)
	}
	for list.bytes > limit || list.len > maxIdle {
		c.evict(list.oldest)
	}
}

// Age drops the registrations that have been idle for long, and reports whether any is left.
func (c *Cache[R]) Age() bool {
	c.now++
	c.evictUpTo(c.now - maxAge)
	return c.Idle()
}

// Idle reports whether there is a registration that nobody holds.
func (c *Cache[R]) Idle() bool { return c.once.len+c.reused.len > 0 }

// Flush drops the registrations that nobody holds, and reports whether there were any.
func (c *Cache[R]) Flush() bool {
	idle := c.Idle()
	c.evictUpTo(c.now)
	return idle
}

func (c *Cache[R]) evictUpTo(idleSince int) {
	for _, list := range []*idleList[R]{&c.once, &c.reused} {
		for list.oldest != nil && list.oldest.idleSince <= idleSince {
			c.evict(list.oldest)
		}
	}
}

func (c *Cache[R]) evict(e *entry[R]) {
	c.listOf(e).remove(e)
	c.unindex(e)
	_ = e.registration.Close() // as in Release
	if len(c.evicted) == maxEvicted {
		clear(c.evicted)
	}
	c.evicted[weak.Make(&e.buf[0])] = true
}

func (c *Cache[R]) unindex(e *entry[R]) {
	i := c.after(address(e.buf)) - 1
	for c.index[i] != e {
		i--
	}
	c.index = slices.Delete(c.index, i, i+1)
}

func (c *Cache[R]) listOf(e *entry[R]) *idleList[R] {
	if e.reused {
		return &c.reused
	}
	return &c.once
}

// isGoMemory reports whether a reference to buf keeps its pages in place. It does not for memory
// from mmap or C, for which the runtime refuses a cleanup.
func isGoMemory(buf []byte) (is bool) {
	defer func() { is = recover() == nil }()
	runtime.AddCleanup(&buf[0], func(struct{}) {}, struct{}{}).Stop()
	return true
}
