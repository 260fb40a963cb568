package pml

import (
	"bytes"
	"testing"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/strided"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// receiveEveryOther starts a receive from rank 1 into every other byte of "_._._._._._.".
func (r *rig) receiveEveryOther() (request Request, memory []byte) {
	memory = bytes.Repeat([]byte("_."), 6)
	shape, _ := strided.Vector(len(memory), 6, 1, 2)
	var v strided.View
	v.Set(memory, 1, &shape)
	return private{}.IrecvView(r.World(), &v, Layout{}, 1, 0), memory
}

func TestFramesAreUnpackedWithoutPassingThroughTheCopy(t *testing.T) {
	for name, arrive := range map[string]func(r *rig){
		"eager": func(r *rig) {
			r.arrive(r.header(wire.Eager{Envelope: r.envelope(worldID)}.Encode()), []byte("abcde"))
		},
		"synchronous": func(r *rig) {
			r.arrive(r.header(wire.Synchronous{Envelope: r.envelope(worldID)}.Encode()), []byte("abcde"))
		},
		"pipelined": func(r *rig) {
			r.arrive(r.header(wire.First{Envelope: r.envelope(worldID), Size: 5}.Encode()), []byte("ab"))
			r.arrive(r.header(wire.Bare(wire.KindNext)), []byte("cde"))
		},
	} {
		for _, rail := range []btl.Info{trustedRail, soundRail} {
			r := newRig(t, rail)
			for range 2 { // the second eager message takes the fast path, where there is one
				request, memory := r.receiveEveryOther()
				staged := request.o.staged.Bytes
				copy(staged, "unused")
				arrive(r)
				if s := r.expect(request, nil); s.Count != 5 || string(memory) != "a.b.c.d.e._." || string(staged) != "unused" {
					t.Errorf("%s: %d bytes came, the memory is %q, and the copy %q", name, s.Count, memory, staged)
				}
			}
		}
	}
}

func TestAViewTakesOverAMessageThatIsPartlyStored(t *testing.T) {
	r := newRig(t, trustedRail)
	r.arrive(r.header(wire.First{Envelope: r.envelope(worldID), Size: 9}.Encode()), []byte("ab"))
	request, memory := r.receiveEveryOther()
	r.arrive(r.header(wire.Bare(wire.KindNext)), []byte("cde"))
	r.arrive(r.header(wire.Bare(wire.KindNext)), []byte("fg"))
	r.arrive(r.header(wire.Bare(wire.KindNext)), []byte("hi"))
	if s := r.expect(request, ErrTruncated); s.Count != 6 || string(memory) != "a.b.c.d.e.f." {
		t.Errorf("%d bytes came, and the memory is %q", s.Count, memory)
	}
}

// Under replay a receive whose sender has died is bound again, and the new message may differ.
func TestAViewThatIsBoundAgainForgetsWhatHadCome(t *testing.T) {
	r := newRig(t, trustedRail)
	request, memory := r.receiveEveryOther()
	r.arrive(r.header(wire.First{Envelope: r.envelope(worldID), Size: 5}.Encode()), []byte("ab"))
	o := request.o
	o.bind()
	copy(o.buf, "ABCDE") // as a rendezvous does
	o.complete()
	if s := r.expect(request, nil); s.Count != 5 || string(memory) != "A.B.C.D.E._." {
		t.Errorf("%d bytes came, and the memory is %q", s.Count, memory)
	}
}
