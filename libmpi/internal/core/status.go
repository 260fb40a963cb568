package core

import (
	"errors"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/mpi"
)

// MPI has a call with one status leave its MPI_ERROR alone, unless the request is null or inactive.
// Each of these functions does nothing if the status is nil.

// describe fills a status for a message of so many bytes.
func describe(status *abi.Status, s mpi.Status) {
	if status == nil {
		return
	}
	switch s.Source {
	case mpi.AnySource:
		s.Source = abi.ANY_SOURCE
	case mpi.ProcNull:
		s.Source = abi.PROC_NULL
	}
	if s.Tag == mpi.AnyTag {
		s.Tag = abi.ANY_TAG
	}
	status.Source, status.Tag = int32(s.Source), int32(s.Tag)
	status.SetCount(s.Count)
	status.SetCancelled(false)
}

// describeNothing fills the status of an operation that has received no message.
func describeNothing(status *abi.Status) {
	describe(status, mpi.Status{Source: mpi.AnySource, Tag: mpi.AnyTag})
}

// describeNoRequest fills the status of a request that is null or inactive.
func describeNoRequest(status *abi.Status) {
	if status != nil {
		describeNothing(status)
		status.Error = abi.SUCCESS
	}
}

// unlessCancelled returns the error of a send or a receive. To be cancelled is none, and only shows in
// the status.
func unlessCancelled(status *abi.Status, err error) error {
	if err == nil || !errors.Is(err, mpi.ErrCancelled) {
		return err
	}
	if status != nil {
		describeNothing(status)
		status.SetCancelled(true)
	}
	return nil
}

// withStatus calls use, unless the status is MPI_STATUS_IGNORE.
func withStatus(status *abi.Status, use func()) error {
	if status == nil {
		return abi.Errorf(abi.ERR_ARG, "the status is MPI_STATUS_IGNORE")
	}
	use()
	return nil
}

// TestCancelled is MPI_Test_cancelled.
func (l *Library) TestCancelled(status *abi.Status, flag abi.Int) error {
	return withStatus(status, func() { flag.SetBool(status.Cancelled()) })
}

// StatusSetCancelled is MPI_Status_set_cancelled.
func (l *Library) StatusSetCancelled(status *abi.Status, flag int) error {
	return withStatus(status, func() { status.SetCancelled(flag != 0) })
}

// StatusGetSource is MPI_Status_get_source.
func (l *Library) StatusGetSource(status *abi.Status, source abi.Int) error {
	return withStatus(status, func() { source.Set(int(status.Source)) })
}

// StatusSetSource is MPI_Status_set_source.
func (l *Library) StatusSetSource(status *abi.Status, source int) error {
	return withStatus(status, func() { status.Source = int32(source) })
}

// StatusGetTag is MPI_Status_get_tag.
func (l *Library) StatusGetTag(status *abi.Status, tag abi.Int) error {
	return withStatus(status, func() { tag.Set(int(status.Tag)) })
}

// StatusSetTag is MPI_Status_set_tag.
func (l *Library) StatusSetTag(status *abi.Status, tag int) error {
	return withStatus(status, func() { status.Tag = int32(tag) })
}

// StatusGetError is MPI_Status_get_error.
func (l *Library) StatusGetError(status *abi.Status, code abi.Int) error {
	return withStatus(status, func() { code.Set(int(status.Error)) })
}

// StatusSetError is MPI_Status_set_error.
func (l *Library) StatusSetError(status *abi.Status, code int) error {
	return withStatus(status, func() { status.Error = int32(code) })
}
