package value

import (
	"encoding/binary"
	"errors"
	"reflect"

	"github.com/railyard-mpi/railyard/internal/encoding/crc"
	"github.com/railyard-mpi/railyard/internal/encoding/layout"
)

var errShunned = errors.New("it has memory that is not to be read")

// Sum returns a checksum of the parts of an addressable value that would be encoded,
// without encoding it. Before it reads a stretch of memory without pointers it calls
// forbidden with it, unless that is nil. It fails if forbidden reports true, or if the
// value cannot be encoded.
func Sum(v reflect.Value, forbidden func(memory []byte) bool) (uint32, error) {
	p, err := planOf(v.Type())
	if err != nil {
		return 0, err
	}
	s := summer{forbidden: forbidden}
	err = s.add(p, v, 0)
	return s.sum, err
}

// Holds reports whether all of buf is in memory that travels with an addressable value.
func Holds(v reflect.Value, buf []byte) (held bool) {
	_, _ = Sum(v, func(memory []byte) bool {
		_, held = layout.Offset(memory, buf)
		return held
	})
	return held
}

type summer struct {
	forbidden func([]byte) bool
	sum       uint32
	scratch   []byte
}

func (s *summer) number(n int) {
	s.scratch = binary.LittleEndian.AppendUint64(s.scratch[:0], uint64(n))
	s.sum = crc.Update(s.sum, s.scratch)
}

func (s *summer) memory(elem *plan, v reflect.Value) error {
	memory := layout.Memory(v)
	if s.forbidden != nil && s.forbidden(memory) {
		return errShunned
	}
	s.sum = elem.padding.Sum(s.sum, memory)
	return nil
}

func (s *summer) add(p *plan, v reflect.Value, depth int) (err error) {
	switch kind := v.Kind(); {
	case depth > MaxDepth:
		return errDepth
	case p.plain:
		return s.memory(p, v)
	case p.method != nil:
		data, err := p.method.marshal(v.Addr())
		s.sum = crc.Update(s.sum, data)
		return err
	case kind == reflect.String:
		s.number(v.Len())
		s.sum = crc.Update(s.sum, layout.StringBytes(v.String()))
	case kind == reflect.Struct:
		for i := 0; err == nil && i < len(p.fields); i++ {
			err = s.add(p.fields[i].plan, layout.Field(v, p.fields[i].index), depth+1)
		}
	case kind == reflect.Array || kind == reflect.Slice:
		s.number(v.Len())
		if p.elem.plain {
			return s.memory(p.elem, v)
		}
		for i := 0; err == nil && i < v.Len(); i++ {
			err = s.add(p.elem, v.Index(i), depth+1)
		}
	case kind == reflect.Map:
		return s.entries(p, v, depth+1)
	case v.IsNil():
		s.number(-1)
	case kind == reflect.Pointer:
		return s.add(p.elem, v.Elem(), depth+1)
	default:
		if p, err = planOf(v.Elem().Type()); err == nil {
			err = s.add(p, addressable(v.Elem()), depth+1)
		}
	}
	return err
}

// entries adds up the checksums of a map's entries, so that their order does not matter.
func (s *summer) entries(p *plan, v reflect.Value, depth int) error {
	before, total := s.sum, 0
	key, elem := reflect.New(p.key.typ).Elem(), reflect.New(p.elem.typ).Elem()
	for it := v.MapRange(); it.Next(); {
		key.SetIterKey(it)
		elem.SetIterValue(it)
		s.sum = 0
		if err := s.add(p.key, key, depth); err != nil {
			return err
		}
		if err := s.add(p.elem, elem, depth); err != nil {
			return err
		}
		total += int(s.sum) * int(s.sum|1) // not the sum itself, which is linear in its bytes
	}
	s.sum = before
	s.number(total)
	return nil
}
