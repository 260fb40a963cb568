package ckpt

import (
	"context"
	"errors"
	"io"
	"reflect"
	"slices"

	"github.com/railyard-mpi/railyard/ckpt/store"
	"github.com/railyard-mpi/railyard/internal/encoding/layout"
	"github.com/railyard-mpi/railyard/internal/encoding/value"
	"github.com/railyard-mpi/railyard/internal/memory"
)

// This file fills the program's variables from a checkpoint's files, in the memory that they
// have. Variables may share memory at the start of a run and not when they are saved, as
// after `best := current`. So each claims what it writes, and one that comes second keeps the
// shared memory only if that holds what it should.

// fillVariables fills each variable from the item that itemOf gives for it. If readBlock is
// not nil, that fills the blocks instead.
func (r *restart) fillVariables(ctx context.Context, itemOf func(*variable) *item, readBlock func(*variable) error) error {
	r.intake.begun = true
	var loader value.Loader
	for _, v := range r.variables.all {
		if v.isData() {
			loader.Written.Cover(layout.ExtentOf(v.v.Addr(), 1, v.v.Type()))
		}
	}
	// Those that cannot move come first, and those that may refer to any of the others last.
	for _, kinds := range [][]kind{{kindPlain}, {kindSlice, kindBlock}, {kindEncoded}} {
		err := r.eachVariable(func(v *variable) error {
			switch {
			case !slices.Contains(kinds, v.Kind):
				return nil
			case v.Kind == kindBlock && readBlock != nil:
				return v.fillSlice(v.block.withGhosts().volume(), &loader, func() error { return readBlock(v) })
			}
			return r.fillVariable(ctx, v, itemOf(v), &loader)
		})
		if err != nil {
			return err
		}
	}
	if err := loader.Finish(); err != nil {
		return err
	}
	// The program's own functions may count on the rest being back.
	return r.eachVariable(func(v *variable) error {
		v.inheritLengths(itemOf(v))
		if v.Kind != kindFile {
			return nil
		}
		return r.fillVariable(ctx, v, itemOf(v), &loader)
	})
}

func (r *restart) fillVariable(ctx context.Context, v *variable, it *item, loader *value.Loader) error {
	owner := r.root.Rank()
	if v.Shared {
		owner = 0
	}
	f, err := r.open(ctx, owner, dataFile(v.name))
	if err != nil {
		return err
	}
	switch v.Kind {
	case kindFile:
		return v.fillFile(f)
	case kindEncoded:
		return v.fillEncoded(f, loader)
	case kindSlice, kindBlock:
		if err := checkSize(f, it.Length*int(v.Size)); err != nil {
			return err
		}
		return v.fillSlice(it.Length, loader, func() error { return fill(v.memory(), f) })
	}
	return fill(v.memory(), f)
}

func (v *variable) fillEncoded(f *store.File, loader *value.Loader) error {
	err := loader.Load(v.v, f, int(f.Size))
	if _, unread := errors.AsType[*value.ReadError](err); err == nil || unread {
		return err
	}
	return damagedf("%w", err)
}

func (v *variable) fillFile(f *store.File) error {
	v.fileSum = 0
	contents := io.TeeReader(stream(f), &v.fileSum)
	if err := v.read(contents); err != nil {
		return err
	}
	_, err := io.Copy(io.Discard, contents)
	return err
}

// fillSlice gives a slice a length, and has read fill it.
func (v *variable) fillSlice(length int, loader *value.Loader, read func() error) error {
	replace := func() error {
		t := v.v.Type()
		return memory.Guard(memory.Size(length, t.Elem().Size()), func() { v.v.Set(reflect.MakeSlice(t, length, length)) })
	}
	if length > v.v.Cap() {
		if err := replace(); err != nil {
			return err
		}
		return read()
	}
	v.v.SetLen(length)
	if loader.Written.Claim(layout.ExtentOfBytes(v.memory())) {
		return read()
	}
	shared := v.v.Slice(0, length)
	if err := replace(); err != nil {
		return err
	}
	reflect.Copy(v.v, shared) // a block may have ghost cells that are left alone
	if err := read(); err != nil {
		return err
	}
	contents := v.v.Slice(0, length)
	loader.Written.Fill(layout.Memory(shared), v.memory())
	v.v.Set(shared)
	return loader.Expect(v.v, contents)
}
