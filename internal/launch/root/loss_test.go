package root

import (
	"context"
	"fmt"
	"slices"
	"strings"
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
		Shares: twoEach(launchers), Recover: protocol.RecoverRestart, Vacancy: time.Hour, Inherited: view, Elected: func() {},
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
