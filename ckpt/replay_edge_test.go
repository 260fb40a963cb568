package ckpt_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/ckpt"
	"github.com/railyard-mpi/railyard/internal/testing/sim"
	"github.com/railyard-mpi/railyard/mpi"
)

// A mortal is one incarnation of a rank in a job whose program says where a rank dies.
type mortal struct {
	*sim.Rank
	*plague
	ctx      context.Context
	me, next int
	previous int
	// luck differs between incarnations, as timing does.
	luck *rand.Rand
}

// An ordeal is a job that must come through by replay alone, but for its excuses.
type ordeal struct {
	sim.Config
	seeds   int
	excuses string
	// earlier, if there is one, leaves the checkpoint from which the job begins. The seed
	// picks its size, unless that is given.
	earlier      func(*mortal)
	earlierRanks int
}

func (o ordeal) run(t *testing.T, program func(*mortal)) {
	t.Helper()
	t.Parallel()
	root := memoryDir(t)
	sim.Seeds(t, cmp.Or(o.seeds, 6), func(seed uint64) error {
		p := &plague{seed: seed, dir: filepath.Join(root, fmt.Sprint(seed))}
		defer os.RemoveAll(p.dir)
		must(os.Mkdir(p.dir, 0o700))
		cfg := o.Config
		cfg.Seed, cfg.Calm, cfg.Replay = seed, cfg.Calm || seed%4 != 0, true
		cfg.Options = append([]mpi.Option{mpi.WithReplayDir(p.dir)}, cfg.Options...)
		if o.earlier != nil {
			if _, err := p.live(sim.Config{Seed: seed, Ranks: cmp.Or(o.earlierRanks, 2+int(seed%3)), Calm: true}, o.earlier); err != nil {
				return err
			}
		}
		switch result, err := p.live(cfg, program); {
		case err != nil:
			return err
		case result.FellBack != "" && (o.excuses == "" || !regexp.MustCompile(o.excuses).MatchString(result.FellBack)):
			return fmt.Errorf("it fell back: %s", result.FellBack)
		}
		return nil
	})
}

func (p *plague) live(cfg sim.Config, program func(*mortal)) (sim.Result, error) {
	return sim.Run(cfg, func(ctx context.Context, r *sim.Rank) error {
		program(p.mortal(ctx, r))
		return nil
	})
}

func (p *plague) mortal(ctx context.Context, r *sim.Rank) *mortal {
	me, size := r.Number(), r.World.Size()
	return &mortal{r, p, ctx, me, (me + 1) % size, (me + size - 1) % size, rand.New(rand.NewPCG(r.Rand.Uint64(), uint64(r.Incarnation())))}
}

func (r *mortal) first() bool { return r.Incarnation() == 0 }

// dies ends the first incarnation of a rank, once what it has sent has had time to arrive.
func (r *mortal) dies(rank int) {
	if r.me == rank && r.first() {
		r.Sleep(2 * time.Second)
		r.unlock()
		r.Kill(0, sim.WithProof)
	}
}

func (r *mortal) dawdle() { r.Sleep(time.Duration(r.luck.IntN(2000)) * time.Microsecond) }

// open protects the pointers, under their indexes.
func (r *mortal) open(pointers ...any) *ckpt.Manager {
	cfg := r.config()
	cfg.Timeout = 10 * time.Second
	m := get(ckpt.Open(r.ctx, r.World, cfg))
	for i, p := range pointers {
		must(m.Protect(fmt.Sprint(i), p))
	}
	return m
}

func (r *mortal) send(to, tag, value int) { must(mpi.Send(r.ctx, r.World, []int{value}, to, tag)) }

func (r *mortal) recv(from, tag int) int {
	var value [1]int
	get(mpi.Recv(r.ctx, r.World, value[:], from, tag))
	return value[0]
}

// confide lets all ranks know of something that timing has decided.
func (r *mortal) confide(value int) {
	values := []int{value}
	must(mpi.Allreduce(r.ctx, r.World, values, values, mpi.Sum))
}

// tests returns how many tests it takes to find a request complete.
func (r *mortal) tests(request mpi.Request) (tries int) {
	for ; ; tries++ {
		if _, done, err := request.Test(); done {
			must(err)
			return tries
		}
		r.Sleep(time.Duration(1+min(tries, 100)) * 100 * time.Microsecond)
	}
}

