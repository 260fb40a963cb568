package pml_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/railyard-mpi/railyard/pml"
)

func TestCloseSaysWhatWasNotAcknowledged(t *testing.T) {
	engines := newJob(t, 2, nil)
	engines[0].World().Isend(nil, pml.Layout{}, 1, 0, pml.Synchronous).Detach()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	err := engines[0].Close(ctx)
	if !errors.Is(err, context.Canceled) || !strings.Contains(err.Error(), "rank 1 has not acknowledged") ||
		!strings.Contains(err.Error(), "1 sends to it are unfinished") {
		t.Errorf("got %v", err)
	}
	check(t, engines[0].Close(ctx))
}

func TestCloseSaysWhatWasLeftUndone(t *testing.T) {
	e := newJob(t, 1, nil)[0]
	ctx, c := bounded(t), e.World()
	pending := c.Irecv(nil, pml.Layout{}, 0, 4)
	check(t, c.Send(ctx, []byte("abc"), pml.Layout{}, 0, 5, pml.Standard))
	_, err := c.Probe(ctx, 0, 5)
	check(t, err)
	err = e.Close(ctx)
	for _, want := range []string{"never waited on: 1, such as receive from rank 0, tag 4", "never received: 1, such as 3 bytes from rank 0 with tag 5"} {
		if !errors.Is(err, pml.ErrUnfinished) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, err := pending.Wait(ctx); !errors.Is(err, pml.ErrClosed) {
		t.Errorf("the receive gave %v", err)
	}
}

func TestMessagesOutliveTheirSenderAndAGoodbyeIsNoFailure(t *testing.T) {
	engines := newJob(t, 2, nil)
	ctx, c := bounded(t), engines[1].World()
	check(t, engines[0].World().Send(ctx, nil, pml.Layout{}, 1, 0, pml.Standard))
	check(t, engines[0].Close(ctx))
	_, first := c.Recv(ctx, nil, pml.Layout{}, 0, 0)
	_, second := c.Recv(ctx, nil, pml.Layout{}, 0, 0)
	if first != nil || !errors.Is(second, pml.ErrPeerClosed) || c.Failed() != nil {
		t.Errorf("got %v and then %v, with %v failed", first, second, c.Failed())
	}
}

// The scenario close_when_given_up has the case of a rank that has been given up.
func TestASecondCloseReturnsNil(t *testing.T) {
	for name, test := range map[string]struct {
		before func(*pml.Engine)
		first  error
	}{
		"in good order":    {func(*pml.Engine) {}, nil},
		"with work undone": {func(e *pml.Engine) { e.World().Irecv(nil, pml.Layout{}, 0, 0) }, pml.ErrUnfinished},
		"after Abort":      {(*pml.Engine).Abort, nil},
	} {
		t.Run(name, func(t *testing.T) {
			e, ctx := newJob(t, 1, nil)[0], bounded(t)
			test.before(e)
			first := e.Close(ctx)
			second := e.Close(ctx)
			if !errors.Is(first, test.first) || second != nil {
				t.Errorf("got %v and then %v, want %v and then nil", first, second, test.first)
			}
		})
	}
}
