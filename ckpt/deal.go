package ckpt

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
	"github.com/railyard-mpi/railyard/internal/encoding/value"
	"github.com/railyard-mpi/railyard/internal/memory"
	"github.com/railyard-mpi/railyard/mpi"
)

// This file deals out a list by the program's function. Each rank reads an even part and sends
// its elements to their owners, so each is read once in the job. A replacement cannot ask the
// others, so it goes through the whole list, and comes to the same elements in the same order.

// A listing is what all ranks must agree on of a list.
type listing struct {
	Name, Type string
	HasOwner   bool
}

// savedLists returns the lists that the checkpoint has, in an order that is the same on all ranks.
func (r *restart) savedLists() (lists []*variable) {
	for v := range r.pieces {
		if v.Kind == kindList {
			lists = append(lists, v)
		}
	}
	slices.SortFunc(lists, func(a, b *variable) int { return strings.Compare(a.name, b.name) })
	return lists
}

// compareLists is collective. It fails on a rank that would deal a list out otherwise than rank 0,
// which would lose some elements and double others.
func (r *restart) compareLists(ctx context.Context) error {
	var mine []listing
	for _, v := range r.savedLists() {
		mine = append(mine, listing{v.name, v.spelling, v.owners != nil})
	}
	first, err := mpi.BcastValue(ctx, r.own, mine, 0)
	if err != nil || slices.Equal(mine, first) {
		return err
	}
	for _, l := range slices.Concat(mine, first) {
		if !slices.Contains(mine, l) || !slices.Contains(first, l) {
			return invalidf("%.100q must be a list on every rank, of one type, and with a function for its owners on all of them or on none", l.Name)
		}
	}
	return nil
}

// dealLists is collective. It fills the lists that have a function for their owners.
func (r *restart) dealLists(ctx context.Context, loader *value.Loader) error {
	gather := r.exchangeList
	if r.alone {
		gather = r.siftList
	}
	for _, v := range r.savedLists() {
		if v.owners == nil {
			continue
		}
		own, err := gather(ctx, v)
		if err == nil {
			err = r.keepingPinned(v, func() error { return assign(v.v, own, loader) })
			err = r.agree(ctx, cmp.Or(err, loader.Finish()))
		}
		if err != nil {
			return fmt.Errorf("%.100q: %w", v.name, err)
		}
	}
	return nil
}

// readOwned returns some elements of the whole list, and the rank that owns each.
func (r *restart) readOwned(ctx context.Context, v *variable, first, length int) (part reflect.Value, owners []int, err error) {
	part, err = makeSlice(v.v.Type(), length)
	if err != nil {
		return part, nil, err
	}
	owners, err = memory.Make[int](length)
	if err != nil {
		return part, nil, err
	}
	if err := r.readList(ctx, part, r.pieces[v], first); err != nil {
		return part, nil, err
	}
	v.owners(part, owners)
	ranks := r.root.Size()
	if i := slices.IndexFunc(owners, func(rank int) bool { return rank < 0 || rank >= ranks }); i >= 0 {
		return part, nil, invalidf("the program's function gives element %d of the list, %.200s, to rank %d, and the ranks are 0 to %d",
			first+i, fmt.Sprintf("%+v", part.Index(i)), owners[i], ranks-1)
	}
	return part, owners, nil
}

// sortPart returns the memory of the elements of this rank's even part, by their owners.
func (r *restart) sortPart(ctx context.Context, v *variable) ([][]byte, error) {
	first, length := r.evenPart(r.pieces[v])
	part, owners, err := r.readOwned(ctx, v, first, length)
	if err != nil {
		return nil, err
	}
	size, elements := int(v.Size), layout.Memory(part)
	room, err := memory.Make[byte](len(elements))
	if err != nil {
		return nil, err
	}
	counts, sorted := make([]int, r.root.Size()), make([][]byte, r.root.Size())
	for _, owner := range owners {
		counts[owner]++
	}
	for rank, n := range counts {
		sorted[rank], room = room[:0], room[n*size:]
	}
	for i, owner := range owners {
		sorted[owner] = append(sorted[owner], elements[i*size:][:size]...)
	}
	return sorted, nil
}

// exchangeList is collective. It returns the elements that this rank owns.
func (r *restart) exchangeList(ctx context.Context, v *variable) (own reflect.Value, _ error) {
	send, err := r.sortPart(ctx, v)
	if err := r.agree(ctx, err); err != nil {
		return own, err
	}
	sending, coming := make([]int, len(send)), make([]int, len(send))
	for rank, elements := range send {
		sending[rank] = len(elements)
	}
	if err := mpi.Alltoall(ctx, r.own, sending, coming); err != nil {
		return own, err
	}
	total := 0
	for _, n := range coming {
		total += n
	}
	own, err = makeSlice(v.v.Type(), total/int(v.Size))
	if err := r.agree(ctx, err); err != nil {
		return own, err
	}
	receive, err := mpi.Partition(layout.Memory(own), coming)
	if err != nil {
		return own, err
	}
	return own, mpi.Alltoallv(ctx, r.own, send, receive)
}

// siftList is exchangeList for a replacement.
func (r *restart) siftList(ctx context.Context, v *variable) (reflect.Value, error) {
	own := reflect.New(v.v.Type()).Elem()
	total, each := lengthOf(r.pieces[v]), max(readSize/int(v.Size), 1)
	for first := 0; first < total; first += each {
		part, owners, err := r.readOwned(ctx, v, first, min(each, total-first))
		if err != nil {
			return own, err
		}
		for i, owner := range owners {
			if owner != r.root.Rank() {
				continue
			}
			n := own.Len()
			if n == own.Cap() {
				if err := memory.Guard(memory.Size(2*n+1, uintptr(v.Size)), func() { own.Grow(1) }); err != nil {
					return own, err
				}
			}
			own.SetLen(n + 1)
			own.Index(n).Set(part.Index(i))
		}
	}
	return own, nil
}
