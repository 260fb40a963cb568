package ckpt_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/ckpt"
	"github.com/railyard-mpi/railyard/mpi"
)

func TestMessagesInEveryStateComeBackInOrder(t *testing.T) {
	lengths := []int{1, 100_000, 0, 5000, 3, 200_000, 9, 9, 40}
	for _, memory := range []int{0, 1} { // with 1, they spill
		t.Run(fmt.Sprint("memory=", memory), func(t *testing.T) {
			cfg := fresh(t)
			cfg.MessageMemory = memory
			runJob(t, cfg, 3, func(r *rank) {
				posted, column := make([]int32, 200_000), make([]int32, 18)
				receives := []mpi.Request{
					mpi.Irecv(r.world, posted, mpi.AnySource, 5),
					mpi.IrecvView(r.world, mpi.Strided(column, 9, 1, 2), r.previous, 6),
				}
				r.barrier()
				var sends []mpi.Request
				for tag, n := range lengths {
					sends = append(sends, mpi.Isend(r.world, series(tag, n), r.next, tag))
				}
				must(mpi.Bsend(r.ctx, r.world, series(99, 70_000), r.next, 99))
				claimed, _, err := mpi.Mprobe[int32](r.ctx, r.world, r.previous, 1)
				must(err)
				r.expectTag(4, 3)
				<-receives[1].Done()
				// This takes the staging memory that the view has given back.
				must(mpi.SendView(r.ctx, r.world, mpi.Strided(make([]int32, 18), 9, 1, 2), r.me, 50))
				get(mpi.Recv(r.ctx, r.world, make([]int32, 9), r.me, 50))
				r.save()
				r.save()

				// The program goes on as if nothing had happened.
				must(mpi.WaitAll(r.ctx, append(sends, receives...)...))
				equal("the posted receive", series(5, 200_000)[199_000:], posted[199_000:])
				get(claimed.Recv(r.ctx, posted))
				equal("the claimed message", series(1, 100_000)[99_000:], posted[99_000:100_000])
				for _, tag := range []int{0, 2, 3, 7, 8} {
					r.expect(r.world, r.previous, tag, series(tag, lengths[tag]))
				}
				r.expect(r.world, r.previous, 99, series(99, 70_000))
			})
			for _, transport := range []string{"tcp", "^tcp"} {
				runJob(t, cfg, 3, func(r *rank) {
					early := make([]int32, 1)
					first := mpi.Irecv(r.world, early, r.previous, mpi.AnyTag)
					r.restore()
					must(mpi.Send(r.ctx, r.world, series(100, 1), r.next, 100))
					equal("the tag of a receive posted before Restore", 0, get(first.Wait(r.ctx)).Tag)
					for _, tag := range []int{1, 2, 3, 5, 6, 7, 8} {
						r.expect(r.world, r.previous, tag, series(tag, lengths[tag]))
					}
					_, err := mpi.Recv(r.ctx, r.world, make([]float32, 70_000), r.previous, mpi.AnyTag)
					fails(err, mpi.ErrType)
					r.expect(r.world, r.previous, 100, series(100, 1))
					r.expectNothing(r.world)
				}, mpi.WithTransports(transport))
			}
			for _, entry := range get(os.ReadDir(cfg.Dir)) {
				if strings.Contains(entry.Name(), "spill") {
					t.Errorf("%s was left behind", entry.Name())
				}
			}
		})
	}
}

func (r *rank) expectTag(tag, n int) {
	got, _, err := mpi.RecvSlice[int32](r.ctx, r.world, r.previous, tag)
	must(err)
	equal("the message", series(tag, n), got)
}

func TestRestoredMessagesAreSavedAgain(t *testing.T) {
	cfg := fresh(t)
	runJob(t, cfg, 2, func(r *rank) {
		send := mpi.Isend(r.world, series(r.me, 90_000), r.next, 1)
		r.save()
		get(send.Wait(r.ctx))
		r.interrupt()
	})
	runJob(t, cfg, 2, func(r *rank) {
		r.restore()
		must(mpi.Send(r.ctx, r.world, series(2, 2), r.next, 2), r.Save(r.ctx))
		r.interrupt()
	})
	runJob(t, cfg, 2, func(r *rank) {
		r.restore()
		r.expect(r.world, r.previous, 1, series(r.previous, 90_000))
		r.expect(r.world, r.previous, 2, series(2, 2))
	})
}

