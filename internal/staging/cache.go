package staging

import "github.com/railyard-mpi/railyard/internal/strided"

// A Cache keeps up to cacheDepth copies of each size up to 1<<maxCachedShift, which is under 128 KiB in all.
const cacheDepth, maxCachedShift = 8, 13

// A Cache stands in front of a Pool, for an owner that has a lock already. For a short view
// the pool would cost as much as the packing. Its calls must not overlap.
type Cache struct {
	Pool  *Pool
	sizes [maxCachedShift - minShift + 1]struct {
		count  int
		copies [cacheDepth]*Copy
	}
}

// Get is Pool.Get.
func (c *Cache) Get(v *strided.View) (*Copy, error) {
	class := classOf(v.Len())
	if class >= len(c.sizes) || c.sizes[class].count == 0 {
		return c.Pool.Get(v)
	}
	stack := &c.sizes[class]
	stack.count--
	held := stack.copies[stack.count]
	held.reuse(v)
	return held, nil
}

// Put is Copy.Release.
func (c *Cache) Put(held *Copy) {
	if held == nil || held.home == nil {
		return
	}
	class := classOf(len(held.Bytes))
	if class >= len(c.sizes) || c.sizes[class].count == cacheDepth {
		held.Release()
		return
	}
	held.Detach()
	stack := &c.sizes[class]
	stack.copies[stack.count] = held
	stack.count++
}
