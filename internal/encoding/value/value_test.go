package value

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"math/big"
	"net"
	"net/netip"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/vmihailenco/msgpack/v5"
)

type point struct{ x, y float32 }

type base struct{ ID string }

type record struct {
	base
	Name    string `msgpack:"name,omitempty"`
	private []int  `msgpack:"private"`
	Phase   complex128
	At      point
	Path    []point
	Blob    []byte
	Tags    map[string][]string
	Grid    [2][]uint16
	Set     map[point]struct{}
	Next    *record
	Twice   **[]int
	Extra   any
	Big     uint64
	Small   int8
	Ratio   float32
	On      bool
}

type list struct{ Next *list }

// stamped has time.Time's marshaling methods by promotion.
type stamped struct {
	time.Time
	Note string
}

type custom struct{ words []string }

func (c *custom) EncodeMsgpack(e *msgpack.Encoder) error { return e.Encode(c.words) }
func (c *custom) DecodeMsgpack(d *msgpack.Decoder) error { return d.Decode(&c.words) }

func sample() record {
	return record{
		base: base{"id"}, Name: "n\xff", private: []int{-1, 300}, Phase: complex(1, -2), At: point{1, 2},
		Path: []point{{3, 4}, {5, 6}}, Blob: []byte{}, Tags: map[string][]string{"a": nil, "b": {}, "c": {"x"}},
		Grid: [2][]uint16{{1}}, Set: map[point]struct{}{{1, 1}: {}, {2, 2}: {}}, Next: &record{Twice: new(new([]int(nil)))},
		Twice: new((*[]int)(nil)), Extra: map[string]any{"k": []any{int8(1), nil}},
		Big: math.MaxUint64, Small: -128, Ratio: 0.1, On: true,
	}
}

func encoded[T any](t testing.TB, v T) []byte {
	t.Helper()
	data, err := Marshal(v)
	if err != nil {
		t.Fatalf("Marshal(%T): %v", v, err)
	}
	return data
}

