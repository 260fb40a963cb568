package segment

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"runtime"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/blob"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/disk"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/fault"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/format"
)

// A part is the one part of a checkpoint, in memory.
type part struct {
	disk.File
	data  []byte
	index format.Index
}

func (p *part) WriteAt(data []byte, offset int64) (int, error) {
	p.data = append(p.data[:offset], data...)
	return len(data), nil
}

type parts struct{ *part }

func (p parts) Index(context.Context, int) (*format.Index, error) {
	encoded, err := p.index.Encode()
	if err != nil {
		return nil, err
	}
	return format.DecodeIndex(encoded, int64(len(p.data)))
}

func (p parts) ReadAt(_ context.Context, _ int, into []byte, offset int64) error {
	copy(into, p.data[offset:])
	return nil
}

const blockSize = 64

// write cuts the files into chunks at random, and writes those in any order.
func write(t *rapid.T, files [][]byte, o Options) (parts, Digests) {
	p := new(part)
	b := blob.NewWriter(p, nil, format.Blob{}, blockSize)
	w := NewWriter(b, blockSize, o)
	var writes []func()
	for i, data := range files {
		p.index.Files = append(p.index.Files, format.File{Name: fmt.Sprint(i)})
		for at := 0; at < len(data); {
			start := at
			at += rapid.IntRange(1, len(data)-at).Draw(t, "a chunk's length")
			chunk := data[start:at]
			writes = append(writes, func() { w.Write(fmt.Sprint(i), int64(start), chunk) })
		}
	}
	if rapid.Bool().Draw(t, "out of order") {
		writes = rapid.Permutation(writes).Draw(t, "the order")
	}
	for _, write := range writes {
		write()
	}
	w.Flush()
	w.Describe(&p.index)
	if _, err := b.Finish(t.Context()); err != nil {
		t.Fatal(err)
	}
	return parts{p}, w.Digests
}

func TestFilesAreReadAsTheyWereWritten(t *testing.T) {
	compressor, err := NewCompressor()
	if err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		o := Options{Digest: rapid.Bool().Draw(t, "incremental"), Refer: true}
		if rapid.Bool().Draw(t, "compressed") {
			o.Compressor = compressor
		}
		var chain []parts
		files := make([][]byte, 3)
		for range 4 {
			for i := range files {
				size := rapid.SampledFrom([]int{len(files[i]), len(files[i]), 0, blockSize, 200, 500}).Draw(t, "a size")
				files[i] = append(bytes.Clone(files[i]), make([]byte, size)...)[:size]
				for _, at := range rapid.SliceOfN(rapid.IntRange(0, 500), 0, 3).Draw(t, "changes") {
					copy(files[i][min(at, size):], rapid.SliceOfN(rapid.Byte(), 1, 70).Draw(t, "bytes"))
				}
			}
			var p parts
			p, o.Before = write(t, files, o)
			chain = append([]parts{p}, chain...)
			r := NewReader(chain...)
			for i, want := range files {
				f, err := r.Open(t.Context(), 0, fmt.Sprint(i))
				if err != nil {
					t.Fatal(err)
				}
				for _, from := range []int{0, rapid.IntRange(0, len(want)).Draw(t, "an offset")} {
					got := make([]byte, 600)
					if n, err := f.ReadAt(t.Context(), got, int64(from)); err != nil || !bytes.Equal(got[:n], want[from:]) {
						t.Fatalf("file %d from %d: %v\n got %x\nwant %x", i, from, err, got[:n], want[from:])
					}
				}
			}
		}
	})
}

func oneFile(data []byte, segments ...format.Segment) parts {
	return parts{&part{data: data, index: format.Index{Files: []format.File{{Name: "f", Segments: segments}}}}}
}

