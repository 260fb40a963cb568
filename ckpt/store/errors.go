package store

import "github.com/railyard-mpi/railyard/ckpt/store/internal/fault"

// Errors to test for with errors.Is. An error that reaches another rank keeps these,
// and its other causes too.
var (
	// ErrNoCheckpoint says that the job has never committed a checkpoint.
	ErrNoCheckpoint = fault.ErrNoCheckpoint
	// ErrDamaged says that stored bytes are missing or wrong.
	ErrDamaged = fault.ErrDamaged
	// ErrNewerFormat says that a later release wrote the checkpoint.
	ErrNewerFormat = fault.ErrNewerFormat
	// ErrLocked says that a live job, or a tool, is using the directory.
	ErrLocked = fault.ErrLocked
	// ErrInvalid says that an argument is bad, or that a call is out of turn.
	ErrInvalid = fault.ErrInvalid
	// ErrUnavailable says that an object store has failed, refused or not answered. It says
	// nothing about what is stored there, and a later try may succeed.
	ErrUnavailable = fault.ErrUnavailable
	// ErrAbandoned says that the Group failed, or that a context ended in a
	// collective call. The store can then only be closed.
	ErrAbandoned = fault.ErrAbandoned
)
