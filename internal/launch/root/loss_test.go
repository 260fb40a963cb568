package root

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/railyard-mpi/railyard/internal/launch/link"
	"github.com/railyard-mpi/railyard/internal/launch/protocol"
)

func twoEach(machines int) []int { return slices.Repeat([]int{2}, machines) }

func TestRanksMoveOnlyOnceTheOldOnesAreSureToHaveGone(t *testing.T) {
	for _, recovery := range []protocol.Recovery{protocol.RecoverRestart, protocol.RecoverReplay} {
		synctest.Test(t, func(t *testing.T) {
			s := newStage(t, Config{Shares: twoEach(3), Recover: recovery})
			all := s.joinAll(5)
			synctest.Wait()
			s.cutOff(all[1])
			time.Sleep(timing.Margin - time.Millisecond)
			if all[3].running() != 0 {
				t.Errorf("%s: a spare has taken over within the margin", recovery)
			}
			time.Sleep(time.Second)
			s.Lose(all[2].session, link.ErrGone)
			synctest.Wait()
			if all[3].running() != 2 || all[4].running() != 2 || all[3].plan.First != 2 || all[4].plan.First != 4 {
				t.Errorf("%s: the spares have the plans %v and %v", recovery, all[3].plan, all[4].plan)
			}
			s.succeed(all[0], all[3], all[4])
		})
	}
}

func TestALostMachineIsWaitedForOnlySoLong(t *testing.T) {
	for _, recovery := range []protocol.Recovery{protocol.RecoverRestart, protocol.RecoverReplay} {
		synctest.Test(t, func(t *testing.T) {
			s := newStage(t, Config{Shares: twoEach(2), Recover: recovery, Vacancy: time.Minute})
			all := s.joinAll(2)
			synctest.Wait()
			s.Lose(all[1].session, link.ErrGone)
			s.fails(all[0], "no launcher has come for machine 1 within 1m0s")
		})
	}
}

func TestTheSurvivorsOfALostMachineGoOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, Config{Shares: twoEach(2), Recover: protocol.RecoverContinue})
		all := s.joinAll(3)
		synctest.Wait()
		s.Lose(all[1].session, link.ErrGone)
		synctest.Wait()
		s.succeed(all[0], all[2])
		if want := "railyard: ranks 2-3 were lost with machine 1 (node1 at 10.0.0.1), whose launcher has gone; the job goes on\n"; !strings.HasSuffix(all[0].said, want) {
			t.Errorf("it said %q", all[0].said)
		}
	})
}

// For every way of splitting up to five launchers in two, the old root's side has a root, and the
// other elects one.
func TestExactlyOneSideOfASplitGoesOn(t *testing.T) {
	for launchers := 2; launchers <= 5; launchers++ {
		for kept := 1; kept < launchers; kept++ {
			t.Run(fmt.Sprint(kept, " of ", launchers), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					old := newStage(t, Config{Shares: twoEach(launchers), Recover: protocol.RecoverRestart, Vacancy: time.Hour})
					all := old.joinAll(launchers)
					synctest.Wait()
					old.cutOff(all[kept:]...)

					heir := newStage(t, inheriting(launchers, func(int) bool { return false }))
					own := heir.join(kept)
					for number := kept + 1; number < launchers; number++ {
						heir.join(number)
					}
					const goesOn, stops = "no launcher has come", "this machine is cut off"
					if 2*kept >= launchers {
						old.fails(all[0], goesOn)
						heir.fails(own, stops)
					} else {
						old.fails(all[0], stops)
						heir.fails(own, goesOn)
					}
				})
			})
		}
	}
}

func inheriting(launchers int, gone func(number int) bool) Config {
	view := &protocol.View{History: protocol.History{Began: time.Now()}}
	for number := range launchers {
		view.Launchers = append(view.Launchers, launcher(number))
	}
	return Config{
		Shares: twoEach(launchers), Recover: protocol.RecoverRestart, Vacancy: time.Hour, Inherited: view,
		Gone: func(_ context.Context, l protocol.Launcher) bool { return gone(l.Machine) },
	}
}

func TestOneSurvivorIsEnoughWhereTheOthersAreProvedDead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, inheriting(3, func(number int) bool { return number != 2 }))
		own := s.join(2)
		synctest.Wait()
		others := []*puppet{s.join(7), s.join(8)}
		synctest.Wait()
		if own.plan.First != 4 || own.plan.History.Restarts != 1 {
			t.Errorf("its plan is %+v", own.plan)
		}
		s.succeed(own, others[0], others[1])
	})
}

// Each of these leaves the other side of a split with a majority.
func TestARootWithoutItsMajorityStops(t *testing.T) {
	for name, split := range map[string]func(*stage, []*puppet){
		"newcomers are no votes": func(s *stage, all []*puppet) {
			time.AfterFunc(time.Second, func() {
				for number := range 3 {
					s.join(10 + number)
				}
			})
			s.cutOff(all[1:]...)
		},
		"an ally dies after a tie": func(s *stage, all []*puppet) {
			s.cutOff(all[2:]...)
			time.Sleep(time.Second)
			s.Lose(all[1].session, link.ErrGone)
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newStage(t, Config{Shares: twoEach(4), Recover: protocol.RecoverRestart, Vacancy: time.Hour})
				all := s.joinAll(4)
				synctest.Wait()
				split(s, all)
				s.fails(all[0], "this machine is cut off")
			})
		})
	}
}

