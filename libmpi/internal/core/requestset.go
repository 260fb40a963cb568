package core

import (
	"errors"
	"slices"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
	"github.com/railyard-mpi/railyard/mpi"
)

// A requestSet is the array of requests that one call waits for or tests. It is pooled.
type requestSet struct {
	l       *Library
	handles []abi.Request // the program's
	// completes is false for MPI_Request_get_status_all and its kin, which only report.
	completes bool

	requests []*Request    // nil where the request is null or inactive
	pending  []mpi.Request // zero where it is not active
	outcomes []mpi.Status
	// These count the requests that are not nil, and those of them that are no longer active.
	started, ready int
	// failed says that one of them has come to an error.
	failed bool
	// stalled says that one of them is ready to tell of an error, but is not complete.
	stalled bool
}

// gather looks up an array of requests. The caller must release the set.
func (l *Library) gather(count int, array abi.Array[abi.Request], completes bool) (*requestSet, error) {
	handles, err := array.Slice(count)
	if err != nil {
		return nil, err
	}
	s, _ := l.requests.sets.Get().(*requestSet)
	s.l, s.handles, s.completes = l, handles, completes
	for _, h := range handles {
		r, err := l.started(h)
		if err != nil {
			s.release()
			return nil, err
		}
		s.add(r)
	}
	return s, nil
}

func (s *requestSet) add(r *Request) {
	s.requests, s.pending = append(s.requests, r), append(s.pending, mpi.Request{})
	if r == nil {
		return
	}
	s.started++
	var state requestState
	if s.completes {
		r.prepare()
		state = r.state
	} else {
		state = r.look()
	}
	if state == active {
		s.pending[len(s.pending)-1] = r.pending
	} else {
		s.noteReady(state)
	}
}

func (s *requestSet) noteReady(state requestState) {
	s.ready++
	if state == stalled {
		s.failed, s.stalled = true, true
	}
}

func (s *requestSet) release() {
	l := s.l
	*s = requestSet{requests: s.requests[:0], pending: s.pending[:0], outcomes: s.outcomes}
	l.requests.sets.Put(s)
}

// isActive reports whether the set has yet to see the outcome of a request.
func (s *requestSet) isActive(i int) bool { return s.pending[i] != mpi.Request{} }

// isReady reports whether a request has something to report. One that is in the array twice has not
// once it has been completed.
func (s *requestSet) isReady(i int) bool {
	r := s.requests[i]
	return r != nil && !s.isActive(i) && r.handle == s.handles[i] && r.state != inactive
}

// observe takes the outcome of a request.
func (s *requestSet) observe(i int, status mpi.Status, err error) {
	r := s.requests[i]
	if r.state == active {
		r.observe(status, err)
	}
	if r.state == active {
		s.pending[i] = r.pending
		return
	}
	s.pending[i] = mpi.Request{}
	s.noteReady(r.state)
	s.failed = s.failed || err != nil && r.activity.report(nil) != nil
}

func (s *requestSet) observeAll(done []mpi.Completion) {
	for _, c := range done {
		s.observe(c.Index, c.Status, c.Err)
	}
}

// observeSpent ends the requests that a wait has found spent, as a copy of one that has been observed is.
func (s *requestSet) observeSpent() {
	for i := range s.pending {
		if s.isActive(i) {
			s.observe(i, mpi.Status{Source: mpi.ProcNull, Tag: mpi.AnyTag}, nil)
		}
	}
}

// poll makes progress, and observes the requests that are complete. A set that only reports has done
// that as it was gathered.
func (s *requestSet) poll() {
	if s.completes && s.ready < s.started {
		s.observeAll(mpi.TestSome(s.pending...))
	}
}

// awaitAll returns when no request is active, or one has failed. The others may depend on that one.
func (s *requestSet) awaitAll() error {
	if s.failed {
		s.poll()
	}
	s.outcomes = slices.Grow(s.outcomes[:0], len(s.pending))[:len(s.pending)]
	for s.ready < s.started && !s.failed {
		i, err := mpi.WaitAllOrErrorStatus(s.l.ctx, s.outcomes, s.pending...)
		switch {
		case i != mpi.Undefined:
			s.observe(i, s.outcomes[i], err)
			s.poll()
		case err != nil:
			return err
		default:
			for i, status := range s.outcomes {
				if s.isActive(i) {
					s.observe(i, status, nil)
				}
			}
		}
	}
	return nil
}