func roundTrip[T any](t *testing.T, v T) {
	t.Helper()
	data := encoded(t, v)
	got, err := Unmarshal[T](data)
	clear(data) // the result must not share it
	if err != nil || !reflect.DeepEqual(got, v) {
		t.Errorf("%#v came back as %#v, %v", v, got, err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}

func marshalError[T any](v T) error {
	_, err := Marshal(v)
	return err
}

func unmarshalError[T any](data []byte) error {
	_, err := Unmarshal[T](data)
	return err
}

func TestValuesArriveAsTheyWere(t *testing.T) {
	type named *int
	when := time.Date(2020, 1, 2, 3, 4, 5, 6, time.UTC)
	roundTrip(t, sample())
	roundTrip(t, record{})
	roundTrip(t, point{1, 2})
	roundTrip(t, struct{}{})
	roundTrip(t, []struct{}{{}, {}})
	roundTrip(t, []complex64{1i})
	roundTrip(t, []point{})
	roundTrip(t, []named{new(3), nil})
	roundTrip(t, []int64{math.MinInt64, -33, -1, 0, 127, 128, math.MaxInt64})
	roundTrip(t, map[any]any{1: "int", int64(1): "int64", "1": 1.0})
	roundTrip(t, new(any(nil)))
	roundTrip(t, new(any(uint8(1))))
	roundTrip(t, stamped{when, "kept"})
	roundTrip(t, custom{[]string{"own"}})
	roundTrip(t, []*big.Int{big.NewInt(-1 << 40), nil})
	roundTrip(t, netip.MustParseAddrPort("[::1]:80"))
	roundTrip(t, net.IP{127, 0, 0, 1})
	roundTrip(t, []any{1, 1 << 40, -5, uint(7), float32(1), 2i, []byte("b"), when, time.Second, []any{uint8(2), "x"}})
	for _, typ := range dynamicTypes {
		roundTrip(t, reflect.Zero(typ).Interface())
	}
}

func TestFloatsKeepTheirBits(t *testing.T) {
	const signalling = 0x7f800001
	got, err := Unmarshal[[]float32](encoded(t, []float32{math.Float32frombits(signalling)}))
	if err != nil || math.Float32bits(got[0]) != signalling {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestTheEncodingIsMsgpackWithSortedKeys(t *testing.T) {
	type plain struct {
		Name  string
		Sizes map[string]int
	}
	v := plain{"a", map[string]int{"zz": 1, "b": 2, "aaa": 3}}
	data := encoded(t, v)
	if got, want := hex.EncodeToString(data), "82a44e616d65a161a553697a657383a361616103a16202a27a7a01"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	var theirs plain
	if err := msgpack.Unmarshal(data, &theirs); err != nil || !reflect.DeepEqual(theirs, v) {
		t.Errorf("the msgpack library read %v, %v", theirs, err)
	}
	if err := msgpack.NewDecoder(bytes.NewReader(encoded(t, sample()))).Skip(); err != nil {
		t.Errorf("the msgpack library cannot walk the extensions: %v", err)
	}

	awkward := map[any]int{math.NaN(): 1, "s": 2, 3: 3, 2i: 4}
	awkward[math.NaN()] = 5
	for range 20 {
		if !bytes.Equal(encoded(t, awkward), encoded(t, awkward)) {
			t.Fatal("one map has two encodings")
		}
	}
}

func TestKeysGoByTheirValuesAndThenByTheirEncodings(t *testing.T) {
	for want, data := range map[string][]byte{
		"83d1ff0001ff020103": encoded(t, map[int]int{1: 3, -1: 2, -256: 1}),
		"83" + "cac0000000" + "01" + "cabf800000" + "02" + "ca3f800000" + "03": encoded(t, map[float32]int{1: 3, -1: 2, -2: 1}),
		"83010301040202": encoded(t, map[*int]int{new(2): 2, new(1): 4, new(1): 3}),
	} {
		if got := hex.EncodeToString(data); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestWhatWouldBeLostIsRefused(t *testing.T) {
	type hidden struct {
		Name  string
		count int
	}
	type twice struct {
		A string
		B string `msgpack:"A"`
	}
	type bulky struct {
		Name  string
		Cache [4 << 20]byte `msgpack:"-"`
	}
	wantError(t, marshalError([]hidden{{count: 1}}), "field count of value.hidden: it is not exported")
	wantError(t, Check[map[string]*hidden](), "field count")
	wantError(t, marshalError(twice{}), `also travels as "A"`)
	wantError(t, marshalError(struct{ F func() }{}), "field F")
	wantError(t, marshalError([]chan int{}), "chan int")
	wantError(t, marshalError(struct{ Name fmt.Stringer }{}), "use a concrete type")
	wantError(t, marshalError[any](point{}), "an interface holds a value.point")
	wantError(t, marshalError(new(bulky)), "no receiver accepts")
}

func TestASkippedFieldArrivesZero(t *testing.T) {
	type cached struct {
		Name  string
		cache chan int `msgpack:"-"`
	}
	got, err := Unmarshal[cached](encoded(t, cached{"a", make(chan int)}))
	if err != nil || got != (cached{Name: "a"}) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestCyclesAreErrorsAndSharingIsNot(t *testing.T) {
	ring := &record{Blob: make([]byte, 1<<16)}
	ring.Next = ring
	m := map[string]any{}
	m["self"] = m
	s := make([]any, 1)
	s[0] = s
	type loop *loop
	var p loop
	p = &p
	for _, err := range []error{marshalError(ring), marshalError(m), marshalError(s), marshalError(p)} {
		wantError(t, err, "cyclic")
	}
	shared := []any{1}
	deep := any([]any{shared, shared})
	for range shallow {
		deep = []any{deep}
	}
	roundTrip(t, deep)
}

func TestBothSidesStopAtTheSameDepth(t *testing.T) {
	var head *list
	for range MaxDepth / 2 {
		head = &list{head}
	}
	data := encoded(t, head)
	if err := unmarshalError[*list](data); err != nil {
		t.Error(err)
	}
	wantError(t, marshalError(&list{head}), "levels deep")
	wantError(t, unmarshalError[*list](append([]byte("\x81\xa4Next"), data...)), "levels deep")
	wantError(t, unmarshalError[any](bytes.Repeat([]byte{0x91}, 1<<20)), "levels deep")
}

func TestWhatDoesNotFitIsAnError(t *testing.T) {
	wantError(t, unmarshalError[[]int8](encoded(t, []int{128})), "128 does not fit int8")
	wantError(t, unmarshalError[[]uint](encoded(t, []int{-1})), "-1 does not fit uint")
	wantError(t, unmarshalError[[]int](encoded(t, []uint64{1 << 63})), "9223372036854775808 does not fit int")
	wantError(t, unmarshalError[[]float32](encoded(t, []float64{0.1})), "does not fit float32")
	wantError(t, unmarshalError[[]int](encoded(t, []*int{nil})), "does not fit int")
	wantError(t, unmarshalError[[2]string](encoded(t, []string{"a"})), "1 elements")
	wantError(t, unmarshalError[base](encoded(t, list{})), `no field "Next"`)
	wantError(t, unmarshalError[base]([]byte("\x82\xa2ID\xa0\xa2ID\xa0")), "twice")
	wantError(t, unmarshalError[map[int]int]([]byte{0x82, 1, 1, 1, 2}), "twice")
	wantError(t, unmarshalError[map[any]int]([]byte{0x81, 0x90, 1}), "holds a slice or a map")
	wantError(t, unmarshalError[[][2]int32](encoded(t, []point{{}})), "differs in layout")
	wantError(t, unmarshalError[string]([]byte{0xa0, 0}), "follow the value")
	wantError(t, unmarshalError[point](make([]byte, 9)), "9 bytes")
	whole := encoded(t, sample())
	for n := range whole {
		if got, err := Unmarshal[record](whole[:n]); err == nil || !reflect.DeepEqual(got, record{}) {
			t.Fatalf("the first %d bytes gave %v, %v", n, got, err)
		}
	}
}

func TestClaimedLengthsAllocateLittle(t *testing.T) {
	type page struct {
		Name string
		Text [1 << 16]byte
	}
	nested := bytes.Repeat([]byte{0xdc, 0x40, 0}, 1<<13) // each level claims most of what follows
	for name, try := range map[string]func() error{
		"array":  func() error { return unmarshalError[[]string]([]byte{0xdd, 0xff, 0xff, 0xff, 0xff}) },
		"map":    func() error { return unmarshalError[map[int]int]([]byte{0xdf, 0x7f, 0xff, 0xff, 0xff}) },
		"string": func() error { return unmarshalError[any]([]byte{0xdb, 0x7f, 0xff, 0xff, 0xff}) },
		"bytes":  func() error { return unmarshalError[[]byte]([]byte{0xc6, 0x7f, 0xff, 0xff, 0xff}) },
		"memory": func() error { return unmarshalError[[]point]([]byte{0xc9, 0x7f, 0xff, 0xff, 0xff, extMemory}) },
		"nested": func() error { return unmarshalError[any](nested) },
		"large elements": func() error {
			return unmarshalError[[]*page](append([]byte{0xdc, 0x10, 0}, bytes.Repeat([]byte{0x80}, 0x1000)...))
		},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err := try()
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; err == nil || used > 4<<20 {
			t.Errorf("%s: allocated %d bytes, with error %v", name, used, err)
		}
	}
}

// stable checks that whatever decodes as a T can be sent on unchanged.
func stable[T any](t *testing.T, data []byte) {
	v, err := Unmarshal[T](data)
	if err != nil {
		return
	}
	first, err := Marshal(v)
	if err != nil {
		return // time.Time reads some zones that it does not write
	}
	if v, err = Unmarshal[T](first); err != nil {
		t.Fatalf("%x, from Marshal, does not decode: %v", first, err)
	}
	if second := encoded(t, v); !bytes.Equal(first, second) {
		t.Fatalf("%x became %x", first, second)
	}
}

// loadsAsItDecodes checks that reading into a value, from a source, gives what Unmarshal does.
func loadsAsItDecodes(t *testing.T, data []byte) {
	want, refused := Unmarshal[record](data)
	var l Loader
	got := sample()
	got.Next.private = got.private
	err := errors.Join(l.Load(reflect.ValueOf(&got).Elem(), bytes.NewReader(data), len(data)), l.Finish())
	if refused != nil {
		return
	}
	first, _ := Marshal(want)
	if second, _ := Marshal(got); err != nil || !bytes.Equal(first, second) {
		t.Fatalf("%x was loaded as %x: %v", first, second, err)
	}
}

func FuzzUnmarshal(f *testing.F) {
	f.Add(encoded(f, sample()))
	f.Add(encoded[any](f, []any{map[any]any{1: 2i, "t": time.Unix(1, 0).UTC()}, []uint16{1}, 1.5}))
	f.Add(inPieces(f, record{private: []int{1, 2, 3}, Path: []point{{}, {}}, Blob: make([]byte, 20)}, 8))
	f.Fuzz(func(t *testing.T, data []byte) {
		loadsAsItDecodes(t, data)
		stable[record](t, data)
		stable[any](t, data)
		stable[map[*any][]**point](t, data)
	})
}
