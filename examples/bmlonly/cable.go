package main

import (
	"context"

	"github.com/railyard-mpi/railyard/btl"
)

// A cable stands for one rank's link to a network. Once it is cut, it loses all that the rank sends.
type cable struct{ cut bool }

// carry returns a transport whose frames go through the cable.
func (c *cable) carry(t btl.Transport) btl.Transport {
	open := t.Open
	t.Open = func(ctx context.Context, cfg *btl.Config) ([]btl.Module, error) {
		modules, err := open(ctx, cfg)
		for i, module := range modules {
			modules[i] = plugged{module, c}
		}
		return modules, err
	}
	return t
}

type plugged struct {
	btl.Module
	cable *cable
}

func (p plugged) Send(rank int, f *btl.Frame) (btl.Result, error) {
	if p.cable.cut {
		return btl.Copied, nil
	}
	return p.Module.Send(rank, f)
}
