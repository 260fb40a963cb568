// Package faulty makes any transport unreliable on purpose: it loses, repeats,
// reorders, corrupts and delays frames, silences paths and resets them.
//
// The wrapped transport promises nothing, so the stack makes up for all of
// that, and a correct program gives the same results, only later. Setting
// RAILYARD_FAULTS wraps a program's transports without changing its code.
// Every rank of a job must be wrapped, or none.
package faulty

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"slices"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/sched"
)

// Wrap returns a transport with t's name and settings that injects the plan's
// faults into the frames that it sends. Its modules are best effort, are not
// intact, and offer no remote memory. Its Open fails if the plan is out of range.
func Wrap(t btl.Transport, plan Plan) btl.Transport { return wrapOn(sched.Host(), t, plan) }

func wrapOn(s sched.Scheduler, t btl.Transport, plan Plan) btl.Transport {
	open := t.Open
	t.Open = func(ctx context.Context, cfg *btl.Config) ([]btl.Module, error) {
		if err := plan.validate(); err != nil {
			return nil, fmt.Errorf("bad plan of faults: %w", err)
		}
		if open == nil {
			return nil, errors.New("the transport has no Open function")
		}
		modules, err := open(ctx, cfg)
		if err != nil {
			return nil, err
		}
		var wrapped []btl.Module
		for i, m := range modules {
			if m.Info().MaxPayload == 0 {
				_ = m.Close() // it was never started, so nothing is lost
				continue
			}
			series := fnv.New64a()
			fmt.Fprintln(series, t.Name, cfg.Rank, cfg.Incarnation, i)
			wrapped = append(wrapped, newModule(m, plan, series.Sum64(), s))
		}
		if len(wrapped) == 0 {
			return nil, errors.New("it carries no frames, and remote memory is off while faults are injected")
		}
		return wrapped, nil
	}
	return t
}

func newModule(inner btl.Module, plan Plan, series uint64, s sched.Scheduler) *module {
	info := inner.Info()
	info.Delivery, info.Intact, info.SharesMemory = btl.BestEffort, false, false
	info.Notes = append(slices.Clip(info.Notes), "faults are injected: "+plan.String())

	plan.Lag = cmp.Or(plan.Lag, defaultLag)
	plan.Outage = cmp.Or(plan.Outage, defaultOutage)
	return &module{
		inner:   inner,
		info:    info,
		plan:    plan,
		sched:   s,
		changed: s.NewBell(),
		stopped: s.NewBell(),
		rand:    rand.New(rand.NewPCG(plan.Seed, series)),
	}
}
