package rma

import (
	"cmp"
	"math"
	"slices"

	"github.com/railyard-mpi/railyard/pml/internal/errs"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// This file lets a target give its regions addresses, and an origin ask which region has one. The
// question is an access to the window's lock, since every member may have a lease on that.
//
// Invariant: no two of a window's published regions have an address in common.

// Publish gives the bytes of a region the addresses from the given one on, until it is detached.
func (w *Window) Publish(number uint64, address int) error {
	if err := w.Unusable(); err != nil {
		return err
	}
	if !w.Has(number) {
		return errs.Invalid("region %d is not attached", number)
	}
	r := w.regions[number]
	if address < 0 || address > math.MaxInt-len(r.buf) {
		return errs.Invalid("%d bytes cannot have the addresses from %d on", len(r.buf), address)
	}
	i := w.publishedBelow(address + len(r.buf))
	switch {
	case len(r.buf) == 0:
		return nil
	case r.isPublished():
		return errs.Invalid("region %d has been published already", number)
	case i > 0 && w.published[i-1].address+len(w.published[i-1].buf) > address:
		return errs.Invalid("the addresses overlap those of region %d", w.published[i-1].number)
	}
	r.address = address
	w.published = slices.Insert(w.published, i, r)
	return nil
}

// publishedBelow returns how many regions start below an address.
func (w *Window) publishedBelow(address int) int {
	i, _ := slices.BinarySearchFunc(w.published, address, func(r *region, address int) int { return cmp.Compare(r.address, address) })
	return i
}

func (r *region) isPublished() bool {
	i := r.window.publishedBelow(r.address)
	return i < len(r.window.published) && r.window.published[i] == r
}

func (r *region) unpublish() {
	if w := r.window; r.isPublished() {
		i := w.publishedBelow(r.address)
		w.published = slices.Delete(w.published, i, i+1)
	}
}

// placeOf looks up an address that came from a peer.
func (w *Window) placeOf(address uint64) wire.Place {
	i := w.publishedBelow(int(min(address, math.MaxInt-1)) + 1)
	if i == 0 {
		return wire.Place{}
	}
	r := w.published[i-1]
	offset := address - uint64(r.address)
	if !r.has(offset, 1) {
		return wire.Place{}
	}
	return wire.Place{Region: r.number, Offset: offset, Size: uint64(len(r.buf))}
}

// FindRequest returns the access that asks its target about an address, which is not negative.
// Its Result is then a [wire.Place].
func FindRequest(address int) Request {
	answer := make([]byte, wire.PlaceSize)
	return Request{Action: find, Region: lockRegion, Offset: address, Buf: answer, Old: answer, own: true}
}
