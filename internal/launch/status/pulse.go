package status

import (
	"encoding/binary"
	"syscall"
	"time"

	"github.com/railyard-mpi/railyard/pml"
)

// A Pulse is a rank's short answer to the launcher's regular question. Two of them tell
// whether it has got anywhere in between.
type Pulse struct {
	pml.Activity
	// CPU is the processor time that the rank's process has used, and System the part of
	// it that was in the kernel.
	CPU, System time.Duration
}

// TakePulse returns the pulse of this process, whose rank has the given activity.
func TakePulse(a pml.Activity) Pulse {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for bad arguments
	return Pulse{a, time.Duration(usage.Utime.Nano() + usage.Stime.Nano()), time.Duration(usage.Stime.Nano())}
}

const pulseSize = 1 + 5*8

// Encode returns the pulse as the body of a message.
func (p Pulse) Encode() []byte {
	b := make([]byte, 1, pulseSize)
	if p.Waiting {
		b[0] = 1
	}
	for _, word := range [...]uint64{p.Moves, p.FailedTests, uint64(p.BetweenTests), uint64(p.CPU), uint64(p.System)} {
		b = binary.LittleEndian.AppendUint64(b, word)
	}
	return b
}

// DecodePulse is the inverse of Encode. A body that is too short gives the pulse of a rank
// that does not wait, and whatever a later release appends is ignored.
func DecodePulse(b []byte) Pulse {
	if len(b) < pulseSize {
		return Pulse{}
	}
	word := func(i int) uint64 { return binary.LittleEndian.Uint64(b[1+8*i:]) }
	return Pulse{
		Activity: pml.Activity{Waiting: b[0] == 1, Moves: word(0), FailedTests: word(1), BetweenTests: time.Duration(word(2))},
		CPU:      time.Duration(word(3)),
		System:   time.Duration(word(4)),
	}
}

const (
	// spinCost is the most processor time that a test takes in a loop that only tests, and
	// spinCores the most processors that such a loop keeps busy, with the Go scheduler's help.
	spinCost, spinCores = 50 * time.Microsecond, 1.5
	// yieldCost is the most that the kernel takes for a runtime.Gosched between two tests.
	yieldCost = 5 * time.Microsecond
	// napCost is the most that a round takes in a loop that sleeps between its tests, and
	// napCores the most processors that such a loop uses.
	napCost, napCores = 200 * time.Microsecond, 0.2
)

// Work returns how many processors the rank has kept busy since an earlier pulse, other
// than by testing for what it waits for.
func (p Pulse) Work(earlier Pulse, elapsed time.Duration) float64 {
	cores := func(d time.Duration) float64 { return d.Seconds() / elapsed.Seconds() }
	used, tests := cores(p.CPU-earlier.CPU), float64(p.FailedTests-earlier.FailedTests)
	yielding := min(cores(p.System-earlier.System), tests*cores(yieldCost))
	inTheLoop := min(used, cores(p.BetweenTests-earlier.BetweenTests)-yielding)
	besideTheLoop := used - min(tests*cores(spinCost), spinCores)
	return max(max(inTheLoop, besideTheLoop)-min(tests*cores(napCost), napCores), 0)
}