func TestTestsOfAnImprobedMessageAreReplayed(t *testing.T) {
	ordeal{Config: sim.Config{Ranks: 2}}.run(t, func(r *mortal) {
		sent := mpi.Issend(r.World, series(1, 5000), r.next, 0)
		for found := false; !found; r.dawdle() {
			var message mpi.Message[int32]
			var err error
			message, _, found, err = mpi.Improbe[int32](r.World, mpi.AnySource, 0)
			must(err)
			if found {
				r.confide(r.tests(message.Irecv(make([]int32, 5000))))
			}
		}
		get(sent.Wait(r.ctx))
		r.dies(0)
	})
}

func TestSendThatIsPendingAcrossRestoreIsReplayed(t *testing.T) {
	ordeal{Config: sim.Config{Ranks: 2}}.run(t, func(r *mortal) {
		sent := mpi.Issend(r.World, []int{1}, r.next, 0)
		m := r.open()
		get(m.Restore(r.ctx))
		if r.me == 1 {
			r.Sleep(5 * time.Millisecond)
		}
		r.recv(r.previous, 0)
		r.confide(r.tests(sent))
		r.dies(0)
		must(m.Close(r.ctx))
	})
}

func TestWildcardThatIsPendingAcrossOpenIsReplayed(t *testing.T) {
	ordeal{Config: sim.Config{Ranks: 4}}.run(t, func(r *mortal) {
		var got [1]int
		var pending mpi.Request
		if r.me == 0 {
			pending = mpi.Irecv(r.World, got[:], mpi.AnySource, 0)
		}
		m := r.open()
		if r.me == 0 {
			get(pending.Wait(r.ctx))
			r.recv(mpi.AnySource, 0)
			r.recv(mpi.AnySource, 0)
		} else {
			r.dawdle()
			r.send(0, 0, r.me)
		}
		r.confide(got[0])
		r.dies(0)
		must(m.Close(r.ctx))
	})
}

// A loop that saves at its top has posted its receives by the time that it comes back
// to Due and Save, and their messages have changed what is protected.
func TestReceivesIntoProtectedMemoryAreNoProgress(t *testing.T) {
	ordeal{Config: sim.Config{Ranks: 3, Calm: true}, seeds: 8}.run(t, func(r *mortal) {
		step, halo, grid, ragged, filed := 0, [2]int{}, make([]int, 128), map[string][]int{"": {0}}, []int{0}
		m := r.open(&step, &halo, &grid, &ragged)
		must(m.ProtectFile("file", func(w io.Writer) error { _, err := fmt.Fprint(w, filed); return err }, ignoring))
		get(m.Restore(r.ctx))
		for ; step < 3; step++ {
			var request mpi.Request
			if into := [][]int{halo[1:], ragged[""], filed, nil}[r.seed%4]; into != nil {
				request = mpi.Irecv(r.World, into, r.previous, 0)
			} else {
				request = mpi.IrecvView(r.World, mpi.Strided(grid, 2, 1, 64), r.previous, 0)
			}
			r.Sleep(100 * time.Millisecond)
			_, _, err := m.Due(r.ctx)
			must(err)
			if step == 1 {
				must(m.Save(r.ctx))
			}
			r.send(r.next, 0, 1+step)
			get(request.Wait(r.ctx))
			equal("what came", 1+step, halo[1]+grid[0]+ragged[""][0]+filed[0])
		}
		r.dies(0)
		must(m.Close(r.ctx))
	})
}

// A receive into something else does not hide the work of a loop that saves at its bottom.
func TestWorkIsProgressWhileAReceiveIsPending(t *testing.T) {
	ordeal{Config: sim.Config{Ranks: 2}}.run(t, func(r *mortal) {
		var flat [2]int
		encoded := new(int)
		m := r.open(&flat, &encoded)
		get(m.Restore(r.ctx))
		request := mpi.Irecv(r.World, [][]int{flat[1:], {0}}[r.seed%2], r.previous, 0)
		for step := []*int{&flat[0], encoded}[r.seed/2%2]; *step < 4; {
			*step++
			_, _, err := m.Due(r.ctx)
			must(err)
			if *step == 2 {
				must(m.Save(r.ctx))
			}
		}
		r.send(r.next, 0, 1)
		get(request.Wait(r.ctx))
		r.confide(0)
		r.dies(0)
		must(m.Close(r.ctx))
	})
}

