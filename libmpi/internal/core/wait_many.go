package core

import (
	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/mpi"
)

// A patience says what a call on many requests does before it reports.
type patience uint8

const (
	waits patience = iota
	tests
	looks // it tests, and completes nothing
)

// Waitall is MPI_Waitall.
func (l *Library) Waitall(count int, requests abi.Array[abi.Request], statuses abi.Array[abi.Status]) error {
	_, err := l.allOf("MPI_Waitall", waits, count, requests, statuses)
	return err
}

// Testall is MPI_Testall.
func (l *Library) Testall(count int, requests abi.Array[abi.Request], flag abi.Int, statuses abi.Array[abi.Status]) error {
	done, err := l.allOf("MPI_Testall", tests, count, requests, statuses)
	flag.SetBool(done)
	return err
}

// RequestGetStatusAll is MPI_Request_get_status_all.
func (l *Library) RequestGetStatusAll(count int, requests abi.Array[abi.Request], flag abi.Int, statuses abi.Array[abi.Status]) error {
	done, err := l.allOf("MPI_Request_get_status_all", looks, count, requests, statuses)
	flag.SetBool(done)
	return err
}

func (l *Library) allOf(call string, p patience, count int, requests abi.Array[abi.Request], statuses abi.Array[abi.Status]) (done bool, err error) {
	out, err := l.statusArray(call, count, statuses)
	if err != nil {
		return false, err
	}
	s, err := l.gather(count, requests, p != looks)
	if err != nil {
		return false, err
	}
	defer s.release()
	if p == waits {
		err = s.awaitAll()
	} else {
		s.poll()
	}
	done = s.ready == s.started && !s.stalled
	if err != nil || !done && !s.failed {
		return false, err
	}
	return done, s.deliverAll(&out)
}

// Waitany is MPI_Waitany.
func (l *Library) Waitany(count int, requests abi.Array[abi.Request], index abi.Int, status *abi.Status) error {
	_, err := l.anyOf(waits, count, requests, index, status)
	return err
}

// Testany is MPI_Testany.
func (l *Library) Testany(count int, requests abi.Array[abi.Request], index, flag abi.Int, status *abi.Status) error {
	done, err := l.anyOf(tests, count, requests, index, status)
	flag.SetBool(done)
	return err
}

// RequestGetStatusAny is MPI_Request_get_status_any.
func (l *Library) RequestGetStatusAny(count int, requests abi.Array[abi.Request], index, flag abi.Int, status *abi.Status) error {
	done, err := l.anyOf(looks, count, requests, index, status)
	flag.SetBool(done)
	return err
}

func (l *Library) anyOf(p patience, count int, requests abi.Array[abi.Request], index abi.Int, status *abi.Status) (done bool, err error) {
	s, err := l.gather(count, requests, p != looks)
	if err != nil {
		return false, err
	}
	defer s.release()
	switch {
	case p == waits:
		if err := s.awaitAny(); err != nil {
			return false, err
		}
	case p == tests && s.ready == 0:
		if i, outcome, _, err := mpi.TestAny(s.pending...); i != mpi.Undefined {
			s.observe(i, outcome, err)
		}
	}
	return s.deliverAny(index, status)
}

// Waitsome is MPI_Waitsome.
func (l *Library) Waitsome(count int, requests abi.Array[abi.Request], done abi.Int, indices abi.Ints, statuses abi.Array[abi.Status]) error {
	return l.someOf("MPI_Waitsome", waits, count, requests, done, indices, statuses)
}

// Testsome is MPI_Testsome.
func (l *Library) Testsome(count int, requests abi.Array[abi.Request], done abi.Int, indices abi.Ints, statuses abi.Array[abi.Status]) error {
	return l.someOf("MPI_Testsome", tests, count, requests, done, indices, statuses)
}

// RequestGetStatusSome is MPI_Request_get_status_some.
func (l *Library) RequestGetStatusSome(count int, requests abi.Array[abi.Request], done abi.Int, indices abi.Ints, statuses abi.Array[abi.Status]) error {
	return l.someOf("MPI_Request_get_status_some", looks, count, requests, done, indices, statuses)
}

func (l *Library) someOf(call string, p patience, count int, requests abi.Array[abi.Request], done abi.Int, indices abi.Ints, statuses abi.Array[abi.Status]) error {
	out, err := l.statusArray(call, count, statuses)
	if err != nil {
		return err
	}
	if err := indices.Check(count); err != nil {
		return err
	}
	s, err := l.gather(count, requests, p != looks)
	if err != nil {
		return err
	}
	defer s.release()
	if p == waits {
		if err := s.awaitAny(); err != nil {
			return err
		}
	}
	s.poll()
	return s.deliverSome(done, indices, &out)
}