// awaitAny returns when a request is ready, unless none has been started.
func (s *requestSet) awaitAny() error {
	for s.ready == 0 && s.started > 0 {
		i, status, err := mpi.WaitAny(s.l.ctx, s.pending...)
		switch {
		case i != mpi.Undefined:
			s.observe(i, status, err)
		case err != nil:
			return err
		default:
			s.observeSpent()
		}
	}
	return nil
}

// deliver reports a request that is ready, and completes it if the call does that.
func (s *requestSet) deliver(i int, status *abi.Status) error {
	if s.completes {
		return s.l.complete(s.requests[i], &s.handles[i], status)
	}
	return s.requests[i].report(status)
}

// deliverAny delivers the first request that is ready. It reports whether that is complete, or none
// has been started.
func (s *requestSet) deliverAny(index abi.Int, status *abi.Status) (bool, error) {
	index.Set(abi.UNDEFINED)
	if s.started == 0 {
		describeNoRequest(status)
		return true, nil
	}
	for i := 0; s.ready > 0 && i < len(s.requests); i++ {
		if s.isReady(i) {
			index.Set(i)
			complete := s.requests[i].state == finished
			return complete, s.deliver(i, status)
		}
	}
	return false, nil
}

// deliverSome delivers the requests that are ready, each into the next place of the arrays.
func (s *requestSet) deliverSome(count abi.Int, indices abi.Ints, out *statusArray) error {
	if s.started == 0 {
		count.Set(abi.UNDEFINED)
		return nil
	}
	n := 0
	for i := 0; n < s.ready && i < len(s.requests); i++ {
		if s.isReady(i) {
			indices.At(n).Set(i)
			out.note(n, s.deliver(i, out.at(n)))
			n++
		}
	}
	count.Set(n)
	return out.outcome()
}

// deliverAll delivers the requests that are ready, each into its own place. Some are still active only
// if one has failed.
func (s *requestSet) deliverAll(out *statusArray) error {
	for i := range s.requests {
		switch {
		case s.isReady(i):
			out.note(i, s.deliver(i, out.at(i)))
		case !s.isActive(i):
			describeNoRequest(out.at(i))
		}
	}
	if out.first != nil {
		for i := range out.statuses {
			if s.isActive(i) {
				out.statuses[i].Error = abi.ERR_PENDING
			}
		}
	}
	return out.outcome()
}

// A statusArray is where a call on many requests tells of each.
type statusArray struct {
	l        *Library
	call     string
	statuses []abi.Status // nil if they are ignored
	first    error
}

func (l *Library) statusArray(call string, count int, array abi.Array[abi.Status]) (statusArray, error) {
	out := statusArray{l: l, call: call}
	var err error
	if array.Addr != abi.STATUSES_IGNORE {
		out.statuses, err = array.Slice(count)
	}
	return out, err
}

func (a *statusArray) at(i int) *abi.Status {
	if a.statuses == nil {
		return nil
	}
	return &a.statuses[i]
}

// note takes the outcome for a place. MPI asks for the codes only if there is an error, but MPICH's
// MPI_Waitall always gives them, and programs read them.
func (a *statusArray) note(i int, err error) {
	if a.first == nil {
		a.first = err
	}
	if a.statuses != nil {
		a.statuses[i].Error = int32(a.l.codeOf(a.call, err))
	}
}

// outcome returns the error of the whole call, which goes to the handler of the first that failed.
func (a *statusArray) outcome() error {
	if a.first == nil {
		return nil
	}
	err := fault.New(abi.ERR_IN_STATUS, "a request has failed: %s", a.first.Error())
	for r, ok := errors.AsType[*raised](a.first); ok; r, ok = errors.AsType[*raised](r.error) {
		if r.on != nil {
			return r.on.raise(err)
		}
	}
	return err
}

// codeOf returns the code of an error, which may be nil or one of the program's own.
func (l *Library) codeOf(call string, err error) int {
	if err == nil {
		return abi.SUCCESS
	}
	for r, ok := errors.AsType[*raised](err); ok; r, ok = errors.AsType[*raised](r.error) {
		if r.code != 0 {
			return r.code
		}
	}
	return l.codes.Record(call, err)
}
