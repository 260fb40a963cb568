package contract

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/conformance/internal/check"
	"github.com/railyard-mpi/railyard/conformance/internal/rule"
)

// A frame is an entry in the rig's ledger, which knows it by its header.
type frame struct {
	from, to   *end
	header     []byte
	seed, size int        // of the payload's pattern
	token      *btl.Token // nil for a fresh one
	more, bulk bool

	// Under r.mu.
	accepted, arrived int
	lent              bool
	at                int    // the module that last handed it up
	welcome           bool   // its receiver knew its sender when it was last offered
	refusal           string // the rule under which Send last did not accept it
	sent              time.Time
	// The counts when it was last offered.
	breaks, damaged int
}

func (f *frame) String() string {
	return fmt.Sprintf("the frame from rank %d to rank %d with %d bytes of header and %d of payload",
		f.from.rank, f.to.rank, len(f.header), f.size)
}

const usualHeader = 24

// longestHeader leaves the module the bytes that it takes for itself.
func (r *rig) longestHeader() int { return btl.MaxHeader - r.Info.HeaderBytes }

// frame enters a new frame in the ledger.
func (r *rig) frame(from, to *end, size int) *frame {
	return r.frameWith(from, to, usualHeader, size)
}

// frameWith also sets the header's length. A case may make 256 of one byte.
func (r *rig) frameWith(from, to *end, length, size int) *frame {
	r.mu.Lock()
	header := check.Pattern(len(r.ledger)+1, length)
	copy(header, binary.LittleEndian.AppendUint32(nil, r.serial[length]))
	r.serial[length]++
	r.mu.Unlock()
	return r.enter(from, to, header, size)
}

// enter enters a frame whose header no other has.
func (r *rig) enter(from, to *end, header []byte, size int) *frame {
	r.mu.Lock()
	defer r.mu.Unlock()
	f := &frame{from: from, to: to, header: header, seed: len(r.ledger), size: max(0, min(size, r.Info.MaxPayload))}
	r.ledger[string(header)] = f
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

// withMore marks frames that the module may hold back.
func withMore(frames ...*frame) []*frame {
	for _, f := range frames {
		f.more = true
	}
	return frames
}

// All that follows is called under r.mu.

func (f *frame) pathBreaks() int {
	return f.from.path(f.to.rank).breaks + f.to.path(f.from.rank).breaks
}

func (f *frame) offered() {
	f.accepted++
	f.sent, f.breaks, f.damaged = time.Now(), f.pathBreaks(), f.from.r.damaged
	f.welcome = f.to.knows(f.from)
	if !f.welcome {
		harm(f.from, f.to)
	}
}

func (f *frame) refuse(under string) {
	f.accepted--
	f.refusal = under
	f.checkCount()
}

func (f *frame) checkCount() {
	r := f.from.r
	if f.arrived <= f.accepted || f.accepted > 0 && r.Info.Delivery == btl.BestEffort {
		return
	}
	broken := r.promise()
	if f.refusal != "" {
		broken = f.refusal
	}
	r.breach(broken, "%v was accepted %d times but arrived %d times, on a %v rail", f, f.accepted, f.arrived, r.Info.Delivery)
}

// promise returns the rule for the rail's delivery.
func (r *rig) promise() string {
	return [...]string{btl.BestEffort: rule.BestEffort, btl.Sound: rule.Sound, btl.Durable: rule.Durable}[r.Info.Delivery]
}

// excused reports whether the rail's promises allow that f will never arrive.
func (f *frame) excused() bool {
	r := f.from.r
	return r.Info.Delivery == btl.BestEffort ||
		r.Info.Delivery == btl.Sound && f.pathBreaks() > f.breaks ||
		r.damaged > f.damaged || f.from.closed || f.to.closed
}

// misdelivery returns the rule that forbids handing f up like this, and how it is broken.
func (e *end) misdelivery(f *frame, from, size int) (broken, how string) {
	p := e.path(f.from.rank)
	// An event-driven module may finish what it had begun before the removal.
	begun := !e.r.Info.Polled && f.welcome
	switch {
	case f.from.cfg.Key != e.cfg.Key:
		return rule.Stranger, "was handed up, although its sender had the wrong key"
	case f.to.rank != e.rank:
		return rule.WrongRank, fmt.Sprintf("was handed up at rank %d", e.rank)
	case f.to != e:
		return rule.Replace, "was handed to a later incarnation than it was sent to"
	case f.from.rank != from:
		return rule.Lengths, fmt.Sprintf("was handed up as coming from rank %d", from)
	case !e.knows(f.from) && !begun && p.removed:
		return rule.Removed, "was handed up, although its sender had been removed"
	case !e.knows(f.from) && !begun && p.added:
		return rule.NotAdded, "was handed up, although another incarnation of its sender had been added"
	case !e.knows(f.from) && !begun:
		return rule.NotAdded, "was handed up, although its sender had not been added"
	case f.size != size:
		return rule.Lengths, fmt.Sprintf("arrived with %d bytes of payload", size)
	}
	return "", ""
}

// identify returns the frame that a module is handing up, or nil if it should not be.
func (e *end) identify(from int, header []byte, size int) *frame {
	r := e.r
	f := r.ledger[string(header)]
	if f == nil {
		r.noteDamage(header, rule.OwnHeader, fmt.Sprintf("rank %d was handed a header that nobody sent: %x", e.rank, header))
		return nil
	}
	switch broken, how := e.misdelivery(f, from, size); {
	case broken == "":
		return f
	case r.garbles || len(header) < usualHeader: // damage can turn one short header into another
		r.noteDamage(nil, "", fmt.Sprint(f, " ", how))
	default:
		r.breach(broken, "%v %s", f, how)
	}
	return nil
}

// arrive holds a frame that a module handed up to the ledger.
func (e *end) arrive(from int, header, payload []byte) {
	f := e.identify(from, header, len(payload))
	if f == nil {
		return
	}
	if diff := check.PatternDiff(f.seed, payload); diff != "" {
		misuse := rule.Copied
		if f.lent {
			misuse = rule.Untouched
		}
		e.r.noteDamage(payload, misuse, fmt.Sprintf("%v arrived changed, %s", f, diff))
		return
	}
	f.arrived++
	f.checkCount()
}

// noteDamage notes a frame that arrived changed, which an intact rail rules out.
// No link turns bytes into a run of poison: that is a misuse of a buffer.
func (r *rig) noteDamage(got []byte, misuse, what string) {
	switch {
	case bytes.Contains(got, check.Poisoned(8)):
		r.breach(misuse, "the sender read a buffer after it was the caller's again: %s", what)
	case r.Info.Intact:
		r.breach(rule.Intact, "the rail promises to be intact, but %s", what)
	}
	if r.damaged == 0 {
		r.damage = what
	}
	r.damaged++
}
