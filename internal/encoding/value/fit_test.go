package value

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
)

// A breeder makes pairs of types, of which the second is the first with edited structs. A field's
// number stays the same for life: F7 may be renamed to R7.
type breeder struct {
	*rand.Rand
	edits  map[reflect.Type]Edits
	fields int
}

var leaves = []reflect.Type{
	reflect.TypeFor[bool](), reflect.TypeFor[uint8](), reflect.TypeFor[int16](), reflect.TypeFor[int](), reflect.TypeFor[float32](),
	reflect.TypeFor[complex128](), reflect.TypeFor[string](), reflect.TypeFor[time.Time](),
}

func (b *breeder) pair(depth int) (old, now reflect.Type) {
	choice := b.IntN(9)
	if depth == 0 || choice == 0 {
		leaf := leaves[b.IntN(len(leaves))]
		return leaf, leaf
	}
	if choice > 4 {
		return b.structs(depth)
	}
	length := 1 + b.IntN(3)
	wrap := []func(reflect.Type) reflect.Type{
		reflect.SliceOf, reflect.PointerTo,
		func(t reflect.Type) reflect.Type { return reflect.ArrayOf(length, t) },
		func(t reflect.Type) reflect.Type { return reflect.MapOf(reflect.TypeFor[uint8](), t) },
	}[choice-1]
	old, now = b.pair(depth - 1)
	return wrap(old), wrap(now)
}

func (b *breeder) structs(depth int) (old, now reflect.Type) {
	var had, has []reflect.StructField
	var edits Edits
	for range b.IntN(5) {
		b.fields++
		name, renamed := fmt.Sprint("F", b.fields), fmt.Sprint("R", b.fields)
		was, is := b.pair(b.IntN(depth))
		choice := b.IntN(6)
		// A field without a size is not saved, and so is the same as none.
		if choice == 0 || was.Size() == 0 {
			was = nil
		}
		if choice == 1 || is.Size() == 0 {
			is = nil
		}
		if was != nil {
			had = append(had, reflect.StructField{Name: name, Type: was})
		}
		switch {
		case is == nil:
			edits = append(edits, Edit{Dropped, name, ""})
			continue
		case was == nil:
			edits = append(edits, Edit{Optional, name, ""})
		case choice == 2:
			edits = append(edits, Edit{Renamed, name, renamed})
			name = renamed
		}
		has = append(has, reflect.StructField{Name: name, Type: is})
	}
	now = reflect.StructOf(has)
	b.edits[now] = append(b.edits[now], edits...)
	return reflect.StructOf(had), now
}

// randomValue gives the same value for the same seed.
func randomValue(t reflect.Type, r *rand.Rand) reflect.Value {
	v := reflect.New(t).Elem()
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.Unix(r.Int64N(1000), 0).UTC()))
	case kind == reflect.Struct:
		for i := range t.NumField() {
			v.Field(i).Set(randomValue(t.Field(i).Type, r))
		}
	case kind == reflect.Array:
		for i := range t.Len() {
			v.Index(i).Set(randomValue(t.Elem(), r))
		}
	case kind == reflect.String:
		v.SetString(fmt.Sprint(r.Int()))
	case kind == reflect.Bool:
		v.SetBool(r.IntN(2) == 0)
	case kind == reflect.Complex128:
		v.SetComplex(complex(r.Float64(), 1))
	case kind < reflect.Complex128:
		v.Set(reflect.ValueOf(1 + r.IntN(100)).Convert(t))
	case r.IntN(6) == 0:
	case kind == reflect.Pointer:
		v.Set(randomValue(t.Elem(), r).Addr())
	case kind == reflect.Slice:
		for range 1 + r.IntN(5) {
			v.Set(reflect.Append(v, randomValue(t.Elem(), r)))
		}
		v.SetLen(r.IntN(v.Len() + 1)) // which leaves stale elements beyond it
	default:
		v.Set(reflect.MakeMap(t))
		for range r.IntN(4) {
			v.SetMapIndex(reflect.ValueOf(uint8(r.IntN(4))), randomValue(t.Elem(), r))
		}
	}
	return v
}