// A loop may come back to Due with nothing to show but a probe that found nothing.
func TestProbeBeforeACallThatIsPassedOverIsNotCounted(t *testing.T) {
	ordeal{Config: sim.Config{Ranks: 2, Calm: true}}.run(t, func(r *mortal) {
		round := 0
		m := r.open(&round)
		get(m.Restore(r.ctx))
		for quit := false; !quit; round++ {
			r.Sleep(50 * time.Millisecond)
			switch {
			case r.me == 0:
				r.Sleep(50 * time.Millisecond)
				_, found, err := mpi.Iprobe[int](r.World, 1, 0)
				must(err)
				quit = found
			case round == 0:
				m.RequestSave()
			case round == 3:
				r.send(0, 0, 0)
				quit = true
			}
			if quit {
				break
			}
			save, _, err := m.Due(r.ctx)
			must(err)
			if save {
				must(m.Save(r.ctx))
			}
		}
		if r.me == 0 {
			r.recv(1, 0)
		}
		r.confide(0)
		r.dies(0)
		must(m.Close(r.ctx))
	})
}

// Padding holds whatever the memory did, which differs between incarnations.
func TestPaddingInAMessageIsNoDivergence(t *testing.T) {
	ordeal{Config: sim.Config{Ranks: 2}, seeds: 2}.run(t, func(r *mortal) {
		get(mpi.Sendrecv(r.ctx, r.World, soiled(byte(r.Incarnation())), r.next, 0, make([]event, 2), r.previous, 0))
		r.dies(0)
	})
}

// A worker has no step of its own, and its tasks add nothing until after a checkpoint. All
// that it changes before that is a number which has no part in the answer.
func TestWorkerThatOnlyKeepsStatisticsIsNeverOutOfStep(t *testing.T) {
	ordeal{Config: sim.Config{Ranks: 2}, excuses: tooSoon}.run(t, func(r *mortal) {
		var step, statistic, sum int
		m := r.open([]*int{&step, &statistic}[r.me], &sum)
		get(m.Restore(r.ctx))
		for ; ; step++ {
			statistic += 1 + int(r.seed%2)*r.luck.IntN(1e9)
			if request := map[int]func(){3: m.RequestSave, 6: m.RequestSave, 9: m.RequestStop}[step]; request != nil && r.me == 0 {
				request()
			}
			save, stop, err := m.Due(r.ctx)
			must(err)
			if stop {
				break
			} else if save {
				must(m.Save(r.ctx))
			}
			if r.me == 0 {
				r.send(1, 0, btoi(step >= 6)*step)
				continue
			}
			if step == 6 {
				r.dies(1)
			}
			sum += r.recv(0, 0)
		}
		equal("the sum", r.me*(6+7+8), sum)
		must(m.Close(r.ctx))
	})
}

func TestDeathAfterASaveInTheLastRoundIsReplayed(t *testing.T) {
	ordeal{Config: sim.Config{Ranks: 2}}.run(t, func(r *mortal) {
		step := 0
		m := r.open(&step)
		for get(m.Restore(r.ctx)); step < 3; step++ {
			if step == 2 {
				m.RequestSave()
			}
			save, _, err := m.Due(r.ctx)
			must(err)
			if save {
				must(m.Save(r.ctx))
			}
		}
		must(m.Close(r.ctx))
		r.dies(1)
	})
}

func TestSaveWaitsForAReplacementBeyondItsTimeout(t *testing.T) {
	ordeal{Config: sim.Config{Ranks: 3}}.run(t, func(r *mortal) {
		step := 0
		m := r.open(&step)
		get(m.Restore(r.ctx))
		for step < 2 {
			for range 4 {
				r.Sleep(4 * time.Second)
				r.confide(step)
			}
			step++
			if step == 2 {
				r.dies(int(r.seed % 3))
			}
			must(m.Save(r.ctx))
		}
		must(m.Close(r.ctx))
	})
}

func TestRankThatDiesWaitingInCloseIsReplayed(t *testing.T) {
	ordeal{}.run(t, func(r *mortal) {
		for range 3 {
			r.Sleep(time.Second)
			r.confide(0)
		}
		if r.me != 0 {
			r.Sleep(3 * time.Second)
		} else if r.first() {
			r.doom(r.Rank, 2*time.Second)
		}
	})
}

