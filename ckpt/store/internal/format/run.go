package format

import (
	"fmt"
	"math"
)

// Unrelated is the Base of a run that saved without regard to what was there.
const Unrelated = math.MaxUint64

// A Run is checkpoints that one job saved one after another. It is stored as the name of
// an empty file, which needs no space and cannot rot.
type Run struct {
	// First and Last are the IDs of those checkpoints.
	First, Last uint64
	// Open says that the run may have saved more checkpoints to its caches, after Last. So it is
	// in object storage, which a job goes on without in an outage. It is not part of the name.
	Open bool
	// Base is the checkpoint from which the job went on, or 0 if it started afresh.
	Base uint64
	// Token is in the manifest of each of them.
	Token uint64
	// Launch is the same in the runs of a job that is started again without being asked.
	Launch uint64
}

func (r Run) String() string {
	base := "unrelated"
	if r.Base != Unrelated {
		base = fmt.Sprintf("%08d", r.Base)
	}
	return fmt.Sprintf("run-%08d-%08d-%016x-%016x-from-%s", r.First, r.Last, r.Token, r.Launch, base)
}

// ParseRun reports whether text is exactly what some Run prints.
func ParseRun(text string) (r Run, ok bool) {
	r.Base = Unrelated
	_, _ = fmt.Sscanf(text, "run-%d-%d-%x-%x-from-%d", &r.First, &r.Last, &r.Token, &r.Launch, &r.Base) // printing it is the test
	return r, r.First > 0 && r.First <= r.Last && r.Last <= maxID && r.String() == text
}
