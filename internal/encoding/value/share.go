package value

import (
	"bytes"
	"crypto/sha256"
	"hash"
	"reflect"
	"slices"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
	"github.com/railyard-mpi/railyard/internal/memory"
)

// A share is a value whose memory another variable may also refer to.
type share interface {
	// separate gives the value memory of its own if its contents are wrong, and reports
	// whether they were.
	separate() (bool, error)
}

// A decodedShare has the contents that its value must end up with.
type decodedShare struct {
	*plan
	to, from reflect.Value
}

func (s *decodedShare) separate() (bool, error) {
	wrong := !same(s.plan, s.to, s.from)
	if wrong {
		s.to.Set(s.from)
	}
	return wrong, nil
}

func same(p *plan, a, b reflect.Value) bool {
	if p.method == nil && a.Kind() == reflect.Slice && p.elem.plain && p.elem.padding == nil {
		return bytes.Equal(layout.Memory(a), layout.Memory(b))
	}
	first, second := digest{sha256.New()}, digest{sha256.New()}
	return Store(a, first) == nil && Store(b, second) == nil && bytes.Equal(first.Sum(nil), second.Sum(nil))
}

// A digest stands for an encoding, which need then not be kept.
type digest struct{ hash.Hash }

func (d digest) Borrow(p []byte) error { return d.Copy(p) }

func (d digest) Copy(p []byte) error {
	_, err := d.Write(p)
	return err
}

// A runShare is a slice without pointers whose contents stay in the source until it proves
// to need them. So rows that are views of one array take no memory of their own.
type runShare struct {
	*plan
	to  reflect.Value
	in  input
	run run
}

// shareRun fills what it may of a slice that overlaps memory which has been written.
func (d *decoder) shareRun(p *plan, v reflect.Value, r run) error {
	r.spans = slices.Clone(r.spans)
	d.loader.shared = append(d.loader.shared, &runShare{p, v, input{source: d.in.source}, r})
	for offset, gap := range d.loader.Written.Gaps(layout.Memory(v)) {
		if err := r.read(&d.in, gap, offset); err != nil {
			return err
		}
	}
	return nil
}

func (s *runShare) separate() (bool, error) {
	right, err := s.isRight()
	if right || err != nil {
		return false, err
	}
	n := s.to.Len()
	if err := memory.Guard(s.run.size, func() { s.to.Set(reflect.MakeSlice(s.typ, n, n)) }); err != nil {
		return false, err
	}
	return true, s.run.read(&s.in, layout.Memory(s.to), 0)
}

func (s *runShare) isRight() (bool, error) {
	scratch, err := NewBuffer(layout.ChunkSize)
	if err != nil {
		return false, err
	}
	defer scratch.Release()
	for offset, has := range s.elem.padding.Chunks(layout.Memory(s.to)) {
		saved := scratch.Bytes[:len(has)]
		if err := s.run.read(&s.in, saved, offset); err != nil {
			return false, err
		}
		s.elem.padding.ClearPart(saved, offset)
		if !bytes.Equal(has, saved) {
			return false, nil
		}
	}
	return true, nil
}