// Once all have come to Close, a death may end the job, but it may not hang it.
func TestDeathAtTheEndOfClose(t *testing.T) {
	ordeal{seeds: 40, excuses: tooLate}.run(t, func(r *mortal) {
		r.confide(0)
		if r.me == int(r.seed%2) && r.first() {
			r.Kill(1+r.Rand.IntN(30), r.Rand.IntN(2) == 0)
		}
	})
}

// A variable may have come to stand for another communicator than it did at Restore.
func TestReplacementTakesTheCommunicatorsThatWereSaved(t *testing.T) {
	ordeal{}.run(t, func(r *mortal) {
		var chosen *mpi.Comm
		renewed, spare := get(r.World.Dup(r.ctx)), get(r.World.Dup(r.ctx))
		step, inbox := 0, []int{0}
		request := mpi.RecvInit(renewed, inbox, r.previous, 0)
		m := r.open(&step, &renewed, &chosen, &inbox, &request)
		get(m.Restore(r.ctx))
		for step < 3 {
			old := renewed
			renewed, chosen = get(old.Dup(r.ctx)), spare
			must(request.Free(), old.Free())
			request = mpi.RecvInit(renewed, inbox, r.previous, 0)
			must(request.Start(), mpi.Send(r.ctx, renewed, []int{step}, r.next, 0), chosen.Barrier(r.ctx))
			get(request.Wait(r.ctx))
			equal("the message", step, inbox[0])
			step++
			if step == 2 {
				r.dies(0)
			}
			must(m.Save(r.ctx))
		}
		must(m.Close(r.ctx))
	})
}

// The first incarnation took the messages one by one, with never many on their way. Fed from
// the log they outrun their credit, and the last is wanted first.
func TestLongLogIsFedAsFarAsTheReplacementNeeds(t *testing.T) {
	const early, late = 425, 4400
	ordeal{Config: sim.Config{Ranks: 2, Calm: true, Options: []mpi.Option{mpi.WithUnexpectedLimit(1 << 20)}}, seeds: 2}.run(t, func(r *mortal) {
		if r.me == 1 {
			for range early {
				must(mpi.Send(r.ctx, r.World, make([]byte, 1000), 0, 0))
			}
			r.recv(0, 0)
			for i := range late {
				must(mpi.Bsend(r.ctx, r.World, []byte{}, 0, 1))
				if i%100 == 0 {
					r.Sleep(10 * time.Millisecond)
				}
			}
			r.send(0, 2, 0)
			return
		}
		r.Sleep(time.Second)
		for range early {
			get(mpi.Recv(r.ctx, r.World, make([]byte, 1000), 1, 0))
		}
		r.send(1, 0, 0)
		r.recv(1, 2)
		for range late {
			get(mpi.Recv(r.ctx, r.World, []byte{}, 1, 1))
		}
		r.dies(0)
	})
}

// The replacement's own clock must not count against a goroutine that waits for news
// while another is still computing what the first incarnation had.
func TestGoroutineThatWaitsForNewsIsNoDivergence(t *testing.T) {
	ordeal{Config: sim.Config{Ranks: 2, Options: []mpi.Option{mpi.WithStartTimeout(5 * time.Second)}}, seeds: 2}.run(t, func(r *mortal) {
		if r.me == 1 {
			r.recv(0, 0)
			r.recv(0, 0)
			r.send(0, 1, 0)
			return
		}
		listener := r.Go(func() error { r.recv(1, 1); return nil })
		r.Sleep(8 * time.Second)
		r.send(1, 0, 0)
		r.dies(0)
		r.send(1, 0, 0)
		listener()
	})
}

func TestReplacementOnAnotherNode(t *testing.T) {
	ordeal{Config: sim.Config{Ranks: 4, Moves: true}, seeds: 4}.run(t, func(r *mortal) {
		local := get(r.World.SplitByNode(r.ctx))
		step := 0
		m := r.open(&step)
		get(m.Restore(r.ctx))
		for step < 6 {
			must(local.Barrier(r.ctx))
			r.confide(local.Size())
			step++
			if step%2 == 0 {
				r.dies(step / 2)
			}
			must(m.Save(r.ctx))
		}
		must(m.Close(r.ctx))
	})
}

