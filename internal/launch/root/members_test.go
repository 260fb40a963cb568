package root

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/railyard-mpi/railyard/internal/launch/protocol"
)

func TestAMissingMachineIsNamed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, Config{Shares: twoEach(4), StartTimeout: time.Minute})
		own := s.join(0)
		s.join(2)
		s.join(9)
		s.fails(own, "no launcher has come for machines 1, 3 within 1m0s")
	})
}

func TestAWrongSecretEndsOnlyAStartThatLacksAMachine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lacking, whole := newStage(t, Config{Shares: twoEach(2)}), newStage(t, Config{Shares: twoEach(2)})
		own, all := lacking.join(0), []*puppet{whole.join(0)}
		lacking.WrongSecret(errors.New("connection from there"))
		whole.WrongSecret(errors.New("connection from there"))
		time.Sleep(secretGrace / 2)
		all = append(all, whole.join(1))
		lacking.fails(own, "cannot start without machine 1, and has refused a connection from there")
		whole.succeed(all...)
	})
}

func TestLaunchersWithNoNumberGetTheSameOnesEachTime(t *testing.T) {
	for _, order := range [][]int{{0, 1, 2}, {2, 0, 1}, {1, 2, 0}} {
		synctest.Test(t, func(t *testing.T) {
			s := newStage(t, Config{Shares: twoEach(3)})
			var all []*puppet
			for _, number := range order {
				l := launcher(number)
				l.Machine = protocol.AnyMachine
				all = append(all, s.admit(l))
			}
			synctest.Wait()
			for i, p := range all {
				if p.plan.Machine != order[i] {
					t.Errorf("node%d is machine %d", order[i], p.plan.Machine)
				}
			}
			s.succeed(all...)
		})
	}
}
