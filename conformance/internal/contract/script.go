package contract

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/railyard-mpi/railyard/btl"
)

// A script is a sequence of calls for the explorer. A step does nothing where it
// would not be legal, so any part of a script is a script too.
type script struct {
	size   int
	ranks  []int
	asleep bool // the modules are polled only when they say that they have work
	steps  []step
}

// A step is something done by the rank in place a of the script's ranks, to that in place b.
type step struct {
	act        act
	a, b       int
	count      int
	size       int
	more, bulk bool
	pause      time.Duration
}

type act uint8

const (
	actSend act = iota
	actFlush
	actPoll
	actArm
	actRun
	actRunAlone
	actIdle
	actSettle
	actFreeze
	actThaw
	actFill
	actQuiesce
	actDump
	actHoldForAll
	actPlace
	actGet
	actPut
	// The rest are faults.
	actReset
	actBreak
	actClose
	actReplace
)

// weights says how often each act is chosen.
var weights = [...]int{
	actSend: 40, actFlush: 6, actPoll: 8, actArm: 4, actRun: 4, actRunAlone: 5, actIdle: 1, actSettle: 4, actFreeze: 2, actThaw: 4, actFill: 2,
	actQuiesce: 1, actDump: 1, actHoldForAll: 3, actPlace: 2, actGet: 2, actPut: 2, actReset: 8, actBreak: 1, actClose: 1, actReplace: 2,
}

const (
	scriptSteps = 100
	heldSize    = 8000 // the longest payload of actHoldForAll
)

// newScript returns the script of a seed for a rail.
func newScript(seed uint64, rail Rail, faults, breakable bool) script {
	chance := rand.New(rand.NewPCG(seed, 0))
	s := script{size: jobSize, ranks: []int{0, 1, 2, 3}, asleep: seed%2 == 0}
	if i := chance.IntN(2 * len(sparseJobs)); i < len(sparseJobs) {
		s.size, s.ranks = sparseJobs[i].size, sparseJobs[i].ranks
	}
	var acts []act
	for a, weight := range weights {
		if act(a) >= actReset && !faults {
			break
		}
		needsMemory, needsFrames := act(a) == actGet || act(a) == actPut, act(a) == actSend || act(a) == actHoldForAll || act(a) == actFill || act(a) == actBreak
		if needsMemory && !rail.Memory || needsFrames && rail.Info.MaxPayload == 0 || act(a) == actBreak && !breakable ||
			act(a) == actPlace && !rail.Info.Polled {
			continue
		}
		// Each script leaves some acts out, so that the others crowd together.
		if act(a) != actSend && act(a) != actRun && chance.IntN(5) == 0 {
			continue
		}
		for range weight {
			acts = append(acts, act(a))
		}
	}
	// Faults show when several things happen to one path, and in some scripts most do.
	var last step
	elsewhere := 1 + 3*chance.IntN(2)
	for range scriptSteps {
		next := step{act: acts[chance.IntN(len(acts))], a: chance.IntN(jobSize), count: 1}
		next.b = (next.a + 1 + chance.IntN(jobSize-1)) % jobSize
		switch n := chance.IntN(8); {
		case last.a == last.b || n < elsewhere:
		case n < 6:
			next.a, next.b = last.a, last.b
		default:
			next.a, next.b = last.b, last.a
		}
		next.size = max(0, 1<<chance.IntN(21)-chance.IntN(80))
		next.more, next.bulk = chance.IntN(3) == 0, chance.IntN(3) == 0
		if chance.IntN(4) == 0 && next.size < 1<<16 {
			next.count += chance.IntN(60)
		}
		next.pause = time.Millisecond << chance.IntN(6)
		s.steps, last = append(s.steps, next), next
	}
	return s
}

// text writes the script out for the rail, one step to a line.
func (s script) text(info btl.Info) string {
	var text strings.Builder
	fmt.Fprintf(&text, "in a job of %d", s.size)
	if s.asleep && info.Polled {
		text.WriteString(", polled only after Sink.Wake or a busy Arm")
	}
	text.WriteString(", where two ranks add each other before their first step together:\n")
	for i, step := range s.steps {
		fmt.Fprintf(&text, "%3d. %s\n", i+1, step.text(s.ranks[step.a], s.ranks[step.b], info))
	}
	fmt.Fprintf(&text, "%3d. %s", len(s.steps)+1, step{act: actSettle}.text(0, 0, info)+"; then a frame passes each way on each path that was used")
	return text.String()
}

func (s step) text(a, b int, info btl.Info) string {
	size := min(s.size, info.MaxPayload)
	flags, times := "", ""
	if s.count > 1 {
		times = fmt.Sprintf(", %d times or until Full", s.count)
	}
	if s.more {
		flags += ", More"
	}
	if s.bulk {
		flags += ", Bulk"
	}
	return [...]string{
		actSend:       fmt.Sprintf("rank %d: Send to rank %d (size %d%s)%s", a, b, size, flags, times),
		actFlush:      fmt.Sprintf("rank %d: Flush", a),
		actPoll:       fmt.Sprintf("rank %d: Poll", a),
		actArm:        fmt.Sprintf("rank %d: Arm", a),
		actRun:        "the ranks run for a millisecond",
		actRunAlone:   fmt.Sprintf("rank %d alone runs for a millisecond", a),
		actIdle:       fmt.Sprintf("no call is made for %v", s.pause),
		actSettle:     "every rank reads again and flushes what it holds, and all that the contract promises is waited for",
		actFreeze:     fmt.Sprintf("rank %d stops reading", a),
		actThaw:       fmt.Sprintf("rank %d reads again", a),
		actFill:       fmt.Sprintf("rank %d stops reading, and rank %d: Send to it until Full", b, a),
		actQuiesce:    fmt.Sprintf("rank %d: Quiesce, or Resume if it is quiesced", a),
		actDump:       fmt.Sprintf("rank %d: Dump", a),
		actHoldForAll: fmt.Sprintf("rank %d: Send to each other rank, starting with rank %d (size %d, More)", a, b, min(size, heldSize)),
		actPlace:      fmt.Sprintf("from now on rank %d's Sink.Place answers nil: always: %v; when it is asked again: %v", a, s.more, s.bulk),
		actClose:      fmt.Sprintf("rank %d: Close. It is replaced when the ranks next settle", a),
		actGet:        fmt.Sprintf("rank %d: Get of %d bytes from rank %d", a, s.size+1, b),
		actPut:        fmt.Sprintf("rank %d: Put of %d bytes to rank %d", a, s.size+1, b),
		actReset:      fmt.Sprintf("rank %d: Reset of the path to rank %d", a, b),
		actBreak:      fmt.Sprintf("a frame passes each way between ranks %d and %d, and then Break cuts their path, and perhaps others", a, b),
		actReplace:    fmt.Sprintf("rank %d: Close; the others: RemovePeer; its next incarnation opens", a),
	}[s.act]
}
