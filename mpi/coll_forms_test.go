package mpi_test

import (
	"context"
	"errors"

	"github.com/railyard-mpi/railyard/mpi"
)

// A form is one of the ways to call a collective. The zero form blocks.
type form string

const (
	blockingForm    form = "blocking"
	nonblockingForm form = "nonblocking"
	persistentForm  form = "persistent"
)

var forms = []form{blockingForm, nonblockingForm, persistentForm}

func (f form) run(ctx context.Context, block func() error, start func() mpi.Request, setUp func() *mpi.Persistent) error {
	switch f {
	case nonblockingForm:
		return waitCollective(ctx, start())
	case persistentForm:
		p := setUp()
		err := p.Start()
		if err == nil {
			_, err = p.Wait(ctx)
		}
		return errors.Join(err, p.Free())
	default:
		return block()
	}
}

// call2, call3 and call4 call a collective of so many arguments in the trial's form.

func call2[A, B any](ctx context.Context, x trial, block func(context.Context, *mpi.Comm, A, B) error,
	start func(*mpi.Comm, A, B) mpi.Request, setUp func(*mpi.Comm, A, B) *mpi.Persistent, a A, b B,
) error {
	return x.form.run(ctx, func() error { return block(ctx, x.c, a, b) },
		func() mpi.Request { return start(x.c, a, b) }, func() *mpi.Persistent { return setUp(x.c, a, b) })
}

func call3[A, B, C any](ctx context.Context, x trial, block func(context.Context, *mpi.Comm, A, B, C) error,
	start func(*mpi.Comm, A, B, C) mpi.Request, setUp func(*mpi.Comm, A, B, C) *mpi.Persistent, a A, b B, c C,
) error {
	return x.form.run(ctx, func() error { return block(ctx, x.c, a, b, c) },
		func() mpi.Request { return start(x.c, a, b, c) }, func() *mpi.Persistent { return setUp(x.c, a, b, c) })
}

func call4[A, B, C, D any](ctx context.Context, x trial, block func(context.Context, *mpi.Comm, A, B, C, D) error,
	start func(*mpi.Comm, A, B, C, D) mpi.Request, setUp func(*mpi.Comm, A, B, C, D) *mpi.Persistent, a A, b B, c C, d D,
) error {
	return x.form.run(ctx, func() error { return block(ctx, x.c, a, b, c, d) },
		func() mpi.Request { return start(x.c, a, b, c, d) }, func() *mpi.Persistent { return setUp(x.c, a, b, c, d) })
}
