package root

import (
	"fmt"
	"time"

	"github.com/railyard-mpi/railyard/internal/launch/protocol"
	"github.com/railyard-mpi/railyard/internal/launch/status"
)

// watch is one round of the watch for a job that is stuck. It judges what the machines
// have said since the last, and asks again.
func (j *run) watch() {
	j.after(j.stall.interval, j.watch)
	if j.ending != 0 || j.hurried || j.fence.roster == nil {
		return
	}
	limit := j.stall.limit()
	switch moved, still := j.judgePulses(); {
	case moved:
		j.stall.moved()
	case !still:
		j.stall.busy()
	case j.stall.stood():
		j.reportStall(limit)
	}
	for _, s := range j.sites {
		// Questions must not pile up for a launcher that is stopped.
		if s.pulse != nil {
			s.pulse = nil
			s.send(protocol.Pulse{})
		}
	}
}

// judgePulses reports whether any rank has moved, and whether all that are still in the
// job, and answer, have only waited.
func (j *run) judgePulses() (moved, still bool) {
	waiting, busy := false, j.owed > 0
	for _, s := range j.sites {
		switch {
		case s.member == nil:
			busy = busy || j.Recover == protocol.RecoverReplay
		case s.pulse != nil:
			moved, waiting, busy = moved || s.pulse.Moved, waiting || s.pulse.Waiting, busy || s.pulse.Busy
		}
	}
	return moved, waiting && !moved && !busy
}

func (j *run) reportStall(lasted time.Duration) {
	j.inquire(func(report status.Report) {
		if j.ending == 0 && !j.hurried {
			j.print(fmt.Sprintf("railyard: the job seems to be stuck: for %v every running rank has waited, and nothing has moved; it is left running\n%v", lasted, report))
		}
	})
}