func TestASegmentGivesNoMoreAndNoLessThanIsRecorded(t *testing.T) {
	c, err := NewCompressor()
	if err != nil {
		t.Fatal(err)
	}
	bomb := c.encoder.EncodeAll(make([]byte, 16<<20), nil)
	var unsized bytes.Buffer // its header does not say how much it holds
	c.encoder.Reset(&unsized)
	for range 16 {
		_, _ = c.encoder.Write(make([]byte, 1<<20)) // Close reports any error
	}
	if err := c.encoder.Close(); err != nil {
		t.Fatal(err)
	}
	short := c.encoder.EncodeAll(make([]byte, 1000), nil)
	zstd := func(frame []byte, size int64) []parts {
		return []parts{oneFile(frame, format.Segment{Codec: format.Zstd, Stored: int64(len(frame)), Size: size})}
	}
	increment := oneFile(nil, format.Segment{Codec: format.Base, Size: 10})
	for name, chain := range map[string][]parts{
		"a bomb":                 zstd(bomb, 100_000),
		"a bomb of no size":      zstd(unsized.Bytes(), 100_000),
		"a bomb that says so":    zstd(bomb, 16<<20),
		"many frames":            zstd(bytes.Repeat(short, 1000), 100_000),
		"too little":             zstd(short, 1001),
		"no frame":               zstd([]byte("nonsense"), 1000),
		"no base":                {increment},
		"a base without it":      {increment, {new(part)}},
		"a base with too little": {increment, oneFile([]byte("short"), format.Segment{Codec: format.Raw, Stored: 5, Size: 5})},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		f, err := NewReader(chain...).Open(t.Context(), 0, "f")
		if err == nil {
			_, err = f.ReadAt(t.Context(), make([]byte, 10), 0)
		}
		runtime.ReadMemStats(&after)
		if taken := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, fault.ErrDamaged) || taken > 2<<20 {
			t.Errorf("%s: %v, having taken %d bytes", name, err, taken)
		}
	}
}

type counted struct {
	parts
	indexes *int
}

func (c counted) Index(ctx context.Context, rank int) (*format.Index, error) {
	*c.indexes++
	return c.parts.Index(ctx, rank)
}

func TestGoingRoundTheRanksReadsEachIndexOnce(t *testing.T) {
	const ranks = 5
	indexes := 0
	r := NewReader(counted{oneFile(nil), &indexes})
	for i := range 4 * ranks {
		if _, err := r.Open(t.Context(), i%ranks, "f"); err != nil {
			t.Fatal(err)
		}
	}
	if indexes != ranks {
		t.Errorf("the indexes of %d ranks were read %d times", ranks, indexes)
	}
}

func TestNumbersAreShuffledAndTextIsNot(t *testing.T) {
	c, err := NewCompressor()
	if err != nil {
		t.Fatal(err)
	}
	var field, text []byte
	for i := range 1 << 15 {
		field = binary.LittleEndian.AppendUint64(field, math.Float64bits(2+math.Sin(float64(i)/3000)))
		text = fmt.Appendf(text, "step %d energy %d\n", i, i*i)
	}
	if codec, stored := c.compress(field); codec != format.Shuffled || len(stored) > len(field)*4/5 {
		t.Errorf("a smooth field of %d bytes takes %d as %s", len(field), len(stored), codec)
	}
	if codec, _ := c.compress(text[:len(field)]); codec != format.Zstd {
		t.Errorf("text is stored as %s", codec)
	}
}

// The order is part of the format.
func TestAShuffledSegmentIsReadInTheDocumentedOrder(t *testing.T) {
	const words = 10
	var stored []byte
	for _, letter := range []byte("railyard") {
		stored = append(stored, bytes.Repeat([]byte{letter}, words)...)
	}
	c, err := NewCompressor()
	if err != nil {
		t.Fatal(err)
	}
	frame, want := c.encoder.EncodeAll(append(stored, "end"...), nil), strings.Repeat("railyard", words)+"end"
	f, err := NewReader(oneFile(frame, format.Segment{Codec: "shuffle8-zstd", Stored: int64(len(frame)), Size: int64(len(want))})).Open(t.Context(), 0, "f")
	got := make([]byte, len(want))
	if err == nil {
		_, err = f.ReadAt(t.Context(), got, 0)
	}
	if err != nil || string(got) != want {
		t.Errorf("got %q, %v", got, err)
	}
}
