package ckpt

import (
	"context"
	"reflect"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
	"github.com/railyard-mpi/railyard/internal/encoding/value"
)

// leastPrepared is the size of the smallest state whose first save is slow enough to matter.
const leastPrepared = 4 << 20

// prepare has the store get the pages for the next save while the program computes. That
// lasts until the manager next uses the store: see collect.
func (m *Manager) prepare(ctx context.Context) {
	if m.store == nil || m.background != nil || m.preparing.running() {
		return
	}
	s, size := m.store, m.variables.bulk(m.root.Rank() == 0)
	if size < leastPrepared {
		return
	}
	m.preparing = startTask(ctx, m.schedule.clock, func(ctx context.Context) {
		if m.cfg.Async {
			s.PrepareCopy(ctx, size, m.cfg.AsyncMemory)
		} else {
			s.Prepare(ctx, size)
		}
	})
}

// bulk returns the bytes in the slices and arrays without pointers that this rank saves, as far as
// they can be found at once. It reads none of them. first says that it saves the shared ones.
func (vs *variables) bulk(first bool) (size int64) {
	for _, v := range vs.all {
		switch {
		case v.Shared && !first:
		case v.Kind != kindEncoded:
			size += int64(len(v.memory()))
		default:
			for p := range value.Parts(v.v) {
				if t := p.Value.Type(); (t.Kind() == reflect.Slice || t.Kind() == reflect.Array) && layout.Describe(t.Elem()).Err == nil {
					size += int64(p.Value.Len()) * int64(t.Elem().Size())
				}
			}
		}
	}
	return size
}
