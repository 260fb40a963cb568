package regcache

import (
	"cmp"
	"runtime"
	"slices"
	"sync/atomic"
	"unsafe"
	"weak"

	"github.com/railyard-mpi/railyard/transports/ofi/internal/fabric"
)

const (
	// maxIdleBytes and maxIdle bound the registrations that nobody holds.
	maxIdleBytes, maxIdle = 4 << 30, 4096
	// maxAge is for how many calls of Age one of those is kept. A module makes 20 a second.
	maxAge = 200
	// maxOverlaps is how many entries that start below a buffer are looked at, for one that covers it.
	maxOverlaps = 8
)

// A Registration is what the cache keeps.
type Registration interface{ Close() error }

// A Cache holds the registrations of one domain. Calls to it must not overlap.
type Cache[R Registration] struct {
	register func([]byte, fabric.Access) (R, error)

	index []*entry[R] // those that may be served, by address
	idle  idleList[R]
	// collections counts the entries whose memory has been collected, and swept those that Age has seen.
	collections *atomic.Uint64
	swept       uint64
	now         int
	stats       Stats
}

// Stats counts the requests that have needed a registration, and those that have found one.
type Stats struct{ Made, Found uint64 }

type entry[R Registration] struct {
	registration R
	start, size  uintptr
	access       fabric.Access
	holds        int

	// These are for Go's memory. collected is nil for any other.
	held      *byte // while there are holds
	object    weak.Pointer[byte]
	collected *atomic.Bool
	cleanup   runtime.Cleanup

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
func (h Hold[R]) Offset(buf []byte) uint64 { return uint64(address(buf) - h.entry.start) }

// New returns an empty cache.
func New[R Registration](register func([]byte, fabric.Access) (R, error)) *Cache[R] {
	return &Cache[R]{register: register, collections: new(atomic.Uint64)}
}

// Stats returns the counters.
func (c *Cache[R]) Stats() Stats { return c.stats }

// Get returns a registration that covers buf, which is not empty, with at least the given access.
func (c *Cache[R]) Get(buf []byte, access fabric.Access) (Hold[R], error) {
	if e := c.find(buf, access); e != nil {
		if e.holds == 0 {
			c.idle.remove(e)
		}
		e.held = &buf[0]
		e.holds++
		c.stats.Found++
		return Hold[R]{entry: e}, nil
	}
	r, err := c.Register(buf, access)
	if err != nil {
		return Hold[R]{}, err
	}
	c.stats.Made++
	e := &entry[R]{registration: r, start: address(buf), size: uintptr(len(buf)), access: access, holds: 1, held: &buf[0]}
	e.follow(c.collections)
	c.index = slices.Insert(c.index, c.after(e.start), e)
	return Hold[R]{entry: e, first: true}, nil
}

// follow has the entry learn when its memory is collected, if that is Go's. For memory from mmap
// or C the runtime refuses a cleanup, by a panic.
func (e *entry[R]) follow(collections *atomic.Uint64) {
	defer func() { _ = recover() }()
	collected := new(atomic.Bool)
	e.cleanup = runtime.AddCleanup(e.held, func(flag *atomic.Bool) {
		flag.Store(true)
		collections.Add(1)
	}, collected)
	e.object, e.collected = weak.Make(e.held), collected
}

// Register makes a registration that is the caller's own. If the provider refuses, as under a
// limit on locked memory, it gives up those that nobody holds and tries again.
func (c *Cache[R]) Register(buf []byte, access fabric.Access) (R, error) {
	r, err := c.register(buf, access)
	if err != nil && c.Idle() {
		c.Flush()
		return c.register(buf, access)
	}
	return r, err
}

// after returns the place of the first entry that starts above an address.
func (c *Cache[R]) after(start uintptr) int {
	i, _ := slices.BinarySearchFunc(c.index, start+1, func(e *entry[R], a uintptr) int { return cmp.Compare(e.start, a) })
	return i
}

func (c *Cache[R]) find(buf []byte, access fabric.Access) *entry[R] {
	above, end := c.after(address(buf)), address(buf)+uintptr(len(buf))
	for i := above - 1; i >= max(above-maxOverlaps, 0); i-- {
		switch e := c.index[i]; {
		case e.access&access != access || e.start+e.size < end:
		case e.holds > 0 || e.object.Value() != nil:
			return e
		default:
			c.evict(e) // buf is another object, in the same place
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
	if h.first && e.collected == nil {
		c.unindex(e) // from now on, part of it may be unmapped
	}
	switch {
	case e.holds > 0:
	case e.collected == nil:
		_ = e.registration.Close() // if that fails, it is never served, and peers can only read it
	default:
		e.held, e.idleSince = nil, c.now
		c.idle.push(e)
		if e.size > maxIdleBytes {
			c.evict(e)
		}
		for c.idle.bytes > maxIdleBytes || c.idle.len > maxIdle {
			c.evict(c.idle.oldest)
		}
	}
}

// Age drops the registrations that have been idle for long, or whose memory has been collected.
// It reports whether any idle one is left.
func (c *Cache[R]) Age() bool {
	c.now++
	for c.Idle() && c.idle.oldest.idleSince <= c.now-maxAge {
		c.evict(c.idle.oldest)
	}
	if n := c.collections.Load(); n != c.swept {
		c.swept = n
		for e := c.idle.oldest; e != nil; {
			next := e.newer
			if e.collected.Load() {
				c.evict(e)
			}
			e = next
		}
	}
	return c.Idle()
}

// Idle reports whether there is a registration that nobody holds.
func (c *Cache[R]) Idle() bool { return c.idle.len > 0 }

// Flush drops the registrations that nobody holds.
func (c *Cache[R]) Flush() {
	for c.Idle() {
		c.evict(c.idle.newest)
	}
}

func (c *Cache[R]) evict(e *entry[R]) {
	c.idle.remove(e)
	c.unindex(e)
	e.cleanup.Stop()
	_ = e.registration.Close() // as in Release
}

func (c *Cache[R]) unindex(e *entry[R]) {
	i := c.after(e.start) - 1
	for c.index[i] != e {
		i--
	}
	c.index = slices.Delete(c.index, i, i+1)
}
