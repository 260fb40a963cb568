// Package storelink joins ckpt/store to the rest of Railyard: to a communicator,
// and to the settings.
package storelink

import (
	"context"

	"github.com/railyard-mpi/railyard/ckpt/store"
	"github.com/railyard-mpi/railyard/mpi"
)

// Group lets a store talk on c, with the tags from 0 to store.Channels-1. A
// flush goes on talking in the background, so c must lie outside any cut. The
// store revokes c when it has to abandon a collective step.
func Group(c *mpi.Comm) store.Group { return group{c} }

// Unbreakable is Group for a store.Fetcher, which goes on after a transfer has failed.
func Unbreakable(c *mpi.Comm) store.Group { return unbreakable{group{c}} }

type unbreakable struct{ group }

func (unbreakable) Abandon() {}

type group struct{ *mpi.Comm }

func (g group) Send(channel, to int, data []byte) store.Transfer {
	return &transfer{mpi.Isend(g.Comm, data, to, channel)}
}

func (g group) Receive(channel, from int, into []byte) store.Transfer {
	return &transfer{mpi.Irecv(g.Comm, into, from, channel)}
}

func (g group) Take(ctx context.Context, channel, from int) ([]byte, int, error) {
	if from == store.Anyone {
		from = mpi.AnySource
	}
	data, status, err := mpi.RecvSlice[byte](ctx, g.Comm, from, channel)
	return data, status.Source, err
}

func (g group) Abandon() { g.Revoke() }

type transfer struct{ request mpi.Request }

func (t *transfer) Wait(ctx context.Context) error {
	_, err := t.request.Wait(ctx)
	return err
}
