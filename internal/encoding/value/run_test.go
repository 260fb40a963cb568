package value

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
)

func count[T int16 | int | float32 | float64 | byte](n int) []T {
	s := make([]T, n)
	for i := range s {
		s[i] = T(i)
	}
	return s
}

type event struct {
	Kind int32
	Time float64
}

// dirtyEvents returns equal events whose padding is filled with a byte.
func dirtyEvents(n int, dirt byte) []event {
	events := make([]event, n)
	copy(layout.Bytes(events), bytes.Repeat([]byte{dirt}, len(layout.Bytes(events))))
	for i := range events {
		events[i].Kind, events[i].Time = int32(i), 1
	}
	return events
}

// A bulk has runs of every form in every kind of place.
type bulk struct {
	Text   string
	Floats []float64
	Bytes  []byte
	Flags  *[]bool
	Events []event
	Arrays map[string][200]int64
	Blocks map[point][]int16
	Any    any
}

func bulkOf(n int) bulk {
	return bulk{
		Text: strings.Repeat("t", 8*n), Floats: count[float64](n), Bytes: count[byte](n), Flags: new(slices.Repeat([]bool{true, false, false}, n)),
		Events: dirtyEvents(n, 0), Arrays: map[string][200]int64{"a": {1}, "b": {199: 2}},
		Blocks: map[point][]int16{{1, 2}: count[int16](n), {3, 4}: count[int16](n + 1)}, Any: []any{count[int](n)},
	}
}

