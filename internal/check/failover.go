package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/mpi"
)

// checkFailover fails a pair in the middle of a long message from rank 0. The other sound pairs stand by.
func (c *checker) checkFailover(ctx context.Context, p pair, sound []pair) (outcome Outcome) {
	standbys := slices.DeleteFunc(slices.Clone(sound), func(other pair) bool { return other.ends[0].Name == p.ends[0].Name })
	switch {
	case len(standbys) > 0:
	case len(c.report.Rails) == 1:
		return Outcome{Verdict: NoStandby, Detail: "no other rail joins the ranks"}
	default:
		return Outcome{Verdict: NoStandby, Detail: "no other rail that carries frames has passed"}
	}

	own := p.ends[c.job.Rank].Name
	withStandbys := plan{name: p.String() + " made to fail", access: map[string]access{own: full}, policy: prefer(own)}
	for _, standby := range standbys {
		withStandbys.access[standby.ends[c.job.Rank].Name] = full
		if p.memoryOnly() { // it has no priority to raise, so it must have the only remote memory
			withStandbys.access[standby.ends[c.job.Rank].Name] = framesOnly
		}
	}
	err := c.try(ctx, withStandbys, func(t *trial) { outcome = t.failOver(ctx, own) })
	return outcome.unless(err)
}

// prefer returns the policy that makes one rail the only active one.
func prefer(rail string) bml.Policy {
	return func(_ bml.Pair, rails []bml.RailState) (priorities []int) {
		for _, r := range rails {
			priority := r.Info.Priority
			if r.Name == rail {
				priority = math.MaxInt32
			}
			priorities = append(priorities, priority)
		}
		return priorities
	}
}

// A takeover is what rank 1 has seen of a failover.
type takeover struct {
	Pause time.Duration
	By    []string
}

func (t *trial) failOver(ctx context.Context, rail string) Outcome {
	var g *gate
	err := t.do(ctx, "opening the path", func(ctx context.Context) (err error) {
		if g, err = t.gates.named(rail); err != nil {
			return err
		}
		if _, err := mpi.Sendrecv(ctx, t.world, []byte{}, t.peer, 0, []byte{}, t.peer, 0); err != nil {
			return err
		}
		// The sender is left to find out for itself, unless the receiver has to go on listening.
		if t.job.Rank == 1 || g.info.Delivery == btl.Durable {
			g.fault.arm(t.cfg.MaxSize / 2)
		}
		return nil
	})
	if err != nil {
		return failed(err)
	}
	seen, err := step(ctx, t.checker, "a message of "+sizeText(t.cfg.MaxSize), func(ctx context.Context) (takeover, error) {
		contents, buf := patternOf(0, 0), make([]byte, t.cfg.MaxSize)
		if t.job.Rank == 0 {
			contents.fill(buf)
			return takeover{}, mpi.Ssend(ctx, t.world, buf, t.peer, 0)
		}
		if _, err := mpi.Recv(ctx, t.world, buf, t.peer, 0); err != nil {
			return takeover{}, err
		}
		seen, err := t.takeoverFrom(g)
		return seen, cmp.Or(contents.verify(buf), err)
	})
	if err != nil {
		return failed(err)
	}
	return Outcome{
		Verdict: OK, Pause: seen[1].Pause,
		Detail: fmt.Sprintf("%s arrived whole, and rank 1 received the rest on %s", sizeText(t.cfg.MaxSize), strings.Join(seen[1].By, " and ")),
	}
}

// takeoverFrom says which rails have brought the rest of the message.
func (t *trial) takeoverFrom(failed *gate) (takeover, error) {
	seen := takeover{Pause: t.gates.pause.length()}
	for _, g := range t.gates.all {
		// Probes and acks do not add up to so much.
		if r := g.meter.read(); g != failed && r.Framed+r.Remote >= int64(t.cfg.MaxSize/(8*len(t.gates.all))) {
			seen.By = append(seen.By, g.name)
		}
	}
	switch {
	case !failed.fault.struck.Load():
		return seen, errors.New("less than half of the message took this rail, so it was never made to fail")
	case seen.By == nil:
		return seen, errors.New("the rail was made to fail, and yet no other carried the rest of the message")
	}
	return seen, nil
}
