package format

import (
	"bytes"
	"encoding/binary"
	"errors"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/fault"
)

func sample() *Manifest {
	b := Blob{Path: "rank-0.data", Size: 5 << 30, Sum: 7}
	return &Manifest{
		ID: 3, Origin: 1 << 63, Token: 9, Scheme: "xor", BlockSize: 1 << 18,
		Parts: []Part{{b, b.Size - 1, "a", "a"}, {b, b.Size - 1, "b", "b"}},
		Sets:  []Set{{1, 1, []Member{{0, false, b}, {1, false, b}}}},
	}
}

func sampleIndex() *Index {
	return &Index{[]File{{"", nil, nil}, {"../\xff", []byte{1}, []Segment{{Raw, 0, 4, 4}, {Raw, 6, 4, 4}}}}}
}

// envelope gives any body a right checksum.
func envelope(magic string, body []byte) []byte {
	data := append(binary.LittleEndian.AppendUint32([]byte(magic), Version), body...)
	return binary.LittleEndian.AppendUint32(data, Sum(data))
}

func TestEveryFlippedBitOfAManifestIsDamage(t *testing.T) {
	data, err := sample().Encode()
	if err != nil {
		t.Fatal(err)
	}
	if got, err := DecodeManifest(data); err != nil || !reflect.DeepEqual(got, sample()) {
		t.Fatalf("got %+v, %v", got, err)
	}
	for bit := range 8 * len(data) {
		flipped := bytes.Clone(data)
		flipped[bit/8] ^= 1 << (bit % 8)
		if _, err := DecodeManifest(flipped); !errors.Is(err, fault.ErrDamaged) {
			t.Fatalf("bit %d: %v", bit, err)
		}
	}
}

func TestAManifestThatLiesIsRefused(t *testing.T) {
	for name, spoil := range map[string]func(*Manifest){
		"a path that goes up":    func(m *Manifest) { m.Parts[0].Blob.Path = "../x" },
		"the parent":             func(m *Manifest) { m.Parts[0].Blob.Path = ".." },
		"an absolute path":       func(m *Manifest) { m.Sets[0].Members[0].Parity.Path = "/x" },
		"the manifest as a blob": func(m *Manifest) { m.Parts[0].Blob.Path = "manifest" },
		"a negative offset":      func(m *Manifest) { m.Parts[0].Blob.Offset = -1 },
		"too many blocks":        func(m *Manifest) { m.BlockSize = 16 },
		"no block size":          func(m *Manifest) { m.BlockSize = 0 },
		"a huge index":           func(m *Manifest) { m.Parts[0].Index = 0 },
		"no ranks":               func(m *Manifest) { m.Parts, m.Sets = nil, nil },
		"a stranger in a set":    func(m *Manifest) { m.Sets[0].Members[1].Rank = 2 },
		"a member twice":         func(m *Manifest) { m.Sets[0].Members[1].Rank = 0 },
		"an unprotected rank":    func(m *Manifest) { m.Sets[0].Members[1].Helper = true },
		"a stripe too long":      func(m *Manifest) { m.Sets[0].Data = 2 },
	} {
		m := sample()
		spoil(m)
		data, _ := seal(manifestMagic, m)
		if _, err := DecodeManifest(data); len(data) == 0 || !errors.Is(err, fault.ErrDamaged) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestLimitsComeBeforeDecoding(t *testing.T) {
	for words, body := range map[string]string{
		"elements": "\x81\xa5parts\xdd\xff\xff\xff\xff",
		"nested":   strings.Repeat("\x91", 1000) + "\x00",
		"EOF":      "\x81\xa6scheme\xdb\xff\xff\xff\xff",
		"follow":   "\x80\x00",
	} {
		if _, err := DecodeManifest(envelope(manifestMagic, []byte(body))); !errors.Is(err, fault.ErrDamaged) || !strings.Contains(err.Error(), words) {
			t.Errorf("want %q, got %v", words, err)
		}
	}
}

func TestAnIndexStaysInItsPartAndNamesAnUnknownCodec(t *testing.T) {
	x := sampleIndex()
	data, _ := x.Encode()
	if got, err := DecodeIndex(data, 10); err != nil || !reflect.DeepEqual(got, x) {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := DecodeIndex(data, 9); !errors.Is(err, fault.ErrDamaged) {
		t.Errorf("a segment past the end gave %v", err)
	}
	x.Files[1].Segments[0].Codec = "brotli"
	data, _ = x.Encode()
	if _, err := DecodeIndex(data, 10); !errors.Is(err, fault.ErrNewerFormat) || !strings.Contains(err.Error(), "brotli") {
		t.Errorf("an unknown codec gave %v", err)
	}
}

func FuzzManifest(f *testing.F) {
	data, _ := sample().Encode()
	f.Add(data[headerSize : len(data)-SumSize])
	f.Fuzz(func(t *testing.T, body []byte) {
		m, err := DecodeManifest(envelope(manifestMagic, body))
		if err != nil {
			return
		}
		for rank := range m.Parts {
			for _, b := range m.BlobsOf(rank) {
				if !filepath.IsLocal(b.Path) || b.End(m.BlockSize) < 0 {
					t.Errorf("it accepted %+v", b)
				}
			}
		}
		again, err := m.Encode()
		if same, _ := DecodeManifest(again); err != nil || !m.SameCheckpoint(same) {
			t.Errorf("it does not survive encoding: %v", err)
		}
	})
}

func FuzzIndex(f *testing.F) {
	data, _ := sampleIndex().Encode()
	f.Add(data[headerSize:len(data)-SumSize], uint32(10))
	f.Fuzz(func(t *testing.T, body []byte, before uint32) {
		x, err := DecodeIndex(envelope(indexMagic, body), int64(before))
		if err != nil {
			return
		}
		for _, file := range x.Files {
			for _, s := range file.Segments {
				if s.Offset < 0 || s.Offset+s.Size > int64(before) || file.Size() > int64(before) {
					t.Errorf("it accepted %+v in %d bytes", s, before)
				}
			}
		}
	})
}

func FuzzNames(f *testing.F) {
	f.Add("..", "%2E.")
	f.Add("", "%")
	f.Add(strings.Repeat("/", 300)+"a", strings.Repeat("/", 300)+"b")
	f.Add(Name{1, 2}.String(), "ckpt-1-2")
	f.Fuzz(func(t *testing.T, a, b string) {
		got := Escape(a)
		if !filepath.IsLocal(got) || got == "." || strings.ContainsAny(got, "/\x00") || len(got) > 255 || (got == Escape(b)) != (a == b) {
			t.Errorf("%q gives %q, and %q gives %q", a, got, b, Escape(b))
		}
		if _, ok := ParseName(a); ok && got != a {
			t.Errorf("%q passed for a checkpoint", a)
		}
	})
}