func TestARankThatIsEarlyTakesInAFlood(t *testing.T) {
	cfg := fresh(t)
	const messages = 2000
	runJob(t, cfg, 2, func(r *rank) {
		for tag := 0; tag < messages && r.me == 1; tag++ {
			mpi.Isend(r.world, series(tag, 300), 0, tag)
		}
		r.save()
		r.interrupt()
	}, mpi.WithUnexpectedLimit(64<<10))
	runJob(t, cfg, 2, func(r *rank) {
		r.restore()
		for tag := 0; tag < messages && r.me == 0; tag++ {
			r.expect(r.world, 1, tag, series(tag, 300))
		}
	}, mpi.WithUnexpectedLimit(64<<10))
}

func TestWhatCannotBeTakenUpAgainFailsEveryRank(t *testing.T) {
	runJob(t, fresh(t), 3, func(r *rank) {
		// Each is started on rank 1, and ended after the attempt.
		refused := func(text string, start func() mpi.Request, end func()) {
			var request mpi.Request
			if r.me == 1 {
				request = start()
			}
			fails(r.Save(r.ctx), mpi.ErrInvalid, "rank 1 cannot", text)
			if r.me != 1 {
				end()
			}
			if _, err := request.Wait(r.ctx); !errors.Is(err, mpi.ErrTruncated) {
				must(err)
			}
			r.save()
		}
		refused("synchronous send to rank 0, tag 7", func() mpi.Request { return mpi.Issend(r.world, series(7, 1), 0, 7) }, func() {
			if r.me == 0 {
				r.expect(r.world, 1, 7, series(7, 1))
			}
		})
		refused("truncated", func() mpi.Request {
			must(mpi.Send(r.ctx, r.world, series(0, 2), 1, 0))
			request := mpi.Irecv(r.world, make([]int32, 1), 1, 0)
			<-request.Done()
			return request
		}, func() {})
		refused("collective", r.world.Ibarrier, func() { get(r.world.Ibarrier().Wait(r.ctx)) })

		other := get(r.world.Dup(r.ctx))
		other.SetName("halos")
		refused("collective", other.Ibarrier, func() { get(other.Ibarrier().Wait(r.ctx)) })
		if r.me == 0 {
			must(mpi.Send(r.ctx, other, series(0, 1), 2, 4))
		}
		fails(r.Save(r.ctx), mpi.ErrInvalid, "rank 2 cannot", "tag 4 on communicator halos", "not protected")
		must(r.Protect("other", other), r.Save(r.ctx))
		r.interrupt()
	})
}

func TestAPromiseOrAFreedReceiveHoldsUpACheckpoint(t *testing.T) {
	runJob(t, fresh(t), 1, func(r *rank) {
		promise := r.world.Runtime().NewPromise()
		fails(r.Save(r.ctx), mpi.ErrInvalid, "not waited for a promise")
		promise.Complete(nil)
		get(promise.Request().Wait(r.ctx))

		mpi.Irecv(r.world, series(0, 1), 0, 3).Free(nil)
		fails(r.Save(r.ctx), mpi.ErrInvalid, "freed the request of a receive from rank 0, tag 3")
		must(mpi.Ssend(r.ctx, r.world, series(0, 1), 0, 3))
		r.save()
	})
}

// A checkpoint would take the message from the buffer, which the program may have changed.
func TestAReceiveThatIsKnownToBeCompleteHoldsUpACheckpoint(t *testing.T) {
	runJob(t, fresh(t), 1, func(r *rank) {
		for _, learn := range []func(mpi.Request){
			func(received mpi.Request) { _, _, _ = received.Peek() }, // Wait has the outcome
			func(received mpi.Request) {
				promise := r.world.Runtime().NewPromise()
				promise.After(received)
				promise.Complete(nil)
				get(promise.Request().Wait(r.ctx))
			},
		} {
			received := mpi.Irecv(r.world, series(0, 1), 0, 3)
			must(mpi.Ssend(r.ctx, r.world, series(0, 1), 0, 3))
			learn(received)
			fails(r.Save(r.ctx), mpi.ErrInvalid, "not waited for a receive from rank 0, tag 3")
			get(received.Wait(r.ctx))
		}
		r.save()
	})
}