// merged returns, by plain reflection, what a given value must hold once an old one has been read into it.
func merged(given, old reflect.Value) reflect.Value {
	t := given.Type()
	v := addressable(given)
	orZero := func(part reflect.Value) reflect.Value {
		if part.IsValid() {
			return part
		}
		return reflect.Zero(t.Elem())
	}
	switch kind := t.Kind(); {
	case slices.Contains(leaves, t):
		v.Set(old)
	case kind == reflect.Struct:
		for i := range t.NumField() {
			if saved := old.FieldByName("F" + t.Field(i).Name[1:]); saved.IsValid() {
				v.Field(i).Set(merged(given.Field(i), saved))
			}
		}
	case kind == reflect.Array:
		for i := range t.Len() {
			v.Index(i).Set(merged(given.Index(i), old.Index(i)))
		}
	case old.IsNil():
		v.SetZero()
	case kind == reflect.Pointer:
		v.Set(merged(orZero(given.Elem()), old.Elem()).Addr())
	case kind == reflect.Slice:
		v.Set(reflect.MakeSlice(t, old.Len(), old.Len()))
		reflect.Copy(v, given)
		for i := range old.Len() {
			v.Index(i).Set(merged(v.Index(i), old.Index(i)))
		}
	default:
		v.Set(reflect.MakeMap(t))
		for key, elem := range old.Seq2() {
			v.SetMapIndex(key, merged(orZero(given.MapIndex(key)), elem))
		}
	}
	return v
}

type bufferSink struct{ bytes.Buffer }

func (s *bufferSink) Borrow(p []byte) error { return s.Copy(p) }

func (s *bufferSink) Copy(p []byte) error {
	_, err := s.Write(p)
	return err
}

func shapeOf(t *testing.T, typ reflect.Type) *layout.Shape {
	t.Helper()
	spelling, err := Spell(typ)
	if err != nil {
		t.Fatal(err)
	}
	s, err := layout.ParseShape(spelling)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestEditedTypesAreReadFieldByField(t *testing.T) {
	t.Parallel()
	for seed := range uint64(1500) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			b := &breeder{Rand: rand.New(rand.NewPCG(seed, 0)), edits: make(map[reflect.Type]Edits)}
			oldType, newType := b.pair(5)
			old := randomValue(oldType, b.Rand)
			given := func() reflect.Value { return randomValue(newType, rand.New(rand.NewPCG(seed, 1))) }
			var saved bufferSink
			fitting, misfit := Fit(shapeOf(t, oldType), newType, b.edits)
			if err := Store(old, &saved); err != nil || misfit != nil {
				t.Fatalf("from %v to %v: %v, %+v", oldType, newType, err, misfit)
			}
			if _, misfit := Fit(shapeOf(t, oldType), newType, nil); (misfit == nil) != (len(fitting.Used) == 0) {
				t.Errorf("from %v to %v it uses the edits %v, and without them gives %+v", oldType, newType, fitting.Used, misfit)
			}
			load := func(data []byte) (reflect.Value, error) {
				v, l := given(), new(Loader)
				if err := l.LoadFitted(v, fitting, bytes.NewReader(data), len(data)); err != nil {
					return v, err
				}
				return v, l.Finish()
			}
			data, want := saved.Bytes(), merged(given(), old)
			if got, err := load(data); err != nil || !reflect.DeepEqual(want.Interface(), got.Interface()) {
				t.Fatalf("%#v\nread into %#v\ngave %#v, %v\nwant %#v", old, given(), got, err, want)
			}
			if _, err := load(data[:b.IntN(len(data))]); err == nil {
				t.Error("the start of the data was taken for all of it")
			}
			data[b.IntN(len(data))] ^= 1 << b.IntN(8)
			_, _ = load(data) // which may fail, but not panic
		})
	}
}

func TestATypeIsSpeltAsItTravels(t *testing.T) {
	type node struct {
		At     time.Time
		Kids   map[string][]*node `msgpack:"the kids"`
		Hidden struct {
			N    int
			next *node `msgpack:"-"`
		}
		Rest [2]any
	}
	const want = `struct{At marshaled(Time); "the kids" map[string][]*^4; Hidden struct{N int64; _ any}; Rest [2]any}`
	s := shapeOf(t, reflect.TypeOf(node{}.Hidden.next).Elem())
	if kids := s.Members[1]; s.Text != want || kids.Name != "the kids" || kids.Elem.Elem.Elem != s || s.Members[2].Plain {
		t.Errorf("got %s, with the members %+v; want %s", s.Text, s.Members, want)
	}
}
