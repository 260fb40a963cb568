package ring

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"runtime"
	"testing"
)

func newRing(cells int) (Writer, Reader, []byte) {
	mem := make([]byte, Overhead+cells*cellSize)
	return NewWriter(mem), NewReader(mem), mem
}

// A script yields the same records to a writer and to its reader.
type script struct {
	random *rand.Rand
	bytes  *rand.ChaCha8
	limit  int
}

func newScript(seed uint64, limit int) script {
	return script{rand.New(rand.NewPCG(seed, 0)), rand.NewChaCha8([32]byte{byte(seed)}), limit}
}

func (s script) next() (Kind, []byte, []byte) {
	header, payload := usualHeader, s.random.IntN(3)*wordSize
	if s.random.IntN(2) == 0 {
		header = 1 + s.random.IntN(MaxHeader)
		payload = s.random.IntN(s.limit+1) >> s.random.IntN(6)
	}
	record := make([]byte, header+payload)
	_, _ = s.bytes.Read(record)
	return 1 + Kind(s.random.IntN(int(MaxKind))), record[:header], record[header:]
}

func TestRecordsCrossWholeAndInOrder(t *testing.T) {
	const records = 20000
	for _, cells := range []int{8, 64, 512} {
		w, r, _ := newRing(cells)
		sent, wanted := newScript(uint64(cells), w.MaxPayload()), newScript(uint64(cells), w.MaxPayload())
		go func() {
			for range records {
				kind, header, payload := sent.next()
				for !w.Write(kind, header, payload) && t.Context().Err() == nil {
					runtime.Gosched()
				}
			}
		}()
		for i := range records {
			kind, header, payload := r.Next()
			for kind == None {
				runtime.Gosched()
				kind, header, payload = r.Next()
			}
			if k, h, p := wanted.next(); kind != k || !bytes.Equal(header, h) || !bytes.Equal(payload, p) {
				t.Fatalf("%d cells, record %d: got kind %d with %d+%d bytes, want kind %d with %d+%d, or the bytes differ",
					cells, i, kind, len(header), len(payload), k, len(h), len(p))
			}
			if r.Due() {
				r.Release()
			}
		}
	}
}

func TestOldPayloadIsNeverTakenForARecord(t *testing.T) {
	const cells = 16
	w, r, _ := newRing(cells)
	// The second cell of this record looks like the control word of the next lap.
	payload := make([]byte, 100)
	binary.NativeEndian.PutUint64(payload[cellSize-wordSize-1:], control(cells+1, 1, 1, 0))
	w.Write(1, []byte{0}, payload)
	for i := range 3 * cells {
		if kind, _, _ := r.Next(); kind != 1 {
			t.Fatalf("record %d has kind %d", i, kind)
		}
		if r.Ready() {
			t.Fatalf("after record %d, the reader sees one that was never written", i)
		}
		r.Release()
		w.Write(1, []byte{0}, nil)
	}
}

func TestStampsWrap(t *testing.T) {
	const start = 1<<31 - 8
	w, r, _ := newRing(8)
	w.pos, w.limit, r.published = start, start+8, start
	r.seek(start)
	r.Release()
	for i := range byte(40) {
		if !w.Write(1, []byte{i}, nil) {
			t.Fatalf("no room for record %d", i)
		}
		if _, header, _ := r.Next(); !bytes.Equal(header, []byte{i}) || r.Ready() {
			t.Fatalf("record %d: got %v, and more ready: %v", i, header, r.Ready())
		}
		r.Release()
	}
}

func TestFullWriterIsToldOfRoomOnce(t *testing.T) {
	w, r, _ := newRing(8)
	n := 0
	for w.Write(1, []byte{1}, nil) {
		n++
	}
	if n != 8 {
		t.Fatalf("8 cells took %d records", n)
	}
	w.WantRoom()
	r.Next()
	if w.Fits(1, 0) {
		t.Error("there is room before the reader has released any")
	}
	if first, second := r.Release(), r.Release(); !first || second {
		t.Errorf("two calls of Release returned %v and %v", first, second)
	}
	if !w.Fits(1, 0) {
		t.Error("there is no room after Release")
	}
}

func TestImpossiblePositionGivesNoRoom(t *testing.T) {
	w, r, _ := newRing(8)
	for w.Write(1, []byte{1}, nil) {
		r.Next()
	}
	w.progress.consumed.Store(9)
	if w.Fits(1, 0) || !w.Corrupt() {
		t.Error("the writer believed a reader that was ahead of it")
	}
}

func TestBadControlWordsAreCorrupt(t *testing.T) {
	for name, word := range map[string]uint64{
		"stamp":         control(3, 1, 1, 0),
		"no kind":       control(0, None, 1, 0),
		"reserved kind": control(0, Corrupt, 1, 0),
		"empty lap":     control(0, padding, 0, 0),
		"no header":     control(0, 1, 0, 8),
		"long header":   control(0, 1, MaxHeader+1, 0),
		"past the end":  control(0, 1, 1, 8*cellSize),
	} {
		_, r, _ := newRing(8)
		*r.word(0) = word
		ready := r.Ready()
		r.Short(1)
		if kind, _, _ := r.Next(); !ready || kind != Corrupt {
			t.Errorf("%s: ready %v, kind %d", name, ready, kind)
		}
	}
}

func FuzzReader(f *testing.F) {
	const cells = 16
	w, _, mem := newRing(cells)
	for s := newScript(1, w.MaxPayload()); w.Write(s.next()); {
		f.Add(bytes.Clone(mem[Overhead:]))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		_, r, mem := newRing(cells)
		copy(mem[Overhead:], data)
		for range 2*cells + 1 {
			twin, before := r, r.pos
			kind, header, payload := r.Next()
			if h, p := twin.Short(1); h == nil && twin.pos != before ||
				h != nil && (kind != 1 || twin.pos != r.pos || !bytes.Equal(h, header) || !bytes.Equal(p, payload)) {
				t.Fatalf("at %d, Short gives %x %x and goes to %d; Next gives kind %d, %x %x", before, h, p, twin.pos, kind, header, payload)
			}
			if kind == None || kind == Corrupt {
				return
			}
			if len(header) == 0 || len(header) > MaxHeader || len(payload) > cells*cellSize {
				t.Fatalf("a record has %d+%d bytes", len(header), len(payload))
			}
		}
		t.Fatal("a ring that nobody writes never ends")
	})
}