func TestSlicesOfNumbersAreTheirMemory(t *testing.T) {
	for want, data := range map[string][]byte{
		"c70605" + "6902" + "0100feff":         encoded(t, []int16{1, -2}),
		"c70a05" + "6604" + "0000803f00000000": encoded(t, []float32{1, 0}),
		"d605" + "6201" + "0100":               encoded(t, []bool{true, false}),
		"c70605" + "7502" + "07000800":         encoded(t, []uint16{7, 8}),
		"9107":                                 encoded(t, []uint16{7}),
		"c40107":                               encoded(t, []byte{7}),
		"90":                                   encoded(t, []int{}),
		"c0":                                   encoded(t, []int(nil)),
	} {
		if got := hex.EncodeToString(data); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestRunsOfAnyLengthArriveByEveryRoute(t *testing.T) {
	for _, n := range []int{0, 1, minLoan/8 - 1, minLoan / 8, minLoan, windowSize/8 + 1} {
		want := bulkOf(n)
		roundTrip(t, want)
		if !bytes.Equal(stored(t, &want), encoded(t, want)) {
			t.Errorf("with %d elements, a sink gets other bytes than Marshal gives", n)
		}
		for _, got := range []bulk{{}, bulkOf(n / 2), bulkOf(n + 1)} {
			load(t, &got, want)
		}
	}
}

func TestLongMemoryIsLentAndNotCopied(t *testing.T) {
	v := map[string]*struct{ Rows [][]float32 }{"a": {[][]float32{count[float32](5000), count[float32](300)}}}
	var r recorder
	if err := Store(reflect.ValueOf(&v).Elem(), &r); err != nil || r.borrowed != 4*5300 {
		t.Errorf("%d bytes were borrowed: %v", r.borrowed, err)
	}
}

func TestPaddingNeverTravelsAndIsLeftAlone(t *testing.T) {
	for _, n := range []int{1, 5000} {
		clean, dirty := dirtyEvents(n, 0), dirtyEvents(n, 0xff)
		if want := encoded(t, clean); !bytes.Equal(encoded(t, dirty), want) || !bytes.Equal(stored(t, &dirty), want) {
			t.Errorf("the padding of %d elements is in their encoding", n)
		}
		if !bytes.Equal(layout.Bytes(dirty), layout.Bytes(dirtyEvents(n, 0xff))) {
			t.Errorf("encoding %d elements wrote to them", n)
		}
	}
}

func arrivesAs[T any](t *testing.T, data []byte, want T) {
	t.Helper()
	if got, err := Unmarshal[T](data); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v, %v; want %#v", got, err, want)
	}
}

func TestNumbersInARunFitWhereTheyWouldAlone(t *testing.T) {
	arrivesAs(t, encoded(t, []int8{-128, 127}), []int64{-128, 127})
	arrivesAs(t, encoded(t, []int{0, 255}), []byte{0, 255})
	arrivesAs(t, encoded(t, []uint64{math.MaxInt64, 0}), []int{math.MaxInt64, 0})
	arrivesAs(t, encoded(t, []float32{1.5, 0}), []float64{1.5, 0})
	arrivesAs(t, encoded(t, []int32{-1, 2}), [2]*int{new(-1), new(2)})
	arrivesAs(t, encoded(t, []bool{true, false}), []any{true, false})
	arrivesAs(t, encoded(t, []any{1, 2}), []int16{1, 2})
	arrivesAs[any](t, encoded(t, map[string][]uint16{"a": {1, 3}, "b": slices.Repeat([]uint16{2}, 200)}), map[string]any{"a": []any{1, 3}, "b": slices.Repeat([]any{2}, 200)})
	wantError(t, unmarshalError[[]float64](encoded(t, []int64{1, 2})), "does not fit float64")
	wantError(t, unmarshalError[[]struct{ X int32 }](encoded(t, []int32{1, 2})), "does not fit")
	wantError(t, unmarshalError[[]int32](encoded(t, []struct{ X int32 }{{1}})), "differs in layout")
	wantError(t, unmarshalError[[]struct{}](encoded(t, []int32{1, 2})), "does not fit")
	wantError(t, unmarshalError[[]string](encoded(t, []byte{1})), "does not fit")
	wantError(t, unmarshalError[[3]*int](encoded(t, []int{1, 2})), "2 elements")
	wantError(t, unmarshalError[[]int8](encoded(t, []int{0, 128})), "128 does not fit int8")
	wantError(t, unmarshalError[[]uint](encoded(t, []int16{0, -1})), "-1 does not fit uint")
	wantError(t, unmarshalError[[]float32](encoded(t, []float64{0, 1})), "does not fit float32")
}

func TestARunThatMakesNoSenseIsAnError(t *testing.T) {
	const pieces = "\x92\xd4\x06\x00"
	for data, text := range map[string]string{
		"\xc7\x05\x05i\x02abc":                       "3 bytes do not fit",
		"\xc7\x05\x05i\x04abc":                       "are not numbers",
		"\xd6\x05i\x00ab":                            "are not numbers",
		"\xd6\x05x\x02ab":                            "are not numbers",
		"\xd4\x05i":                                  "extension 5",
		"\xc9\xff\xff\xff\xff\x05i\x02":              "ends in the middle",
		pieces + "\x90":                              "0 pieces",
		pieces + "\x91\x01":                          "does not fit",
		pieces + "\x92\xd6\x05i\x02ab\xc4\x02ab":     "different types",
		pieces + "\xdd\xff\xff\xff\xff\xd6\x05i\x02": "ends in the middle",
	} {
		wantError(t, unmarshalError[[]int16]([]byte(data)), text)
	}
}

func TestEveryBooleanArrivesAsFalseOrTrue(t *testing.T) {
	odd := make([]bool, 21)
	layout.Bytes(odd)[9], layout.Bytes(odd)[20] = 2, 0xff
	data, want := encoded(t, odd), []byte{9: 1, 20: 1}
	got, err := Unmarshal[[]bool](data)
	err = errors.Join(err, new(Loader).Load(reflect.ValueOf(&odd).Elem(), bytes.NewReader(data), len(data)))
	if err != nil || !bytes.Equal(layout.Bytes(got), want) || !bytes.Equal(layout.Bytes(odd), want) {
		t.Errorf("got %v and %v, %v", layout.Bytes(got), layout.Bytes(odd), err)
	}
}

// inPieces encodes a value as if msgpack could hold only so many bytes in one piece.
func inPieces[T any](t testing.TB, v T, most int) []byte {
	t.Helper()
	p, err := planOf(reflect.TypeFor[T]())
	if err != nil {
		t.Fatal(err)
	}
	var r recorder
	e := newEncoder()
	defer e.release()
	e.maxPiece = most
	if err := errors.Join(e.encode(p, reflect.ValueOf(&v).Elem(), &r), e.out.flush()); err != nil {
		t.Fatal(err)
	}
	return r.data
}

func TestARunTooLongForMsgpackGoesInPieces(t *testing.T) {
	for most, n := range map[int]int{13: 100, 4099: 3000} {
		want := bulkOf(n)
		data := inPieces(t, want, most)
		if len(data) <= len(encoded(t, want)) {
			t.Fatal("nothing was divided")
		}
		arrivesAs(t, data, want)
		got := bulkOf(n + 1)
		if err := new(Loader).Load(reflect.ValueOf(&got).Elem(), bytes.NewReader(data), len(data)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("pieces of %d bytes were not loaded: %v", most, err)
		}
		if err := msgpack.NewDecoder(bytes.NewReader(data)).Skip(); err != nil {
			t.Errorf("the msgpack library cannot walk them: %v", err)
		}
	}
	arrivesAs(t, inPieces(t, count[int16](50), 7), count[int](50))
}

func TestASliceKeepsItsMessageOnlyIfItIsMostOfIt(t *testing.T) {
	type message struct {
		Name        string
		Long, Short []float64
	}
	for _, short := range []int{0, 1000, 8000} {
		for name := range maxAlignment {
			t.Run(fmt.Sprint(short, ",", name), func(t *testing.T) {
				want := message{strings.Repeat("n", name), count[float64](10_000), count[float64](short)}
				b, err := Pack(&want)
				if err != nil {
					t.Fatal(err)
				}
				b.Bytes = slices.Clip(b.Bytes) // it may have been a larger message's
				whole := b.Bytes
				if err := msgpack.NewDecoder(bytes.NewReader(whole)).Skip(); err != nil {
					t.Errorf("the msgpack library cannot walk it: %v", err)
				}
				got, err := Unpack[message](b)
				if err != nil || layout.Overlap(whole, layout.Bytes(got.Long)) != (short < 8000) || layout.Overlap(whole, layout.Bytes(got.Short)) {
					t.Fatalf("the wrong slices lie in the message: %v", err)
				}
				// Neither an append nor a later message may touch the value.
				_ = append(got.Long, -1)
				later, _ := NewBuffer(len(whole))
				clear(later.Bytes)
				if got.Name != want.Name || !slices.Equal(got.Long, want.Long) || !slices.Equal(got.Short, want.Short) {
					t.Error("the value has changed")
				}
			})
		}
	}
}

// A failingSource fails to read what lies beyond its data.
type failingSource []byte

var errSource = errors.New("the disk failed")

func (s failingSource) ReadAt(p []byte, offset int64) (int, error) {
	if int(offset)+len(p) > len(s) {
		return 0, errSource
	}
	return copy(p, s[offset:]), nil
}

func TestAFailureToReadIsToldFromWrongData(t *testing.T) {
	data := encoded(t, bulkOf(windowSize/8+1))
	for good := 0; good < len(data); good += len(data) / 19 {
		err := new(Loader).Load(reflect.ValueOf(new(bulk)).Elem(), failingSource(data[:good]), len(data))
		if _, unread := errors.AsType[*ReadError](err); !unread || !errors.Is(err, errSource) {
			t.Errorf("with %d bytes readable: %v", good, err)
		}
		err = new(Loader).Load(reflect.ValueOf(new(bulk)).Elem(), failingSource(data), good)
		if !errors.Is(err, errShort) {
			t.Errorf("with %d bytes in all: %v", good, err)
		}
	}
}

func TestViewsStayTiedWhateverTheirPadding(t *testing.T) {
	type state struct{ Head, All, Tail []event }
	views := func(all []event) state { return state{all[:3000], all, all[2000:]} }
	got := views(make([]event, 5000))
	var l Loader
	data := encoded(t, views(dirtyEvents(5000, 0)))
	if err := l.Load(reflect.ValueOf(&got).Elem(), bytes.NewReader(data), len(data)); err != nil {
		t.Fatal(err)
	}
	copy(layout.Bytes(got.All), layout.Bytes(dirtyEvents(5000, 0xff))) // as another variable's file may have it
	if err := l.Finish(); err != nil || &got.Head[0] != &got.All[0] || &got.Tail[0] != &got.All[2000] {
		t.Errorf("the views have parted: %v", err)
	}

	apart := views(dirtyEvents(5000, 0))
	apart.Tail = slices.Clone(apart.Tail)
	apart.Tail[2999].Time = 2
	load(t, &got, apart)
	if &got.Head[0] != &got.All[0] {
		t.Error("a view that is still right has parted")
	}
}
