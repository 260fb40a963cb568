package value

import (
	"bytes"
	"fmt"
	"reflect"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
)

// A sequence is the elements of a slice or an array, which are yet to be decoded. They are
// a run of the right form, or else they come next in the input, one by one. Version 1 of
// checkpoints has numbers in that way too.
type sequence struct {
	length int
	run    run
}

func (s *sequence) isRun() bool { return s.run.spans != nil }

// sequence fills a slice or an array.
func (d *decoder) sequence(p *plan, v reflect.Value, code byte) (err error) {
	var s sequence
	switch {
	case d.runAhead(code):
		if s.run, err = d.run(p.typ); err != nil {
			return err
		}
		if s.run.form != p.elem.form && s.run.ext == extNumbers && !p.elem.raw {
			return d.convert(p, v, s.run)
		}
		if s.run.form != p.elem.form || s.run.size%p.elem.savedSize() != 0 {
			return s.run.misfit(p.elem, p.typ)
		}
		s.length = s.run.size / p.elem.savedSize()
	case !isArray(code), p.elem.raw && v.Kind() == reflect.Slice:
		return mismatch(code, p.typ)
	default:
		if s.length, err = d.count(d.r.DecodeArrayLen); err != nil {
			return err
		}
	}
	switch {
	case v.Kind() == reflect.Slice && v.IsNil():
		return d.newSlice(p, v, &s)
	case v.Kind() == reflect.Slice:
		return d.reuseSlice(p, v, &s)
	case s.length != v.Len():
		return fmt.Errorf("%d elements do not fit %v", s.length, p.typ)
	}
	return d.elements(p, v, &s)
}

// elements fills a slice or an array that has the length of a sequence.
func (d *decoder) elements(p *plan, v reflect.Value, s *sequence) (err error) {
	if s.isRun() {
		return d.readRun(p.elem, layout.Memory(v), s.run)
	}
	for i := 0; err == nil && i < s.length; i++ {
		err = d.value(p.elem, v.Index(i))
	}
	return err
}

// newSlice gives a slice the elements of a sequence, in other memory than it has.
func (d *decoder) newSlice(p *plan, v reflect.Value, s *sequence) error {
	if s.isRun() && s.length > 0 && !p.elem.fitted {
		if contents := d.in.atHand(s.run.spans[0]); len(contents) == s.run.size {
			if done, err := d.adopt(v, contents); done || err != nil {
				s.run.mend(layout.Memory(v))
				return err
			}
		}
	}
	if err := d.makeSlice(v, s.length); err != nil {
		return err
	}
	return d.elements(p, v, s)
}

// adopt makes a slice of some bytes of the input, if it may keep them, or else of a copy. Unlike
// a new slice, a copy need not be zeroed first. It reports false if the copy was not aligned.
func (d *decoder) adopt(v reflect.Value, contents []byte) (done bool, err error) {
	if err := d.reserve(len(contents), 1); err != nil {
		return false, err
	}
	if d.spare > 0 && worthKeeping(len(contents), d.spare) && layout.Adopt(v, contents) {
		d.spare = 0
		return true, nil
	}
	err = d.allocate(len(contents), func() { done = layout.Adopt(v, bytes.Clone(contents)) })
	return done, err
}

func (d *decoder) makeSlice(v reflect.Value, n int) error {
	size := v.Type().Elem().Size()
	if err := d.reserve(n, size); err != nil {
		return err
	}
	if n == 0 {
		v.Set(reflect.MakeSlice(v.Type(), 0, 0))
		return nil
	}
	return d.allocate(n*int(size), func() {
		v.SetZero()
		v.Grow(n) // MakeSlice would allocate a header too
		v.SetLen(n)
		v.SetCap(n)
	})
}
