package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/railyard-mpi/railyard/pml"
)

// Close leaves the job in good order, and releases everything.
func (r *Rank) Close(ctx context.Context) error {
	// The others learn from the bootstrap that this rank has left, so that
	// must wait until they have its messages.
	err := r.engine.Close(ctx)
	r.closeListener()
	r.recorder.Close()
	already := r.departed.Swap(true)
	if already || r.boot == nil {
		return err
	}
	private.RepeatGivenUp(r.engine)
	if errors.Is(err, pml.ErrGivenUp) { // the launcher may not have heard yet, and would say that this rank has left
		job := r.job()
		r.Launcher().GivenUp(job.Rank, job.Incarnation, err.Error())
	}
	if leaveErr := r.boot.Close(ctx); leaveErr != nil {
		err = errors.Join(err, r.errorOf("Close", leaveErr))
	}
	return err
}

// Abort asks for the job to be ended, and releases whatever the rank holds, even if it never
// finished starting. The asking comes first, so that a launcher hears of the cause before it
// hears of the victims.
func (r *Rank) Abort(code int, cause error) {
	r.TellAbort(code, cause)
	if r.engine != nil {
		r.Resign(code, cause)
		r.engine.Abort()
	}
	r.closeListener()
}

// TellAbort asks the bootstrap to end the job, and reports whether it took the request.
func (r *Rank) TellAbort(code int, cause error) (told bool) {
	r.recorder.Close()
	if r.engine != nil {
		private.RepeatGivenUp(r.engine)
	}
	r.aborted.Store(true)
	already := r.departed.Swap(true)
	return !already && r.boot != nil && r.boot.Abort(code, r.unnamed(cause).Error()) == nil
}

// Resign tells the other ranks why this one has failed. A code other than 0 tells them
// to end too, unless that is left to whatever supervises the job.
func (r *Rank) Resign(code int, cause error) {
	if r.engine == nil {
		return
	}
	if job := r.job(); job.Supervised || job.Replaces {
		code = 0
	}
	r.engine.Resign(code, r.unnamed(cause))
}

// Fail tells the launcher and the other ranks why this one is about to exit, while the job goes on.
func (r *Rank) Fail(cause error) {
	r.Launcher().Erred(r.unnamed(cause).Error())
	r.Resign(0, cause)
}

// Obey prepares for the exit of a rank that has been told to end.
func (r *Rank) Obey(news pml.Ending) {
	r.recorder.Close()
	r.Resign(0, news.Err)
}

// LeaveInterrupted prepares for the exit of a rank after a Ctrl-C. The other ranks have most likely
// had it too, so this gives no launcher a reason to kill them before they have cleaned up.
func (r *Rank) LeaveInterrupted(code int, cause error) {
	r.recorder.Close()
	switch job := r.job(); {
	case job.Replaces:
		r.TellAbort(code, cause) // a replacement would only replay the end of the context
	case !job.Supervised:
		r.Resign(0, cause)
		// MPICH's mpiexec kills the job at once if a rank exits without leaving.
		ctx, cancel := context.WithTimeout(context.Background(), farewellTimeout)
		defer cancel()
		_ = r.boot.Close(ctx) // the exit code tells the rest
	}
}

// closeListener is for when no transport took the listener. Usually one did,
// and the error says only that it is closed already.
func (r *Rank) closeListener() {
	if r.listener != nil {
		_ = r.listener.Close()
	}
}

// unnamed takes this rank's number off the front of its error, for a reader who will add it.
func (r *Rank) unnamed(err error) error {
	return errors.New(strings.TrimPrefix(err.Error(), fmt.Sprintf("rank %d: ", r.Number())))
}

// AbortCode returns the exit code for a program's own: itself from 1 to 255, and otherwise 1.
func AbortCode(code int) int {
	if code < 1 || code > 255 {
		return 1
	}
	return code
}
