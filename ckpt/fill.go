package ckpt

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
	"github.com/railyard-mpi/railyard/internal/encoding/value"
)

// This file fills the program's variables from a checkpoint's files, in the memory that they
// have. Variables may share memory at the start of a run and not when they are saved, as
// after `best := current`. So each claims what it writes, and one that comes second keeps the
// shared memory only if that holds what it should.

// fillVariables fills each variable from its pieces, in a job of the size that saved.
func (r *restart) fillVariables(ctx context.Context) error {
	if err := r.fillData(ctx, new(value.Loader)); err != nil {
		return err
	}
	return r.finishFilling(ctx)
}

// finishFilling comes last, since the functions that read the program's files may count on the rest being back.
func (r *restart) finishFilling(ctx context.Context) error {
	return r.eachSaved(func(v *variable, pieces []piece) error {
		r.inheritLengths(v, pieces[0])
		if v.Kind != kindFile {
			return nil
		}
		return r.fillFile(ctx, v, pieces[0])
	})
}

// eachSaved visits the variables that the checkpoint has.
func (r *restart) eachSaved(visit func(*variable, []piece) error) error {
	for _, v := range r.variables.all {
		if len(r.pieces[v]) == 0 {
			continue
		}
		if err := visit(v, r.pieces[v]); err != nil {
			return fmt.Errorf("%.100q: %w", v.name, err)
		}
	}
	return nil
}

// fillData fills the slices and values, except for those that the program is to share out among
// another number of ranks.
func (r *restart) fillData(ctx context.Context, loader *value.Loader) error {
	r.intake.begun = true
	for _, v := range r.variables.all {
		if v.isData() {
			loader.Written.Cover(layout.ExtentOf(v.v.Addr(), 1, v.v.Type()))
		}
	}
	// Those that cannot move come first, and those that may refer to any of the others last.
	for _, kinds := range [][]kind{{kindPlain}, {kindSlice, kindBlock, kindList}, {kindEncoded}} {
		err := r.eachSaved(func(v *variable, pieces []piece) error {
			switch {
			case !slices.Contains(kinds, v.Kind), r.resized() && (v.owners != nil || v.adopt != nil):
				return nil
			case v.Kind == kindBlock && r.how == byRedistributing:
				return fillSlice(v.v, v.block.WithGhosts().Volume(), keptOf(v.v, pieces), loader, func() error { return r.readBlock(ctx, v, pieces) })
			case v.Kind == kindList:
				return r.fillList(ctx, v, pieces, loader)
			}
			return r.keepingPinned(v, func() error { return r.load(ctx, v.v, pieces[0], loader) })
		})
		if err != nil {
			return err
		}
	}
	return loader.Finish()
}

// load gives an addressable value, of the variable's type, the contents of one piece.
func (r *restart) load(ctx context.Context, v reflect.Value, p piece, loader *value.Loader) error {
	switch {
	case p.convertsWhole(), p.byElement && (!p.Form.hasElements() || !hasPlainElements(v)):
		return r.loadConverted(ctx, v, p, loader)
	case p.Form.Kind == kindEncoded:
		return r.loadEncoded(ctx, v, p, loader)
	}
	var e elementReader
	if err := e.open(ctx, r, p, p.elements()); err != nil {
		return err
	}
	if p.Form.Kind == kindPlain {
		return e.read(sliceOfOne(v), 0, 0, 1)
	}
	return fillSlice(v, p.Length, keptOf(v, []piece{p}), loader, func() error { return e.read(v, 0, 0, p.Length) })
}

func hasPlainElements(v reflect.Value) bool {
	return v.Kind() == reflect.Slice && layout.Describe(v.Type().Elem()).Err == nil
}

// sliceOfOne returns the slice whose only element is an addressable value.
func sliceOfOne(v reflect.Value) reflect.Value {
	return reflect.SliceAt(v.Type(), v.Addr().UnsafePointer(), 1)
}

