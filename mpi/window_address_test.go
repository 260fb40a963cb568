package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"testing"

	"github.com/railyard-mpi/railyard/mpi"
)

func TestAnotherRankFindsARegionByItsAddress(t *testing.T) {
	mappedAndFramed(t, func(ctx context.Context, c *mpi.Comm) error {
		w, err := mpi.NewWindow[int](ctx, c, nil)
		if err != nil {
			return err
		}
		// Each element holds its address.
		for _, part := range [][]int{{20, 21}, {10, 11, 12}, {13}} {
			r, err := w.Attach(part)
			if err = errors.Join(err, w.Publish(r, part[0])); err != nil {
				return err
			}
		}
		err = w.Fence(ctx)
		for address, published := range map[int]bool{0: false, 9: false, 10: true, 12: true, 13: true, 14: false, 21: true, 22: false, math.MaxInt / 8: false} {
			got := []int{0}
			r, offset, found := w.Find(ctx, (c.Rank()+1)%c.Size(), address)
			if found == nil {
				found = mpi.Get(ctx, w, got, r, offset)
			}
			if published && got[0] != address || !published && !errors.Is(found, mpi.ErrDetached) {
				err = errors.Join(err, found, fmt.Errorf("address %d has %d", address, got[0]))
			}
		}
		return errors.Join(err, w.Free(ctx))
	})
}

func TestAnAddressIsOfOneRegionUntilThatIsDetached(t *testing.T) {
	w, first := soleWindow(t, make([]int32, 4))
	second, err := w.Attach(make([]int32, 2))
	expectCause(t, errors.Join(err, w.Publish(first, 10)), nil)
	expectCause(t, w.Publish(first, 100), mpi.ErrInvalid, "already")
	for _, address := range []int{9, 10, 13, -1, math.MaxInt / 4} {
		expectCause(t, w.Publish(second, address), mpi.ErrInvalid)
	}
	_, _, err = w.Find(t.Context(), 1, 10)
	expectCause(t, err, mpi.ErrInvalid)

	expectCause(t, w.Detach(t.Context(), first), nil)
	_, _, err = w.Find(t.Context(), 0, 11)
	expectCause(t, err, mpi.ErrDetached)
	expectCause(t, w.Publish(first, 100), mpi.ErrInvalid, "not attached")
	expectCause(t, w.Publish(second, 10), nil)
	found, offset, err := w.Find(t.Context(), 0, 11)
	expectCause(t, err, nil)
	expectEqual(t, []any{found, offset}, []any{second, 1})
}
