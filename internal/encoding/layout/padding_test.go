package layout

import (
	"bytes"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/railyard-mpi/railyard/internal/encoding/crc"
)

type padded struct {
	A     uint8
	Inner [2]struct {
		B uint16
		C uint8
	}
	_ uint8
	D uint32
}

func TestPaddingIsWhatNoFieldHolds(t *testing.T) {
	one := []byte{1, 0, 1, 1, 1, 0, 1, 1, 1, 0, 0, 0, 1, 1, 1, 1}
	p, memory := Of[padded]().Padding, bytes.Repeat([]byte{1}, 5000*len(one))
	sum := p.Sum(0, memory)
	p.Clear(memory)
	if want := bytes.Repeat(one, 5000); !bytes.Equal(memory, want) || sum != crc.Sum(want) {
		t.Errorf("a value is %v when cleared, and the sum is right: %v", memory[:len(one)], sum == crc.Sum(want))
	}
	if Of[struct{ X, Y float64 }]().Padding != nil {
		t.Error("a struct with no gaps has padding")
	}
}

func TestPaddingIsClearedInAnyPartOfAList(t *testing.T) {
	p, whole := Of[padded]().Padding, bytes.Repeat([]byte{1}, 3*int(Of[padded]().Size))
	p.Clear(whole)
	for start := range whole {
		for end := start; end <= len(whole); end++ {
			part := bytes.Repeat([]byte{1}, end-start)
			p.ClearPart(part, start)
			if !bytes.Equal(part, whole[start:end]) {
				t.Fatalf("bytes %d to %d became %v", start, end, part)
			}
		}
	}
}

func TestPaddingIsFoundBySignatureUnlessAFieldIsBlank(t *testing.T) {
	gappy := Of[struct {
		Kind int16
		Time float64
	}]()
	if PaddingOf(gappy.Signature) == nil || PaddingOf(Of[padded]().Signature) != nil {
		t.Errorf("got %v and %v", PaddingOf(gappy.Signature), PaddingOf(Of[padded]().Signature))
	}
}

func TestSpellingsNeverChange(t *testing.T) {
	const want = "struct{A uint8; Inner [2]struct{B uint16; C uint8}; D uint32}"
	if got, number := Spell(reflect.TypeFor[padded]()), Spell(reflect.TypeFor[[1]int]()); got != want || number != "[1]int64" {
		t.Errorf("got %s and %s", got, number)
	}
}

func TestClaimsNeverOverlap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var claims Claims
	taken := make([]bool, 20_000)
	for range 5000 {
		start := random.IntN(len(taken) - 10)
		end := start + random.IntN(10)
		free := !slices.Contains(taken[start:end], true)
		if claims.Claim(Extent{uintptr(start), uintptr(end)}) != free {
			t.Fatalf("%d to %d is free: %v", start, end, free)
		}
		for i := start; free && i < end; i++ {
			taken[i] = true
		}
	}
}
