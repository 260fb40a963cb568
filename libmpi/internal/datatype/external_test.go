package datatype

import (
	"bytes"
	"encoding/hex"
	"strings"
	"testing"
)

func fromHex(t *testing.T, digits string) []byte {
	b, err := hex.DecodeString(strings.ReplaceAll(digits, " ", ""))
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func TestExternal32BothWays(t *testing.T) {
	mixed := must(Struct([]int{2, 1}, []int{0, 8}, []*Type{char, NewPair(long, short)}))
	for name, c := range map[string]struct {
		typ              *Type
		packed, external string
	}{
		"int":           {integer, "01020304 05060708", "04030201 08070605"},
		"long":          {long, "feffffffffffffff ffffff7f00000000", "fffffffe 7fffffff"},
		"unsigned long": {NewNarrowed(Unsigned, 8, 4), "feffffff00000000", "fffffffe"},
		"complex":       {NewComplex(NewScalar(Float, 4)), "0000803f 000000c0", "3f800000 c0000000"},
		"-1.5":          {longDouble, "00000000000000c0 ffbf 000000000000", "bfff 8000000000000000000000000000"},
		"denormal":      {longDouble, "0100000000000000 0000 000000000000", "0000 0000000000000002000000000000"},
		"infinity":      {longDouble, "0000000000000080 ff7f 000000000000", "7fff 0000000000000000000000000000"},
		"struct":        {mixed, "6162 0100000000000000 0200 6364 0300000000000000 0400", "6162 00000001 0002 6364 00000003 0004"},
	} {
		packed, external := fromHex(t, c.packed), fromHex(t, c.external)
		got := bytes.Repeat([]byte{0xaa}, len(packed)/c.typ.Size()*c.typ.ExternalSize())
		if err := c.typ.ToExternal(got, packed); err != nil || !bytes.Equal(got, external) {
			t.Errorf("%s: got %x (%v), want %x", name, got, err, external)
		}
		got = bytes.Repeat([]byte{0xaa}, len(packed))
		c.typ.FromExternal(got, external)
		if !bytes.Equal(got, packed) {
			t.Errorf("%s: got back %x, want %x", name, got, packed)
		}
	}
}

func TestALongThatDoesNotFitIsRefused(t *testing.T) {
	for _, packed := range []string{"0000008000000000", "0000000001000000", "ffffff7fffffffff"} {
		if long.ToExternal(make([]byte, 4), fromHex(t, packed)) == nil {
			t.Errorf("%s was accepted", packed)
		}
	}
}

func TestQuadsAreRoundedToLongDoubles(t *testing.T) {
	for name, c := range map[string]struct{ external, packed string }{
		"a tie goes down to even": {"3fff 0000000000000001000000000000", "0000000000000080 ff3f"},
		"a tie goes up to even":   {"3fff 0000000000000003000000000000", "0200000000000080 ff3f"},
		"above a tie":             {"3fff 0000000000000001000000000001", "0100000000000080 ff3f"},
		"up to a power of two":    {"3fff ffffffffffffffffffffffffffff", "0000000000000080 0040"},
		"a NaN stays one":         {"7fff 0000000000000000000000000001", "0100000000000080 ff7f"},
	} {
		got := make([]byte, 16)
		longDouble.FromExternal(got, fromHex(t, c.external))
		if !bytes.Equal(got[:10], fromHex(t, c.packed)) {
			t.Errorf("%s: got %x, want %s", name, got, c.packed)
		}
	}
}
