package xpmem

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/transports/xpmem/internal/driver"
)

var (
	errBadRegion      = errors.New("a region must have some bytes, and be readable or writable")
	errTooManyRegions = fmt.Errorf("%d regions are registered already", maxRegions)
)

// regions is a rank's registered memory.
//
// A region that is only readable costs no system call: peers reach it through
// the segment for everything, and look afterwards whether it was there
// throughout. That would be too late for a write, so a writable region gets a
// segment of its own. Removing that stops even a peer that is in mid-copy.
type regions struct {
	device     driver.Device
	everything driver.Segment
	table      *table
	tablePin   runtime.Pinner

	entries []region
	free    []uint64 // indexes of entries
	lastID  uint64
}

type region struct {
	id      uint64 // 0 while the entry is free
	segment driver.Segment
	pin     runtime.Pinner
}

func newRegions(device driver.Device) (*regions, error) {
	everything, err := device.Make(0, driver.Everything)
	if err != nil {
		return nil, err
	}
	// The ids start at random, so that another module's key fits nothing.
	r := &regions{device: device, everything: everything, table: new(table), lastID: rand.Uint64() >> 1}
	r.tablePin.Pin(r.table)
	return r, nil
}

func (r *regions) add(buf []byte, access btl.Access) (regionKey, error) {
	if len(buf) == 0 || access == 0 || access > btl.Readable|btl.Writable {
		return regionKey{}, errBadRegion
	}
	if len(r.free) == 0 {
		if len(r.entries) == maxRegions {
			return regionKey{}, errTooManyRegions
		}
		r.free, r.entries = append(r.free, uint64(len(r.entries))), append(r.entries, region{})
	}
	k := regionKey{r.free[len(r.free)-1], r.lastID + 1}
	own := &r.entries[k.index]
	own.pin.Pin(&buf[0])
	e := entry{address: driver.Address(&buf[0]), size: uint64(len(buf)), access: access}
	if access&btl.Writable != 0 {
		var err error
		pages := pagesOf(e.address, e.size)
		if e.segment, err = r.device.Make(pages.start, pages.size); err != nil {
			own.pin.Unpin()
			return regionKey{}, err
		}
	}
	r.free, r.lastID = r.free[:len(r.free)-1], k.id
	own.id, own.segment = k.id, e.segment
	r.table.show(k, e)
	return k, nil
}

// remove ignores a key that names nothing.
func (r *regions) remove(k regionKey) (err error) {
	if k.id == 0 || k.index >= uint64(len(r.entries)) || r.entries[k.index].id != k.id {
		return nil
	}
	r.table.hide(k)
	own := &r.entries[k.index]
	if own.segment != 0 {
		err = r.device.Remove(own.segment)
	}
	own.id = 0
	own.pin.Unpin()
	r.free = append(r.free, k.index)
	return err
}

// close leaves no peer a way into this process.
func (r *regions) close() error {
	errs := []error{r.device.Remove(r.everything)}
	for i := range r.entries {
		errs = append(errs, r.remove(regionKey{uint64(i), r.entries[i].id}))
	}
	r.tablePin.Unpin()
	return errors.Join(errs...)
}
