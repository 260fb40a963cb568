package sim

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/internal/testing/sim/fabric"
	"github.com/railyard-mpi/railyard/mpi"
)

// The receiver freezes at any point of the protocol, perhaps with receives posted, and the sends
// overlap, so that one may be given up while later ones are on their way.
func TestASendEndsWithItsContextThoughThePeerIsFrozenAndItsResultIsTrue(t *testing.T) {
	const sends, lastTag = 6, 1
	Seeds(t, 600, func(seed uint64) error {
		s := newScript(seed)
		shape := fabric.RandomShape(s.rand, 0)
		for i := range shape.Rails {
			shape.Rails[i].Info.Revocable = true
		}
		messages := make([]message, sends)
		for i := range messages {
			messages[i] = message{0, 1, 0, s.contents(1 + s.size())}
		}
		var succeeded []message
		send := func(ctx context.Context, r *Rank) error {
			var reqs []mpi.Request
			var bufs [][]byte
			outcomes := make([]error, sends)
			for i, m := range messages {
				bufs = append(bufs, slices.Clone(m.data))
				reqs = append(reqs, mpi.Isend(r.World, bufs[i], 1, 0))
				for _, j := range r.Rand.Perm(i + 1) {
					if bufs[j] == nil || i < sends-1 && r.Rand.IntN(2) == 0 {
						continue
					}
					patience := r.world.loop.Between(time.Microsecond, 10*time.Millisecond)
					short, cancel := r.WithTimeout(ctx, patience)
					end := r.Now() + patience
					_, outcomes[j] = reqs[j].Wait(short)
					cancel()
					if r.Now() > end+time.Second || outcomes[j] != nil && !errors.Is(outcomes[j], context.DeadlineExceeded) {
						return wrong("%v after its deadline, %v gave %v", r.Now()-end, messages[j], outcomes[j])
					}
					s.ledger.takeBack(bufs[j])
					bufs[j] = nil
				}
			}
			for i, m := range messages {
				if outcomes[i] == nil {
					succeeded = append(succeeded, m)
				}
			}
			return mpi.Send(ctx, r.World, []byte(nil), 1, lastTag)
		}
		receive := func(ctx context.Context, r *Rank) error {
			r.StopAfter(r.Rand.IntN(30), PeerTimeout/3)
			var got [][]byte
			for {
				r.Sleep(time.Duration(r.Rand.IntN(1 << r.Rand.IntN(24))))
				data, status, err := mpi.RecvSlice[byte](ctx, r.World, []int{0, mpi.AnySource}[r.Rand.IntN(2)], mpi.AnyTag)
				switch {
				case err != nil:
					return err
				case status.Tag != lastTag:
					got = append(got, data)
				case !slices.EqualFunc(got, succeeded, func(data []byte, m message) bool { return slices.Equal(data, m.data) }):
					return wrong("%d messages arrived, which are not those that succeeded: %v", len(got), succeeded)
				default:
					return nil
				}
			}
		}
		_, err := Run(Config{Seed: seed, Ranks: 2, Shape: shape}, func(ctx context.Context, r *Rank) error {
			if r.number == 0 {
				return send(ctx, r)
			}
			return receive(ctx, r)
		})
		return errors.Join(err, s.ledger.checkPoison())
	})
}
