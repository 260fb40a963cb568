// Package team builds the store's collective steps on a few channels between
// ranks. Every step carries errors along with values, so that a failure on one
// rank becomes the same failure on all.
package team

import "context"

// The channels of a Group.
const (
	Foreground = iota // the steps of the caller's own goroutine
	Background        // the steps of a flush
	Bulk              // blocks being encoded
	Requests          // to a rank that serves its node's cache
	Replies           // from it
	Channels
)

// Anyone stands for any sender.
const Anyone = -1

// A Group is documented as store.Group.
type Group interface {
	Rank() int
	Size() int
	Send(channel, to int, data []byte) Transfer
	Receive(channel, from int, into []byte) Transfer
	Take(ctx context.Context, channel, from int) (data []byte, sender int, err error)
	Abandon()
}

// A Transfer is documented as store.Transfer.
type Transfer interface {
	Wait(ctx context.Context) error
}
