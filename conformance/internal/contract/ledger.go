package contract

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/conformance/internal/check"
)

// A frame is an entry in the rig's ledger, which knows it by its header.
type frame struct {
	from, to   *end
	header     []byte
	seed, size int // of the payload's pattern
	token      btl.Token
	more, bulk bool
	// forbidden says why the frame must not be handed up, if it must not.
	forbidden string

	// Under r.mu.
	accepted, arrived int
	sent              time.Time
	failures, damaged int // the rig's counts when it was last offered
}

func (f *frame) String() string {
	return fmt.Sprintf("the frame from rank %d to rank %d with %d bytes of header and %d of payload",
		f.from.rank, f.to.rank, len(f.header), f.size)
}

const usualHeader = 24

// frame enters a new frame in the ledger.
func (r *rig) frame(from, to *end, size int) *frame {
	return r.frameWith(from, to, usualHeader, size)
}

// frameWith also sets the header's length. A case may make 256 of one byte.
func (r *rig) frameWith(from, to *end, header, size int) *frame {
	r.mu.Lock()
	defer r.mu.Unlock()
	f := &frame{from: from, to: to, seed: len(r.ledger), size: min(size, r.Info.MaxPayload)}
	f.header = check.Pattern(f.seed+1, header)
	copy(f.header, binary.LittleEndian.AppendUint32(nil, r.serial[header]))
	r.serial[header]++
	r.ledger[string(f.header)] = f
	return f
}

// frames makes n frames whose sizes go round the given ones.
func (r *rig) frames(from, to *end, n int, sizes ...int) []*frame {
	frames := make([]*frame, n)
	for i := range frames {
		frames[i] = r.frame(from, to, sizes[i%len(sizes)])
	}
	return frames
}

func (f *frame) offered(r *rig) {
	f.accepted++
	f.sent, f.failures, f.damaged = time.Now(), r.failures, r.damaged
}

func (f *frame) refused(r *rig) {
	f.accepted--
	f.checkCount(r)
}

func (f *frame) checkCount(r *rig) {
	if f.arrived > f.accepted && (f.accepted == 0 || r.Info.Delivery != btl.BestEffort) {
		r.t.Errorf("%v was accepted %d times but arrived %d times, on a %v rail", f, f.accepted, f.arrived, r.Info.Delivery)
	}
}

// resendAfter is how long a frame that may have been lost is waited for.
const resendAfter = 5 * time.Millisecond

// excused reports whether the rail's promises allow that f will never arrive.
func (f *frame) excused(r *rig) bool {
	return r.Info.Delivery == btl.BestEffort ||
		r.Info.Delivery == btl.Sound && r.failures > f.failures ||
		r.damaged > f.damaged
}

// arrive holds what a module handed up to the ledger, under r.mu.
func (r *rig) arrive(at *end, from int, header, payload []byte) {
	f := r.ledger[string(header)]
	if f == nil {
		r.damage(header, fmt.Sprintf("rank %d was handed a header that nobody sent: %x", at.rank, header))
		return
	}
	var misdelivery string
	switch {
	case f.forbidden != "":
		misdelivery = fmt.Sprintf("%v was handed up, although %s", f, f.forbidden)
	case f.to != at || f.from.rank != from:
		misdelivery = fmt.Sprintf("%v was handed to rank %d as coming from rank %d", f, at.rank, from)
	case f.size != len(payload):
		misdelivery = fmt.Sprintf("%v arrived with %d bytes of payload", f, len(payload))
	}
	diff := check.PatternDiff(f.seed, payload)
	switch {
	case misdelivery != "" && len(header) < usualHeader:
		// Damage can turn one short header into another.
		r.damage(nil, misdelivery)
	case misdelivery != "":
		r.t.Errorf("%s", misdelivery)
	case diff != "":
		r.damage(payload, fmt.Sprintf("%v arrived changed, %s", f, diff))
	default:
		f.arrived++
		f.checkCount(r)
	}
}

// damage notes a frame that arrived changed, which only an intact rail rules
// out. But no link turns bytes into a run of poison.
func (r *rig) damage(got []byte, what string) {
	switch {
	case bytes.Contains(got, check.Poisoned(8)):
		r.t.Errorf("the sender read a buffer after it was the caller's again: %s", what)
	case r.Info.Intact:
		r.t.Errorf("the rail promises to be intact, but %s", what)
	}
	r.damaged++
	r.trouble = what
}
