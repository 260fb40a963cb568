package bml

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/btl"
)

// giving returns a configuration whose policy always gives the same priorities.
func giving(priorities ...int) Config {
	return Config{Policy: func(Pair, []RailState) []int { return priorities }}
}

func TestAPolicySetsWhichPathsAreActiveAndTheOrderOfTheRest(t *testing.T) {
	s := tellWith(t, giving(math.MinInt, 0, math.MaxInt), network("a", 3), network("b", 2), network("c", 1))
	s.roles(1, "standby, standby, active")
	s.route()
	s.fail("c", 1, btl.ScopePath)
	s.roles(1, "standby, active, down")
	s.fail("b", 1, btl.ScopePath)
	s.roles(1, "active, down, down")
	s.interest = Sending
	s.pass(time.Second)
	s.roles(1, "standby, standby, active")
}

func TestAPathThatThePolicyChoseFailsOverWhenItIsSilent(t *testing.T) {
	s := tellWith(t, giving(0, 1), network("a", 2), network("b", 1))
	s.interest = Sending
	s.pass(time.Second)
	s.links["b"].mute = true
	s.pass(time.Second)
	s.roles(1, "active, down")
}

func TestEqualPrioritiesFromAPolicyStripe(t *testing.T) {
	s := tellWith(t, giving(7, 7), network("a", 2), network("b", 1))
	if !s.route().Striped() {
		t.Error("the route is not striped")
	}
}

func TestAPolicyIsAskedOnceAndOnlyWhereThereIsAChoice(t *testing.T) {
	var asked []string
	answer := []int{0, 1}
	policy := func(pair Pair, rails []RailState) []int {
		asked = append(asked, fmt.Sprint(pair, " ", rails[0].Name, " ", rails[1].Name, " of ", len(rails)))
		slices.Reverse(rails) // they are its own to change
		return answer
	}
	a, b := network("a", 2), network("b", 1)
	s := tellWith(t, Config{Node: "here", Policy: policy}, a, sharedMemory("xpmem"), b)
	s.add(cardOf(0, "here", a, b))
	s.roles(0, "active, unreachable, standby")
	s.roles(2, "active, unreachable, unreachable")
	s.roles(1, "standby, memory only, active")
	answer[0] = 2
	s.route()
	s.roles(1, "standby, memory only, active")

	s.RemovePeer(1)
	s.add(cardOf(1, "elsewhere", a, b))
	s.roles(1, "active, unreachable, standby")
	if want := []string{"{0 1 here b} a b of 2", "{0 1 here elsewhere} a b of 2"}; !slices.Equal(asked, want) {
		t.Errorf("it was asked %q, want %q", asked, want)
	}
}

func TestAPolicyThatGivesNonsenseIsLoggedOnceAndIgnored(t *testing.T) {
	for name, cfg := range map[string]Config{
		"too few":  giving(1),
		"too many": giving(0, 1, 2),
		"none":     giving([]int{}...),
		"panic":    {Policy: func(Pair, []RailState) []int { panic("no choice") }},
	} {
		t.Run(name, func(t *testing.T) {
			a, b := network("a", 2), network("b", 1)
			s := tellWith(t, cfg, a, b)
			s.RemovePeer(2)
			s.add(cardOf(2, "c", a, b))
			s.roles(1, "active, standby")
			s.roles(2, "active, standby")
			s.logged("the rail policy failed, so the rails keep their own priorities")
		})
	}
}

func TestRemoteMemoryFollowsThePolicy(t *testing.T) {
	for _, c := range []struct {
		priorities []int
		want       []string
	}{
		{nil, []string{"shm", "xpmem"}},
		{[]int{1, 0}, []string{"shm", "xpmem"}},
		{[]int{1, 1}, []string{"shm", "rdma", "xpmem"}},
		{[]int{0, 1}, []string{"rdma"}},
	} {
		shm, rdma := network("shm", 2), network("rdma", 1)
		shm.memory, rdma.memory = new(fakeMemory), new(fakeMemory)
		s := tellWith(t, giving(c.priorities...), shm, rdma, sharedMemory("xpmem"))
		var got []string
		for p := range s.route().MemoryPaths() {
			got = append(got, p.Rail())
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("with the priorities %v, got %q, want %q", c.priorities, got, c.want)
		}
		s.logged()
	}
}
