package launch

import (
	"fmt"
	"slices"
	"syscall"
)

// A verdict decides why a job failed. Whichever of impose and suspect is called
// first decides.
//
// The first failure that the launcher sees need not be the first: a rank's peers
// notice its death, and can fail because of it, before the kernel reports it. So
// the first failure only fixes who the suspects are, and the verdict waits until
// they have all ended.
type verdict struct {
	imposed  *Failure
	suspects []*rank // the earliest first
	lost     []*rank // those whose deaths the job outlived
}

func (v *verdict) open() bool { return v.imposed == nil && v.suspects == nil }

// impose gives a failure that needs no inquiry.
func (v *verdict) impose(f *Failure) {
	if v.open() {
		v.imposed = f
	}
}

// suspect blames one of the ranks, of which at least one has failed.
func (v *verdict) suspect(ranks []*rank) {
	if v.open() {
		v.suspects = ranks
	}
}

func (v *verdict) outlive(r *rank) { v.lost = append(v.lost, r) }

// result returns why the job of these ranks failed, or nil.
func (v *verdict) result(ranks []*rank) *Failure {
	if v.imposed != nil {
		return v.imposed
	}
	suspects := v.suspects
	if suspects == nil {
		// A job outlives deaths, but an error that the program has returned is its own word.
		switch i := slices.IndexFunc(v.lost, func(r *rank) bool { return r.erred != "" }); {
		case len(v.lost) == len(ranks):
			return v.lost[0].failure
		case i >= 0:
			return v.lost[i].failure
		}
	}
	i := slices.IndexFunc(suspects, func(r *rank) bool { return r.struck })
	if i < 0 {
		i = slices.IndexFunc(suspects, func(r *rank) bool { return r.failure != nil })
	}
	if i < 0 {
		return nil
	}
	return suspects[i].failure
}

// departing returns the rank that was seen to fail and those that are already on
// their way out, in the order in which they set off as far as that is known.
func (j *job) departing(seen *rank) []*rank {
	var order []*rank
	listed := make(map[*rank]bool)
	add := func(r *rank) {
		if !listed[r] {
			listed[r], order = true, append(order, r)
		}
	}
	for _, r := range j.ranks {
		if r.givenUp != "" { // the others may fail of that before the signal has struck it
			add(r)
		}
	}
	for _, number := range j.hangUps.order(j.Ranks) {
		if number < len(j.ranks) {
			add(j.ranks[number])
		}
	}
	if seen.exited {
		add(seen)
	}
	for _, r := range j.ranks {
		if !r.exited && (r.left || exiting(r.group.leader)) {
			add(r)
		}
	}
	add(seen) // A rank that aborts waits for an answer, so it has made no other fail.
	return slices.DeleteFunc(order, func(r *rank) bool { return r.exited && r.failure == nil })
}

// describeExit says how a rank ended. The code is 0 if it succeeded.
func describeExit(rank int, status syscall.WaitStatus, err error) *Failure {
	f := &Failure{Rank: rank}
	switch {
	case err != nil:
		f.Code, f.Reason = 1, fmt.Sprintf("could not be waited for: %v", err)
	case status.Signaled():
		f.Code, f.Reason = codeSignalBase+int(status.Signal()), "was killed by "+describeSignal(status.Signal())
	default:
		f.Code, f.Reason = status.ExitStatus(), fmt.Sprintf("exited with code %d", status.ExitStatus())
	}
	return f
}

// struckDown reports whether a rank died of a signal that is not a program's way
// of giving up on a peer.
func struckDown(status syscall.WaitStatus) bool {
	return status.Signaled() && status.Signal() != syscall.SIGABRT && status.Signal() != syscall.SIGPIPE
}

// abortCode fits a code into an exit status, where 256 would read as success.
func abortCode(code int) int {
	if code < 0 || code > 255 {
		return 255
	}
	return code
}
