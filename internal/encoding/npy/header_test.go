package npy

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func fileWith(text string) []byte {
	return append(binary.LittleEndian.AppendUint32([]byte(Magic+"\x03\x00"), uint32(len(text))), text...)
}

func headerWith(descr, shape string) []byte {
	return fileWith("{'descr': " + descr + ", 'fortran_order': False, 'shape': " + shape + "}\n")
}

func parse(file []byte) (Header, error) {
	start, err := ReadStart(bytes.NewReader(file))
	if err != nil {
		return Header{}, err
	}
	return Decode(start)
}

func TestHeadersOfOtherWritersAreRead(t *testing.T) {
	h, err := parse(fileWith("{\"shape\":(2L,3L,),\n u'fortran_order' : True,'descr':[(u'\\xe9\\n', '>i2', 4)]}  \n"))
	if err != nil || !h.Fortran || !slices.Equal(h.Shape, []int{2, 3}) || h.Type.String() != `[('\u00e9\u000a', '>i2', (4,))]` {
		t.Errorf("got %v, %v", h, err)
	}
}

func TestBadHeadersAreRefusedWithTheirCauses(t *testing.T) {
	for _, test := range []struct {
		cause string
		file  []byte
	}{
		{"ends within its header", nil},
		{"ends within its header", headerWith("'<f8'", "()")[:30]},
		{"does not begin", []byte("1,2,3\n4,5,6\n7,8,9\n")},
		{"version 4.0", []byte(Magic + "\x04\x00\x00\x00\x00\x00")},
		{"the limit is 1048576", []byte(Magic + "\x02\x00\xff\xff\xff\xff")},
		{"not a dictionary", fileWith("['descr']")},
		{"not a dictionary", headerWith("'<f8'", "(3)")},
		{"not a dictionary", headerWith("'<f8'", "(), 'more': 1")},
		{"a comma", headerWith("'<f8'", "(1 2)")},
		{"rest of a string", fileWith("{'descr")},
		{`"-1" for a length`, headerWith("'<f8'", "(-1,)")},
		{"larger than", headerWith("'<f8'", "(0, 4294967296, 4294967296)")},
		{"65 dimensions", headerWith("'<f8'", "("+strings.Repeat("1,", 65)+")")},
		{"an element has", headerWith("'|V9999999999'", "()")},
		{"a field of the shape", headerWith("[('a', '<f8', (65536, 65536))]", "()")},
		{"within each other", headerWith(strings.Repeat("[('a', ", 1000), "()")},
		{"no type that NumPy writes", headerWith("'float64'", "()")},
		{"Python objects", headerWith("[('a', '|O')]", "()")},
	} {
		if _, err := parse(test.file); !errors.Is(err, ErrMalformed) || !strings.Contains(err.Error(), test.cause) {
			t.Errorf("%.80q gave %v, want %q", test.file, err, test.cause)
		}
	}
}

func TestAHeaderOfAnyLengthIsAlignedAndReadBack(t *testing.T) {
	for _, length := range []int{1, 2, 63, 65380, 65400, 65460, 65480, 200_000} {
		typ := TypeOf(reflect.StructOf([]reflect.StructField{
			{Name: "A", Type: reflect.TypeFor[[2]int8](), Tag: reflect.StructTag(fmt.Sprintf("npy:%q", strings.Repeat("a", length)))},
			{Name: "B", Type: reflect.TypeFor[float64]()},
		}))
		start, err := Encode(typ, []int{7})
		if err != nil {
			t.Fatal(err)
		}
		h, err := parse(start)
		if err != nil || len(start)%alignment != 0 || h.Type.String() != typ.String() || h.Type.Size != 16 {
			t.Errorf("with a name of %d bytes the header has %d, and gives %v", length, len(start), err)
		}
	}
}

func FuzzHeader(f *testing.F) {
	f.Add(headerWith("[(('t', 'a'), [('b', '>c8', (2, 1))], 3), ('', '|V3'), ('c', '|b1')]", "(2,)"))
	f.Fuzz(func(t *testing.T, file []byte) {
		h, err := parse(file)
		if err != nil || h.Type.Size > 1<<16 {
			return
		}
		if c, err := Convert(h.Type, h.Type); err == nil {
			c.Apply(make([]byte, h.Type.Size), make([]byte, h.Type.Size))
		}
		start, err := Encode(h.Type, h.Shape)
		if err != nil {
			return
		}
		if again, err := parse(start); err != nil || again.Type.String() != h.Type.String() {
			t.Fatalf("%q came back as %v, %v", start, again, err)
		}
	})
}
