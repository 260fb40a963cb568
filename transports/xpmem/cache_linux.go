package xpmem

import (
	"container/list"
	"iter"
	"log/slog"
	"os"

	"github.com/railyard-mpi/railyard/transports/xpmem/internal/driver"
)

// pages is a range of whole pages in some process.
type pages struct{ start, size uint64 }

// pagesOf returns the fewest pages that hold a range.
func pagesOf(address, size uint64) pages {
	mask := uint64(os.Getpagesize() - 1)
	start := address &^ mask
	return pages{start, (address+size+mask)&^mask - start}
}

// A span is some pages of a peer, and the segment through which to reach them.
type span struct {
	owner *peer
	pages
	segment driver.Segment
	offset  uint64 // of the pages in the segment
}

// An attachment is a span that is mapped here.
type attachment struct {
	span
	driver.Attachment
}

// A cache keeps the most recently used attachments, at most limit of them.
//
// An attachment serves only the very span that it was made for, and never a
// part of it. Some drivers map the neighbours of a page that is touched, and go
// on showing their old contents if the owner's garbage collector returns them to
// the system at that moment. The pages of a registered region are never returned.
type cache struct {
	device driver.Device
	limit  int
	logger *slog.Logger
	bySpan map[span]*list.Element
	recent list.List // of *attachment, the latest first
}

func newCache(device driver.Device, limit int, logger *slog.Logger) *cache {
	return &cache{device: device, limit: limit, logger: logger, bySpan: make(map[span]*list.Element)}
}

// attach returns an attachment that stays good through the next call.
func (c *cache) attach(s span) (driver.Attachment, error) {
	if e := c.bySpan[s]; e != nil {
		c.recent.MoveToFront(e)
		return e.Value.(*attachment).Attachment, nil
	}
	if len(c.bySpan) == c.limit {
		c.drop(c.recent.Back().Value.(*attachment).span)
	}
	a, err := c.device.Attach(s.segment, s.offset, s.size)
	if err != nil {
		return nil, err
	}
	c.bySpan[s] = c.recent.PushFront(&attachment{s, a})
	return a, nil
}

// drop detaches a span, if it is attached.
func (c *cache) drop(s span) {
	e := c.bySpan[s]
	if e == nil {
		return
	}
	delete(c.bySpan, s)
	if err := c.recent.Remove(e).(*attachment).Detach(); err != nil {
		c.logger.Warn("cannot detach a peer's memory", "peer", s.owner.rank, "reason", err)
	}
}

// forget detaches everything of a peer's.
func (c *cache) forget(owner *peer) {
	for s := range c.bySpan {
		if s.owner == owner {
			c.drop(s)
		}
	}
}

// all yields the attachments, the latest first.
func (c *cache) all() iter.Seq[*attachment] {
	return func(yield func(*attachment) bool) {
		for e := c.recent.Front(); e != nil && yield(e.Value.(*attachment)); {
			e = e.Next()
		}
	}
}