func TestAFreedFunctionHoldsUpACheckpointWhileItRuns(t *testing.T) {
	runJob(t, fresh(t), 1, func(r *rank) {
		rt := r.world.Runtime()
		running := rt.Go(func(ctx context.Context) error {
			_, err := mpi.Recv(ctx, r.world, series(0, 1), 0, 3)
			return err
		})
		running.Free(nil)
		fails(r.Save(r.ctx), mpi.ErrInvalid, "freed a request of Go")
		must(mpi.Ssend(r.ctx, r.world, series(0, 1), 0, 3))
	})
}

func TestACutThatIsNotReachedTimesOutOnEveryRank(t *testing.T) {
	cfg := fresh(t)
	for late := range 2 {
		runJob(t, cfg, 3, func(r *rank) {
			ctx, cancel := context.WithTimeout(r.ctx, 20*time.Millisecond)
			defer cancel()
			if r.me == late {
				r.barrier() // which the others reach when they have given up
				ctx = r.ctx
			}
			fails(r.Save(ctx), context.DeadlineExceeded, "attempt 1", fmt.Sprint("waits for rank ", late))
			if r.me != late {
				r.barrier()
			}
			r.save()
		})
	}
	cfg.Timeout = time.Millisecond
	runJob(t, cfg, 2, func(r *rank) {
		if r.me == 0 {
			fails(r.Save(r.ctx), context.DeadlineExceeded, "waits for rank 1")
		}
		r.barrier()
	})
}

func TestOtherGoroutinesWaitForTheSave(t *testing.T) {
	cfg := fresh(t)
	protect := func(r *rank, during func()) {
		must(r.ProtectFile("during", writing(during), ignoring))
	}
	runJob(t, cfg, 2, func(r *rank) {
		got, sent := make(chan []int32), make(chan error)
		go func() {
			message, _, _ := mpi.RecvSlice[int32](r.ctx, r.world, r.previous, 1)
			got <- message
		}()
		protect(r, func() {
			held := mpi.Isend(r.world, series(1, 1), r.next, 1)
			_, done, _ := held.Test()
			equal("the completion of a send during the save", false, done)
			go func() { _, err := held.Wait(r.ctx); sent <- err }()
			fails(r.Save(r.ctx), mpi.ErrInvalid, "another call")
		})
		r.save()
		must(<-sent)
		equal("the message", series(1, 1), <-got)
	})
	runJob(t, cfg, 2, func(r *rank) {
		protect(r, nil)
		r.restore()
		r.expectNothing(r.world)
	})
}

func TestHooksRunAroundSavesAndRestarts(t *testing.T) {
	runJob(t, fresh(t), 2, func(r *rank) {
		var calls []string
		var refusal error
		for _, name := range []string{"a", "b"} {
			must(r.AddHooks(ckpt.Hooks{
				Before: func(ctx context.Context) error {
					calls = append(calls, "before "+name)
					return errors.Join(r.world.Barrier(ctx), map[string]error{"a": refusal}[name])
				},
				Continue: func() { calls = append(calls, "continue "+name) },
				Restart:  func() { calls = append(calls, "restart "+name) },
			}))
		}
		r.save()
		r.restore()
		equal("the calls", []string{"before b", "before a", "continue a", "continue b", "restart a", "restart b"}, calls)
		if r.me == 1 {
			refusal = fmt.Errorf("%w: not now", mpi.ErrInvalid)
		}
		fails(r.Save(r.ctx), mpi.ErrInvalid, "not now")
	})
}

func TestMessagesAreNotRestoredIntoAJobThatHasThem(t *testing.T) {
	cfg := fresh(t)
	for _, begin := range []func(*rank){
		func(r *rank) {
			must(mpi.Send(r.ctx, r.world, series(1, 3), r.next, 1))
			r.save()
		},
		(*rank).restore,
	} {
		runJob(t, cfg, 2, func(r *rank) {
			begin(r)
			r.cannotRestore(ckpt.ErrMismatch, "delivered twice")
			r.expect(r.world, r.previous, 1, series(1, 3))
			r.expectNothing(r.world)
		})
	}
}
