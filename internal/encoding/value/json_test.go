package value

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math/big"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
)

type jsonPoint struct {
	On bool
	X  int16
	Z  complex64
}

type jsonSample struct {
	Points []jsonPoint
	Grid   [2][2]uint8
	ByCell map[[2]int8]*jsonPoint
	Any    []any
	Big    *big.Int
	Errs   []error
	Next   *jsonSample
	Twice  **int
}

// sampleForJSON returns a value's encoding, whose runs are in pieces of at most a given size, and its shape.
func sampleForJSON(t testing.TB, maxPiece int) ([]byte, *layout.Shape) {
	t.Helper()
	v := jsonSample{
		Points: []jsonPoint{{true, -2, 1 + 2i}, {}, {X: 3}}, Grid: [2][2]uint8{{1, 2}, {3, 255}},
		ByCell: map[[2]int8]*jsonPoint{{1, -1}: nil},
		Any:    []any{float32(0.1), 1i, time.Unix(0, 1).UTC(), []byte("0123456789abcdefghij"), map[any]any{1: "é"}, []uint64{1 << 63, 2, 3}},
		Big:    big.NewInt(1), Errs: []error{nil, errors.New("bad")}, Next: &jsonSample{Points: []jsonPoint{}}, Twice: new(*int),
	}
	p, err := planOf(reflect.TypeOf(v))
	if err != nil {
		t.Fatal(err)
	}
	e := newEncoder()
	defer e.release()
	e.maxPiece = maxPiece
	var out collected
	if err := errors.Join(e.encode(p, reflect.ValueOf(&v).Elem(), &out), e.out.flush()); err != nil {
		t.Fatal(err)
	}
	spelling, _ := Spell(p.typ)
	shape, err := layout.ParseShape(spelling)
	if err != nil {
		t.Fatal(err)
	}
	return out.Bytes(), shape
}

// collected is a Sink that keeps all that it is given.
type collected struct{ bytes.Buffer }

func (c *collected) Copy(p []byte) error {
	_, err := c.Write(p)
	return err
}

func (c *collected) Borrow(p []byte) error { return c.Copy(p) }

func TestAValueBecomesJSON(t *testing.T) {
	const want = `{"Points":[{"On":true,"X":-2,"Z":[1,2]},{"On":false,"X":0,"Z":[0,0]},{"On":false,"X":3,"Z":[0,0]}],"Grid":[[1,2],[3,255]],` +
		`"ByCell":{"[1,-1]":null},"Any":[0.1,[0,1],"1970-01-01T00:00:00.000000001Z","MDEyMzQ1Njc4OWFiY2RlZmdoaWo=",{"1":"é"},[9223372036854775808,2,3]],` +
		`"Big":{"marshaled":"AgE="},"Errs":[null,"bad"],` +
		`"Next":{"Points":[],"Grid":[[0,0],[0,0]],"ByCell":null,"Any":null,"Big":null,"Errs":null,"Next":null,"Twice":null},"Twice":null}` + "\n"
	for _, piece := range []int{maxPiece, 16} {
		data, shape := sampleForJSON(t, piece)
		var got, unshaped strings.Builder
		if err := WriteJSON(&got, bytes.NewReader(data), shape); err != nil || got.String() != want {
			t.Errorf("in pieces of %d: got %s, %v", piece, &got, err)
		}
		if err := WriteJSON(&unshaped, bytes.NewReader(data), nil); err != nil || !strings.Contains(unshaped.String(), `"Grid":{"memory":"AQID/w=="}`) {
			t.Errorf("with no shape: got %s, %v", &unshaped, err)
		}
		for n := 0; n < len(data); n += 5 {
			if WriteJSON(io.Discard, bytes.NewReader(data[:n]), shape) == nil {
				t.Errorf("the first %d bytes passed for the value", n)
			}
		}
	}
	if err := WriteJSON(io.Discard, bytes.NewReader(bytes.Repeat([]byte{0x91}, 1<<20)), nil); !errors.Is(err, errDepth) {
		t.Errorf("endless nesting gave %v", err)
	}
}

func FuzzWriteJSON(f *testing.F) {
	data, shape := sampleForJSON(f, 16)
	f.Add(data)
	f.Fuzz(func(t *testing.T, data []byte) {
		var out bytes.Buffer
		if err := WriteJSON(&out, bytes.NewReader(data), shape); err == nil && len(data) < MaxDepth && !json.Valid(out.Bytes()) {
			t.Errorf("this is not JSON: %q", &out)
		}
	})
}