// loadConverted is load for a piece that must be in memory as its old type before it is converted.
func (r *restart) loadConverted(ctx context.Context, v reflect.Value, p piece, loader *value.Loader) error {
	old, err := makeSlice(reflect.SliceOf(p.from), 1)
	if err != nil {
		return err
	}
	if err := r.loadApart(ctx, old.Index(0), piece{p.rank, p.item, &fit{fitting: p.fitting}}); err != nil {
		return err
	}
	if p.byElement {
		old = old.Index(0)
	}
	results, err := makeSlice(reflect.SliceOf(p.steps[len(p.steps)-1].to), old.Len())
	if err != nil {
		return err
	}
	if err := p.convert(results, old, 0); err != nil {
		return fmt.Errorf("as rank %d saved it: %w", p.rank, err)
	}
	if !p.byElement {
		results = results.Index(0)
	}
	return assign(v, results, loader)
}

// assign writes a result that has been made apart into a variable, as if it had been saved.
func assign(v, result reflect.Value, loader *value.Loader) error {
	result = result.Convert(v.Type())
	if hasPlainElements(v) {
		if result.Len() > v.Cap() {
			v.Set(result)
			return nil
		}
		return fillSlice(v, result.Len(), overwritten, loader, func() error {
			reflect.Copy(v, result)
			return nil
		})
	}
	if err := loader.Assign(v, result); err != nil {
		return fmt.Errorf("the result of the program's function: %w", err)
	}
	return nil
}

// loadApart is load for a value that shares no memory with the variables.
func (r *restart) loadApart(ctx context.Context, v reflect.Value, p piece) error {
	var loader value.Loader
	if err := r.load(ctx, v, p, &loader); err != nil {
		return err
	}
	return loader.Finish()
}

func (r *restart) loadEncoded(ctx context.Context, v reflect.Value, p piece, loader *value.Loader) error {
	f, err := r.open(ctx, p.rank, dataFile(p.Name))
	if err != nil {
		return err
	}
	err = loader.LoadFitted(v, p.fitting, f, int(f.Size))
	if _, unread := errors.AsType[*value.ReadError](err); err == nil || unread {
		return err
	}
	return damagedf("%w", err)
}

func (r *restart) fillFile(ctx context.Context, v *variable, p piece) error {
	f, err := r.open(ctx, p.rank, dataFile(p.Name))
	if err != nil {
		return err
	}
	v.fileSum = 0
	contents := io.TeeReader(stream(f), &v.fileSum)
	if err := v.read(contents); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, contents)
	return err
}

// overwritten says that reading leaves nothing of what the elements of a slice hold.
const overwritten = -1

// keptOf returns how many elements of a slice keep the fields that its pieces lack, or overwritten.
func keptOf(slice reflect.Value, pieces []piece) int {
	if slices.ContainsFunc(pieces, func(p piece) bool { return len(p.steps) == 0 && p.fitting.Recast() != nil }) {
		return slice.Len()
	}
	return overwritten
}

// fillSlice gives a slice a length, and has read fill it. Unless kept is overwritten, read finds
// that many elements as they were, and the others zero.
func fillSlice(v reflect.Value, length, kept int, loader *value.Loader, read func() error) error {
	replace := func(copied int) error {
		slice, err := makeSlice(v.Type(), length)
		if err == nil {
			reflect.Copy(slice, v.Slice(0, copied))
			v.Set(slice)
		}
		return err
	}
	if length > v.Cap() {
		if err := replace(max(kept, 0)); err != nil {
			return err
		}
		return read()
	}
	if kept == overwritten || kept > length {
		kept = length // a block may have ghost cells that are left alone
	}
	v.SetLen(length)
	if loader.Written.Claim(layout.ExtentOf(v, length, v.Type().Elem())) {
		v.Slice(kept, length).Clear()
		return read()
	}
	shared := v.Slice(0, length)
	if err := replace(kept); err != nil {
		return err
	}
	if err := read(); err != nil {
		return err
	}
	contents := v.Slice(0, length)
	if hasPlainElements(v) {
		loader.Written.Fill(layout.Memory(shared), layout.Memory(v))
	}
	v.Set(shared)
	return loader.Expect(v, contents)
}
