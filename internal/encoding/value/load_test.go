package value

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"math/big"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
)

// A recorder is a Sink that keeps everything.
type recorder struct {
	data     []byte
	borrowed int
}

func (r *recorder) Copy(p []byte) error {
	r.data = append(r.data, p...)
	return nil
}

func (r *recorder) Borrow(p []byte) error {
	r.borrowed += len(p)
	return r.Copy(p)
}

func stored[T any](t *testing.T, v *T) []byte {
	t.Helper()
	var r recorder
	if err := Store(reflect.ValueOf(v).Elem(), &r); err != nil {
		t.Fatal(err)
	}
	return r.data
}

// load gives into the contents of saved.
func load[T any](t *testing.T, into *T, saved T) {
	t.Helper()
	loadBy(t, new(Loader), into, saved)
}

func loadBy[T any](t *testing.T, l *Loader, into *T, saved T) {
	t.Helper()
	data := stored(t, &saved)
	if err := errors.Join(l.Load(reflect.ValueOf(into).Elem(), bytes.NewReader(data), len(data)), l.Finish()); err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(stored(t, into), data) {
		t.Fatalf("loaded %+v for %+v", *into, saved)
	}
}

type cell struct {
	Values []int
	Cache  string `msgpack:"-"`
}

func TestLoadKeepsWhatRefersToAValueTied(t *testing.T) {
	type state struct {
		Source  *rand.PCG
		Grid    []float64
		Cells   []*cell
		ByName  map[string]*cell
		Dynamic any
		Gone    *int
		Helper  func() `msgpack:"-"`
	}
	source, grid, first, named, dynamic := rand.NewPCG(1, 2), make([]float64, 2), &cell{Cache: "kept"}, &cell{}, []int{0}
	byName := map[string]*cell{"a": named, "stale": {}}
	s := state{source, grid, []*cell{first}, byName, dynamic, new(1), func() {}}
	load(t, &s, state{rand.NewPCG(3, 4), []float64{5, 6}, []*cell{{Values: []int{7}}, {}}, map[string]*cell{"a": {Values: []int{8}}, "b": nil}, []int{9}, nil, nil})
	want := []any{rand.NewPCG(3, 4).Uint64(), []float64{5, 6}, &cell{[]int{7}, "kept"}, []int{8}, []string{"a", "b"}, []int{9}, true}
	got := []any{source.Uint64(), grid, first, named.Values, slices.Sorted(maps.Keys(byName)), dynamic, s.Helper != nil}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestLoadPartsReferencesOnlyWhereTheirContentsDiffer(t *testing.T) {
	type state struct {
		Inside        *int
		Best, Current *cell
		Rows          [][]int
		Flat          []int
		ByName        map[string]*cell
	}
	fresh := func() *state {
		c, flat := &cell{Values: []int{0}}, make([]int, 4)
		return &state{&flat[0], c, c, [][]int{flat[:2], flat[2:]}, flat, map[string]*cell{"": c}}
	}
	one, two := &cell{Values: []int{1}}, &cell{Values: []int{2}}

	s := fresh()
	load(t, s, state{new(1), one, one, [][]int{{1, 2}, {3, 4}}, []int{1, 2, 3, 4}, map[string]*cell{"": one}})
	if s.Best != s.Current || s.Best != s.ByName[""] || &s.Rows[1][0] != &s.Flat[2] || s.Inside != &s.Flat[0] {
		t.Errorf("what was the same is no longer shared: %+v", s)
	}
	// load checks the contents.
	load(t, fresh(), state{new(9), one, two, [][]int{{1, 2}, {3, 4}}, []int{5, 6, 7, 8}, map[string]*cell{"": {}}})
}

func TestLoadWritesNothingTwice(t *testing.T) {
	rows := make([][]int, 1)
	load(t, &[2][][]int{rows, rows}, [2][][]int{{{1}}, {{2}, {3}}})

	n := *big.NewInt(1 << 40)
	load(t, &[2]big.Int{n, n}, [2]big.Int{*big.NewInt(111), *big.NewInt(222)})

	type state struct {
		Best    *cell
		Values  []int
		Current cell
	}
	s := &state{Values: []int{0}}
	s.Best, s.Current.Values = &s.Current, s.Values
	var l Loader
	l.Written.Cover(layout.ExtentOf(reflect.ValueOf(s), 1, reflect.TypeFor[state]()))
	loadBy(t, &l, s, state{&cell{Values: []int{1}}, []int{1}, cell{Values: []int{2}}})
}

func TestSumTellsValuesApartAndCopiesNoBulk(t *testing.T) {
	sums := make(map[uint32]bool)
	for _, v := range []any{
		map[string]int{"a": 1, "b": 2}, map[string]int{"a": 2, "b": 1}, []any{"a", "b"}, []any{"ab", ""}, []any{nil}, []any{[]int{0}}, []any{[]int{0, 0}},
	} {
		sum, err := Sum(reflect.ValueOf(&v).Elem(), nil)
		if err != nil || sums[sum] {
			t.Errorf("%v has the sum of another: %v", v, err)
		}
		sums[sum] = true
	}
	rows := slices.Repeat([][]float64{make([]float64, 1000)}, 1000)
	if n := testing.AllocsPerRun(1, func() { _, _ = Sum(reflect.ValueOf(&rows).Elem(), nil) }); n > 4 {
		t.Errorf("it made %v allocations", n)
	}
}

func TestLoadEndsInAValueThatLeadsBackToItself(t *testing.T) {
	type node struct {
		N    int
		Next *node
	}
	ring := &node{}
	ring.Next = ring
	load(t, &ring, &node{1, &node{2, &node{3, nil}}})
}

// A merging adds to what it has when it is unmarshaled.
type merging struct{ seen map[string]bool }

func (m *merging) MarshalBinary() ([]byte, error)    { return json.Marshal(m.seen) }
func (m *merging) UnmarshalBinary(data []byte) error { return json.Unmarshal(data, &m.seen) }

func TestLoadLeavesNothingOldInATypeThatMerges(t *testing.T) {
	load(t, &merging{map[string]bool{"old": true}}, merging{map[string]bool{"new": true}})
}

func TestPartsLengthsAndSpellings(t *testing.T) {
	type point struct{ X, Y int32 }
	type state struct {
		At    *point
		Few   []int
		Rows  [][]point
		Names map[point]string
	}
	s := state{&point{}, []int{1, 2}, make([][]point, 9), nil}
	s.Rows[0], s.Rows[8] = make([]point, 2), make([]point, 3)
	v := reflect.ValueOf(&s).Elem()
	var paths []string
	for p := range Parts(v) {
		paths = append(paths, p.Path)
	}
	spellings, err := Spellings(v.Type())
	const spelt = "struct{X int32; Y int32}"
	want := []any{
		[]string{".At.X", ".At.Y", ".Few[0]", ".Few[1]", ".Rows", ".Names"},
		map[string]int{".Few": 2, ".Rows": 9, ".Rows[]": 5},
		map[string]string{".At": spelt, ".Rows[][]": spelt, ".Names[key]": spelt},
	}
	if diff := cmp.Diff(want, []any{paths, Lengths(v), spellings}); diff != "" || err != nil {
		t.Error(diff, err)
	}
}
