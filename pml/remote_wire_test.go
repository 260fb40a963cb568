package pml

import (
	"bytes"
	"testing"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/transports/self"
)

// FuzzRemoteFrames gives a rank, which has a region and accesses of its own under
// way, any one-sided frames. Each is seven bytes: the fields of its body, and the
// length of its payload.
func FuzzRemoteFrames(f *testing.F) {
	grant := []byte{byte(verbGrant), 0, 0, 0, 0, 64, 0}
	for v := range byte(verbOffer + 2) {
		for op := range byte(5) {
			f.Add(append(bytes.Clone(grant), v, 0, op, 0, 8, 8, 8, v, 0, op, 0, 60, 8, 0, v, 9, op, 1, 0xff, 0xff, 16))
		}
	}
	f.Fuzz(func(t *testing.T, frames []byte) {
		e, err := New(t.Context(), Config{EagerLimit: 8, PipelineLimit: 8, Rails: bml.Config{
			Size: 1, Node: "a", Secret: []byte("secret"), Transports: []bml.Use{{Transport: self.Group()}},
		}})
		if err != nil {
			t.Fatal(err)
		}
		defer e.Abort()
		w, err := e.World().AddWindow(Layout{Size: 8}, []Operator{func(acc, in []byte) { copy(acc, in) }, nil})
		if err != nil {
			t.Fatal(err)
		}
		// The region and the accesses' buffers have a guard on either side.
		memory := make([]byte, 5*64)
		region, buffers := memory[64:128], memory[192:256]
		if _, err := w.Attach(region); err != nil {
			t.Fatal(err)
		}

		e.lock()
		p := e.peer(0)
		e.startAccess(w, &Access{Action: Load, Buf: buffers[:8]}, true)
		e.startAccess(w, &Access{Action: Get, Buf: buffers[8:32]}, true)
		e.startAccess(w, &Access{Action: CompareAndSwap, Buf: buffers[32:48], Old: buffers[56:]}, true)
		for ; len(frames) >= 7 && p.gone == nil; frames = frames[7:] {
			b := frames[:7]
			m := remoteBody{verb(b[0]), b[1], uint32(b[2]), regionID{worldID, uint64(b[3])}, uint64(int8(b[4])), uint64(int8(b[5]))}
			if m.verb == verbGrant && m.offset == 0 {
				m.offset = w.layout.pack()
			}
			h := header(make([]byte, headerSize[kindRemote]))
			m.encode((*body)(h[prefixSize:]))
			if got := parseRemote(h); got != m {
				t.Errorf("%+v was read as %+v", m, got)
			}
			e.remoteArrived(p, h, bytes.Repeat([]byte{0xaa}, int(b[6])))
			e.sendDue()
		}
		for range 8 {
			e.progress()
		}
		for _, guard := range [][]byte{memory[:64], memory[128:192], memory[256:]} {
			if !bytes.Equal(guard, make([]byte, 64)) {
				t.Errorf("a guard holds %x", guard)
			}
		}
		e.unlock()
	})
}
