package ckpt

import (
	"context"
	"reflect"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
	"github.com/railyard-mpi/railyard/internal/encoding/value"
)

// ProtectList is [Manager.Protect] for a slice that holds this rank's part of one list, such as of
// particles, so that it can be restored onto any number of ranks. Its elements hold no pointers.
// The whole list is the parts in the order of their ranks. The name may be one that an earlier
// program gave to Protect.
//
// On the number of ranks that saved it, each gets its own elements back. On another, each gets
// those for which owner returns its rank, in the order of the whole list. If owner is nil, the list
// is cut into parts whose lengths differ by at most one. All ranks must then protect it alike.
//
// owner is called once the blocks and the shared variables are back. It must give the same answer
// on every rank, and may neither communicate nor call the manager.
func ProtectList[S ~[]E, E any](m *Manager, name string, list *S, owner func(E) int) error {
	return m.protect("ProtectList", name, list, func(v *variable) error {
		switch {
		case v.Kind != kindSlice:
			return invalidf("the elements of a list must hold no pointers, and %w: keep an index or an array there, or use ProtectPerRank",
				layout.Of[E]().Err)
		case v.Size == 0:
			return invalidf("the elements of a list must hold something, and a %v does not", reflect.TypeFor[E]())
		}
		v.Kind = kindList
		if owner != nil {
			v.owners = func(elements reflect.Value, ranks []int) {
				for i, e := range elementsOf[E](elements) {
					ranks[i] = owner(e)
				}
			}
		}
		return nil
	})
}

// lengthOf returns the number of elements in the pieces of a list.
func lengthOf(pieces []piece) (length int) {
	for _, p := range pieces {
		length = min(length+p.Length, maxBytes+1) // which checkList refuses
	}
	return length
}

// evenPart returns where this rank's part begins in the list that the pieces make up, and its length.
func (r *restart) evenPart(pieces []piece) (first, length int) {
	total := lengthOf(pieces)
	if !r.resized() {
		return 0, total
	}
	rank, ranks := r.root.Rank(), r.root.Size()
	length, longer := total/ranks, total%ranks
	first = rank*length + min(rank, longer)
	if rank < longer {
		length++
	}
	return first, length
}

func (r *restart) checkList(v *variable, pieces []piece) error {
	if lengthOf(pieces) > maxBytes {
		return damagedf("the list has more than %d elements", maxBytes)
	}
	if r.resized() && v.owners != nil {
		return nil
	}
	_, length := r.evenPart(pieces)
	return r.checkRoom(v, length)
}

// fillList gives a list its own elements, or its even part. None of them is one that the program
// had, so the fields that were not saved are zero.
func (r *restart) fillList(ctx context.Context, v *variable, pieces []piece, loader *value.Loader) error {
	first, length := r.evenPart(pieces)
	return fillSlice(v.v, length, min(keptOf(v.v, pieces), 0), loader, func() error { return r.readList(ctx, v.v, pieces, first) })
}

// readList fills a slice with the elements of the whole list from an index on.
func (r *restart) readList(ctx context.Context, slice reflect.Value, pieces []piece, first int) error {
	var e elementReader
	at := 0
	for _, p := range pieces {
		skipped := min(first, p.Length)
		first -= skipped
		n := min(p.Length-skipped, slice.Len()-at)
		if n == 0 {
			continue
		}
		if err := e.open(ctx, r, p, skipped+n); err != nil {
			return err
		}
		if err := e.read(slice, at, skipped, n); err != nil {
			return err
		}
		at += n
	}
	return nil
}
