package msglog

import (
	"bytes"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"
)

func TestLogAgreesWithASlice(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		pool := &Pool{Budget: rapid.SampledFrom([]int{0, 4 << 10, 3 << 20}).Draw(t, "budget"), Dir: dir}
		log := New(pool)
		var model []Record
		var epoch uint32
		cursor := 0
		t.Repeat(map[string]func(*rapid.T){
			"append": func(t *rapid.T) {
				size := rapid.SampledFrom([]int{0, 1, 900, 70_000, maxSegment - headerSize, maxSegment}).Draw(t, "size")
				n := rapid.Uint32().Draw(t, "fields")
				r := Record{0, uint64(n) << 20, uint64(n) + 1, epoch, n + 2, n + 3, n + 4, uint64(n) + 5, bytes.Repeat([]byte{byte(n)}, size)}
				var err error
				if r.Serial, _, err = log.Append(&r); err != nil {
					t.Fatal(err)
				}
				model = append(model, r)
			},
			"epoch":  func(*rapid.T) { epoch++ },
			"rewind": func(*rapid.T) { log.Rewind(); cursor = 0 },
			"read": func(t *rapid.T) {
				if cursor == len(model) {
					return
				}
				got, _ := log.Peek()
				if diff := cmp.Diff(model[cursor], got, cmpopts.IgnoreFields(got, "Payload")); diff != "" || !bytes.Equal(got.Payload, model[cursor].Payload) {
					t.Fatalf("record %d differs: %s", cursor, diff)
				}
				log.Advance(&got)
				cursor++
			},
			"trim": func(t *rapid.T) {
				first := rapid.Uint32Range(0, epoch).Draw(t, "first")
				end := rapid.Uint32Range(first, epoch).Draw(t, "end")
				doomed := func(r Record) bool { return r.Epoch >= first && r.Epoch < end }
				log.Trim(first, end)
				cursor = len(slices.DeleteFunc(slices.Clone(model[:cursor]), doomed))
				model = slices.DeleteFunc(model, doomed)
			},
			"": func(t *rapid.T) {
				if log.Exhausted() != (cursor == len(model)) || pool.Heap() > pool.Budget {
					t.Fatalf("at %d of %d: exhausted %v; %d bytes on the heap", cursor, len(model), log.Exhausted(), pool.Heap())
				}
			},
		})
		log.Trim(0, math.MaxUint32)
		if pool.Spilled() != 0 || pool.Heap() != len(pool.spare)*maxSegment {
			t.Fatalf("an empty log holds %d bytes in files and %d on the heap", pool.Spilled(), pool.Heap())
		}
	})
	if left, err := os.ReadDir(dir); len(left) > 0 || err != nil {
		t.Errorf("files with names: %v, %v", left, err)
	}
}

func TestHeldPayloadOutlivesItsLog(t *testing.T) {
	pool := &Pool{Dir: t.TempDir()}
	log := New(pool)
	if _, _, err := log.Append(&Record{Payload: []byte("held")}); err != nil {
		t.Fatal(err)
	}
	r, segment := log.Peek()
	segment.Hold()
	log.Trim(0, 1)
	if string(r.Payload) != "held" || pool.Spilled() == 0 {
		t.Errorf("the payload is %q, in %d bytes of files", r.Payload, pool.Spilled())
	}
	segment.Release()
	if pool.Spilled() != 0 {
		t.Errorf("%d bytes are left", pool.Spilled())
	}
}

func TestRecordIsKeptWhenItCannotSpill(t *testing.T) {
	pool := &Pool{Dir: filepath.Join(t.TempDir(), "missing")}
	log := New(pool)
	for i := range 100 {
		_, _, err := log.Append(&Record{Payload: bytes.Repeat([]byte{byte(i)}, maxSegment)})
		r, _ := log.Peek()
		if err == nil || r.Payload[maxSegment-1] != byte(i) {
			t.Fatalf("record %d: %v", i, err)
		}
		log.Advance(&r)
		log.TrimPassed(0)
	}
	if pool.Heap() > 3*maxSegment {
		t.Errorf("%d bytes are held for records that have been passed", pool.Heap())
	}
}
