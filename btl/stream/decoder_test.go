package stream

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/testing/railtest"
)

type arrived struct{ Header, Payload string }

// A recorder is a receiver that keeps what it gets.
type recorder struct {
	frames  []arrived
	place   []byte
	discard bool
}

func (r *recorder) Frame(_ int, header, payload []byte) {
	r.frames = append(r.frames, arrived{string(header), string(payload)})
}

func (r *recorder) Place(_ int, _ []byte, size int) []byte {
	if r.discard {
		return nil
	}
	if len(r.place) != size {
		r.place = make([]byte, size)
	}
	return r.place
}

func (*recorder) Placing(int, []byte, int, int) {}

func (r *recorder) Placed(from int, header []byte, _ int) { r.Frame(from, header, r.place) }

func newTestDecoder(r *recorder, placing bool) *decoder {
	s := new(shelf)
	return &decoder{intake: &intake{to: r, shelf: s, maxPayload: defaultMaxPayload, placing: placing, scratch: s.get(scratchSize)[:scratchSize]}}
}

// pour gives a decoder one read of data, and returns how much it took in all and directly.
func pour(d *decoder, data []byte) (n, direct int, err error) {
	a, b := d.space()
	direct = copy(a, data)
	n = direct + copy(b, data[direct:])
	err = d.filled(n)
	clear(d.scratch[:min(n, len(d.scratch))]) // As another connection's read would.
	return n, direct, err
}

func encode(frames ...*btl.Frame) (b []byte) {
	for _, f := range frames {
		b = append(appendHead(b, f), f.Payload...)
	}
	return b
}

// checkDecoder cuts data into reads at random, and holds the decoder to a plain parse.
func checkDecoder(t *testing.T, data []byte, seed uint64) {
	var (
		want    []arrived
		damaged bool
	)
	for rest := data; len(rest) >= prefixSize; {
		p, err := parsePrefix(rest, defaultMaxPayload)
		head := prefixSize + p.header
		damaged = errors.Is(err, errDamaged)
		if err != nil || len(rest) < head+p.payload {
			break
		}
		want = append(want, arrived{string(rest[prefixSize:head]), string(rest[head : head+p.payload])})
		rest = rest[head+p.payload:]
	}
	var (
		r      recorder
		d      = newTestDecoder(&r, seed%4 != 0)
		random = rand.New(rand.NewPCG(seed, 0))
		err    error
	)
	for len(data) > 0 && err == nil {
		var n int
		n, _, err = pour(d, data[:min(len(data), 1+random.IntN(1<<random.IntN(19)))])
		data = data[n:]
	}
	if errors.Is(err, errDamaged) != damaged || !cmp.Equal(r.frames, want) {
		t.Fatalf("seed %d: %d frames and %v, want %d that are the same, and damage: %v", seed, len(r.frames), err, len(want), damaged)
	}
}

func TestFramesSurviveAnyCutIntoReads(t *testing.T) {
	for seed := range uint64(150) {
		random := rand.New(rand.NewPCG(seed, 1))
		var data []byte
		for i := range 30 {
			data = append(data, encode(&btl.Frame{
				Header:  railtest.Pattern(i, 1+random.IntN(btl.MaxHeader)),
				Payload: railtest.Pattern(-i, random.IntN(1<<random.IntN(19))),
				Bulk:    random.IntN(2) == 0,
			})...)
		}
		checkDecoder(t, data, seed)
	}
}

func FuzzDecoder(f *testing.F) {
	f.Add(encode(note("a"), &btl.Frame{Header: []byte("b"), Payload: make([]byte, 300), Bulk: true}, note("c")), uint64(1))
	f.Add([]byte("GET / HTTP/1.1\r\n"), uint64(0))
	f.Add(encode(note("a"), new(btl.Frame), note("after the goodbye")), uint64(2))
	f.Fuzz(checkDecoder)
}

func TestEveryFlippedBitOfAPrefixAndEveryAbsurdLengthIsCaught(t *testing.T) {
	bad := [][]byte{
		make([]byte, prefixSize),
		encode(&btl.Frame{Bulk: true}),
		encode(&btl.Frame{Payload: []byte{1}}),
		encode(&btl.Frame{Header: make([]byte, btl.MaxHeader+1)}),
		encode(&btl.Frame{Header: []byte{1}, Payload: make([]byte, defaultMaxPayload+1)}),
	}
	for bit := range 8 * prefixSize {
		b := encode(note("sound"))
		b[bit/8] ^= 1 << (bit % 8)
		bad = append(bad, b)
	}
	for _, b := range bad {
		if _, err := parsePrefix(b, defaultMaxPayload); !errors.Is(err, errDamaged) {
			t.Errorf("the prefix %x gave %v", b[:prefixSize], err)
		}
	}
}

func TestARunOfChunksIsReadStraightIntoPlace(t *testing.T) {
	var r recorder
	d := newTestDecoder(&r, true)
	chunk := &btl.Frame{Header: make([]byte, btl.MaxHeader), Payload: make([]byte, defaultChunkSize), Bulk: true}
	for i, data := range [][]byte{encode(chunk), encode(chunk, chunk), encode(note("ack")), encode(chunk)} {
		copied := 0
		for len(data) > 0 {
			n, direct, err := pour(d, data)
			if err != nil {
				t.Fatal(err)
			}
			copied, data = copied+n-direct, data[n:]
		}
		if i > 0 && copied > 2*peekSize {
			t.Errorf("burst %d: %d bytes went through the scratch buffer", i, copied)
		}
	}
	if len(r.frames) != 5 {
		t.Errorf("%d frames, want 5", len(r.frames))
	}
}

func TestABufferThatIsTakenAwayIsNotTouchedAgain(t *testing.T) {
	var r recorder
	d := newTestDecoder(&r, true)
	data := encode(&btl.Frame{Header: []byte("chunk"), Payload: railtest.Pattern(1, defaultChunkSize), Bulk: true}, note("next"))
	n, _, err := pour(d, data[:1000])
	before := bytes.Clone(r.place)
	r.discard = true
	for data = data[n:]; len(data) > 0 && err == nil; data = data[n:] {
		n, _, err = pour(d, data)
	}
	if err != nil || len(r.frames) != 2 || r.frames[1].Header != "next" || !bytes.Equal(r.place, before) {
		t.Errorf("%v after %d frames; the buffer is untouched: %v", err, len(r.frames), bytes.Equal(r.place, before))
	}
}
