package store

import "github.com/railyard-mpi/railyard/ckpt/store/internal/team"

// A Group is how the store talks to the other ranks. Messages from one rank to
// another on one channel arrive in order, and a rank can send to itself. Its
// methods are called from several goroutines at once:
//
//	// Rank and Size place the caller in the job.
//	Rank() int
//	Size() int
//	// Send starts sending data, which is borrowed until the transfer ends.
//	Send(channel, to int, data []byte) Transfer
//	// Receive starts receiving a message of exactly len(into) bytes.
//	Receive(channel, from int, into []byte) Transfer
//	// Take waits for a message of any length, from a rank or from Anyone.
//	Take(ctx context.Context, channel, from int) (data []byte, sender int, err error)
//	// Abandon makes every transfer fail, now and later, on every rank. The store
//	// calls it when it cannot finish a collective step, so that nobody waits.
//	Abandon()
type Group = team.Group

// A Transfer is a send or a receive that has started. It has one method, which
// is called once. When that returns, for any reason, the buffer is not in use:
//
//	Wait(ctx context.Context) error
type Transfer = team.Transfer

const (
	// Channels is the number of channels that a Group has, counted from 0.
	Channels = team.Channels
	// Anyone stands for any sender in a Group's Take.
	Anyone = team.Anyone
)