func TestJobThatBeganFromACheckpointIsReplayed(t *testing.T) {
	const cells = 12
	count := func(r *mortal, until int) *ckpt.Manager {
		step, each := 0, cells/r.World.Size()
		block := make([]int, each)
		m := r.open()
		must(m.ProtectShared("step", &step), m.ProtectBlock("block", &block, ckpt.Block{Global: []int{cells}, Offset: []int{r.me * each}, Size: []int{each}}))
		for get(m.Restore(r.ctx)); step < until; {
			for i := range block {
				equal("a cell", step*(r.me*each+i), block[i])
				block[i] += r.me*each + i
			}
			r.confide(step)
			step++
			if step == 3 || step == 5 {
				r.dies(step / 2)
			}
			if step%2 == 0 {
				must(m.Save(r.ctx))
			}
		}
		return m
	}
	ordeal{Config: sim.Config{Ranks: 3}, earlier: func(r *mortal) { must(count(r, 2).Close(r.ctx)) }}.run(t, func(r *mortal) {
		fails(count(r, 7).Stop(r.ctx), ckpt.ErrStopped)
	})
}

func TestDeathAfterAFailedSaveAndAGoodOne(t *testing.T) {
	ordeal{}.run(t, func(r *mortal) {
		step := 0
		m := r.open(&step)
		get(m.Restore(r.ctx))
		for step < 4 {
			r.send(r.next, 0, step)
			equal("the message", step, r.recv(mpi.AnySource, 0))
			step++
			switch {
			case step == 1 && r.me == 1:
				r.Sleep(11 * time.Second)
			case step == 3:
				r.dies(int(r.seed % 2))
			}
			if err := m.Save(r.ctx); step == 1 {
				fails(err, context.DeadlineExceeded)
			} else {
				must(err)
			}
		}
		must(m.Close(r.ctx))
	})
}

func TestOnlyRankIsReplaced(t *testing.T) {
	ordeal{Config: sim.Config{Ranks: 1}, seeds: 3}.run(t, func(r *mortal) {
		step := 0
		m := r.open(&step)
		equal("restored", !r.first(), get(m.Restore(r.ctx)))
		for step < 3 {
			if step > 0 {
				equal("the message", step, r.recv(mpi.AnySource, 0))
			}
			step++
			if step < 3 {
				must(mpi.Bsend(r.ctx, r.World, []int{step}, 0, 0))
			}
			must(m.Save(r.ctx))
			r.dies(0)
		}
		must(m.Close(r.ctx))
	})
}

// Each goroutine has a communicator and a way to receive, and there is no manager.
func TestMessagesOfEveryKindAreCutShort(t *testing.T) {
	const rounds = 5
	born := func(r *sim.Rank) {
		if r.Number() == 0 && r.Incarnation() < 2 {
			r.KillAfter(time.Duration(r.Rand.IntN(20_000))*time.Microsecond<<r.Incarnation(), r.Rand.IntN(2) == 0, func() {})
		}
	}
	ordeal{Config: sim.Config{Born: born}, seeds: 4, excuses: tooLate}.run(t, func(r *mortal) {
		ways := []func(c *mpi.Comm, want []int32){
			func(c *mpi.Comm, want []int32) {
				got := make([]int32, len(want)/2)
				_, err := mpi.Recv(r.ctx, c, got, mpi.AnySource, mpi.AnyTag)
				fails(err, mpi.ErrTruncated)
				must(same(want[:len(got)], got))
			},
			func(c *mpi.Comm, want []int32) {
				message, _, err := mpi.Mprobe[int32](r.ctx, c, mpi.AnySource, 0)
				must(err)
				r.dawdle()
				got := make([]int32, len(want))
				get(message.Recv(r.ctx, got))
				must(same(want, got))
			},
			func(c *mpi.Comm, want []int32) {
				view, got := mpi.Strided(make([]int32, 2*len(want)), len(want), 1, 2), make([]int32, len(want))
				get(mpi.IrecvView(c, view, r.previous, 0).Wait(r.ctx))
				view.Pack(got)
				must(same(want, got))
			},
			func(c *mpi.Comm, want []int32) {
				got := make([]int32, len(want))
				p := mpi.RecvInit(c, got, mpi.AnySource, 0)
				must(p.Start())
				r.tests(p.Request())
				must(same(want, got))
			},
			func(c *mpi.Comm, _ []int32) {
				_, err := mpi.Recv(r.ctx, c, make([]float64, 1), r.previous, 0)
				fails(err, mpi.ErrType)
			},
		}
		var waits []func()
		for i, receive := range ways {
			parent := get(r.World.Dup(r.ctx))
			waits = append(waits, r.Go(func() error {
				for round := range rounds {
					c, n := get(parent.Dup(r.ctx)), []int{2, 100, 900, 9000}[(i+round)%4]
					sent := mpi.Isend(c, series(r.me+round, n), r.next, 0)
					r.dawdle()
					receive(c, series(r.previous+round, n))
					must(c.Free())
					get(sent.Wait(r.ctx))
					ring := series(r.me, n)
					get(mpi.SendrecvReplace(r.ctx, parent, ring, r.next, 0, mpi.AnySource, 0))
					must(same(series(r.previous, n), ring))
				}
				return nil
			}))
		}
		for _, wait := range waits {
			wait()
		}
	})
}