func TestLossesOneAfterAnotherAreNoMajority(t *testing.T) {
	for _, numbers := range [][]int{{1, 1, 1, 1}, {1, 2, 3, 4}} {
		synctest.Test(t, func(t *testing.T) {
			s := newStage(t, Config{Shares: twoEach(2), Recover: protocol.RecoverRestart})
			own := s.join(0)
			for _, number := range numbers[:3] {
				other := s.join(number)
				time.Sleep(time.Second)
				s.cutOff(other)
				time.Sleep(timing.Margin + time.Second)
			}
			last := s.join(numbers[3])
			synctest.Wait()
			s.succeed(own, last)
		})
	}
}

func TestANewRootWaitsOutALauncherThatMayHaveHeardTheOld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, inheriting(4, func(number int) bool { return number == 0 }))
		all := []*puppet{s.join(1), s.join(2), s.join(10), s.join(13)}
		time.Sleep(timing.Silence + timing.Margin - time.Millisecond)
		if all[0].running() > 0 {
			t.Error("ranks run while those of machine 3 may")
		}
		time.Sleep(time.Second)
		s.succeed(all...)
	})
}

func TestTheWaitForALauncherHasItsLimitWhateverIsLostMeanwhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, Config{Shares: twoEach(3), Recover: protocol.RecoverRestart, Vacancy: time.Minute})
		all := s.joinAll(3)
		synctest.Wait()
		s.Lose(all[1].session, link.ErrGone)
		// When the limit comes, one machine has just been filled, and the other has yet to be vacated.
		time.AfterFunc(time.Minute-time.Second, func() { s.join(11) })
		time.Sleep(time.Minute - timing.Silence - timing.Margin/2)
		s.cutOff(all[2])
		s.fails(all[0], "no launcher has come for machine 2")
	})
}

func TestALostMachineIsBlamedAndNotThePeerThatNoticed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, Config{Shares: twoEach(2)})
		all := s.joinAll(2)
		synctest.Wait()
		all[1].silent.Store(true)
		all[0].report(protocol.Aborted{Rank: 0, Code: 1, Spared: true})
		synctest.Wait()
		s.Lose(all[1].session, link.ErrGone)
		s.fails(all[0], "rank 2 was lost with machine 1")
	})
}

func TestOutputThatIsLostFailsTheJob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, Config{Shares: []int{1, 1}})
		all := s.joinAll(2)
		synctest.Wait()
		all[1].report(protocol.Exited{Rank: 1, Spared: true})
		s.Lose(all[1].session, link.ErrGone)
		s.fails(all[0], "the last of the output was lost with machine 1")
	})
}

func TestAJobGoesOnWhenItsSuspendedLauncherIsKilled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, Config{Shares: twoEach(2), Recover: protocol.RecoverContinue})
		all := s.joinAll(2)
		synctest.Wait()
		all[1].report(protocol.Signalled{Signal: syscall.SIGTSTP})
		s.Lose(all[1].session, link.ErrGone)
		synctest.Wait()
		if !slices.Equal(all[0].signals, []syscall.Signal{syscall.SIGTSTP, syscall.SIGCONT}) {
			t.Errorf("the other ranks have had %v", all[0].signals)
		}
		s.succeed(all[0])
	})
}

func TestASpareKnowsNotToRestartAJobThatIsEnding(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, Config{Shares: twoEach(1), Recover: protocol.RecoverRestart, SaveTime: time.Minute})
		all := s.joinAll(2)
		synctest.Wait()
		all[0].report(protocol.Saving{Any: true})
		all[0].report(protocol.Signalled{Signal: syscall.SIGTERM})
		synctest.Wait()
		if !all[1].final.Load() {
			t.Error("it has not been told")
		}
		s.fails(all[0], "had not stopped after 1m0s")
	})
}

func TestARootThatIsEnoughByItselfWaitsToBeSummoned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, Config{Shares: twoEach(1), Recover: protocol.RecoverRestart, Summonable: true})
		own := s.join(0)
		time.Sleep(time.Second)
		s.Summon([]string{"there"})
		<-s.done
		if own.plan.Ranks != 0 || own.finish != nil {
			t.Errorf("it has had %+v and %+v", own.plan, own.finish)
		}
	})
}

func TestEveryJobEndsWhateverBefallsItsLaunchers(t *testing.T) {
	for seed := range uint64(400) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			recovery := []protocol.Recovery{protocol.RecoverNone, protocol.RecoverContinue, protocol.RecoverRestart, protocol.RecoverReplay}[seed%4]
			s := newStage(t, Config{Shares: twoEach(3), Recover: recovery, Vacancy: time.Minute})
			all := s.joinAll(3)
			for range 20 {
				p := all[random.IntN(len(all))]
				switch event := random.IntN(8); {
				case event == 0 && p != all[0]:
					p.silent.Store(true)
					why := []error{link.ErrGone, errors.New("is silent")}[random.IntN(2)]
					time.AfterFunc(time.Duration(random.IntN(3))*time.Second, func() { s.Lose(p.session, why) })
				case event == 1:
					all = append(all, s.join(len(all)))
				case event == 2:
					all[0].report(protocol.Call{Service: protocol.Report})
				case event == 3:
					synctest.Wait()
					p.crashOne()
				default:
					time.Sleep(time.Duration(random.IntN(3000)) * time.Millisecond)
				}
			}
			for range 100 {
				for _, p := range all {
					p.succeed()
				}
				time.Sleep(10 * time.Second)
			}
			select {
			case <-s.done:
			default:
				t.Fatalf("seed %d hangs:\n%s", seed, all[0].said)
			}
		})
	}
}