// A persistent wildcard is active across Restore and every Save, and in half the runs a
// claimed message is waiting too.
func TestReceivesThatArePendingAcrossSavesAreReplayed(t *testing.T) {
	ordeal{excuses: tooLate}.run(t, func(r *mortal) {
		size := r.World.Size()
		if r.Incarnation() < 2 && r.me == int(r.seed)%size {
			r.KillAfter(time.Duration(r.luck.IntN(60000))*time.Microsecond<<(4*r.Incarnation()), r.seed%2 == 0, r.unlock)
		}
		var st struct{ Step, Mood, Sent, Got int }
		inbox := make([]int, 2000)
		listen := mpi.RecvInit(r.World, inbox, mpi.AnySource, 0)
		must(listen.Start())
		m := r.open(&st, &inbox)
		get(m.Restore(r.ctx))
		say := func(to, tag int) {
			st.Mood = st.Mood*31 + 7
			out := make([]int, []int{1, 30, 2000}[uint(st.Mood)>>3%3])
			out[len(out)-1] = st.Mood
			st.Sent += st.Mood
			must(mpi.Bsend(r.ctx, r.World, out, to, tag))
		}
		for ; st.Step <= 10; st.Step++ {
			var claimed mpi.Message[int]
			if st.Step > 0 && r.seed%2 == 0 {
				var err error
				claimed, _, err = mpi.Mprobe[int](r.ctx, r.World, mpi.AnySource, st.Step)
				must(err)
			}
			r.dawdle()
			if st.Step%3 == 1 {
				must(m.Save(r.ctx))
			}
			if st.Step > 0 {
				for i := range size {
					buf := make([]int, 2000)
					var req mpi.Request
					if i == 0 && r.seed%2 == 0 {
						req = claimed.Irecv(buf)
					} else {
						req = mpi.Irecv(r.World, buf, mpi.AnySource, st.Step)
					}
					s := get(req.Wait(r.ctx))
					st.Got += buf[s.Count-1]
					st.Mood += s.Source + buf[s.Count-1]
					for tries := 0; ; tries++ {
						s, done, err := listen.Test()
						must(err)
						if done {
							st.Got += inbox[s.Count-1]
							st.Mood += s.Source + tries
							break
						}
						r.Sleep(time.Duration(1+min(tries, 100)) * 100 * time.Microsecond)
					}
					must(listen.Start())
				}
			}
			for _, to := range rand.New(rand.NewPCG(r.seed, uint64(st.Mood))).Perm(size) {
				r.dawdle()
				if st.Step < 10 {
					say(to, 0)
					say(to, st.Step+1)
				}
			}
		}
		listen.Request().Cancel()
		_, err := listen.Wait(r.ctx)
		fails(err, mpi.ErrCancelled)
		b := []int{st.Sent - st.Got}
		must(mpi.Allreduce(r.ctx, r.World, b, b, mpi.Sum))
		equal("what was sent less what was received", 0, b[0])
		must(m.Close(r.ctx))
	})
}

func same(want, got []int32) error {
	if !slices.Equal(want, got) {
		return errors.New("a message is not as it was sent")
	}
	return nil
}
