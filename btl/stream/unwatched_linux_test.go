package stream

import (
	"testing"

	"github.com/railyard-mpi/railyard/internal/testing/railtest"
)

// startUnwatched returns a job in which rank 1 has read rank 0's frames so often that it does not watch for them.
func startUnwatched(t *testing.T, r rig) (*railtest.Job, *module) {
	j := start(t, r(t, 2)).Introduce()
	greet(j, 0)
	m := j.Ranks[1].Module.(*module)
	for range 2 * unwatchAfter {
		had := len(j.Ranks[1].Log().Frames)
		j.Send(0, 1, note("spin"))
		for len(j.Ranks[1].Log().Frames) == had {
			m.Poll()
		}
	}
	if len(m.unwatched) != 1 {
		t.Fatalf("%d links are unwatched", len(m.unwatched))
	}
	return j, m
}

func TestALinkThatWasUnwatchedWakesItsModule(t *testing.T) {
	for _, r := range []rig{overTCP, overTLS} {
		j, m := startUnwatched(t, r)
		j.Ranks[1].Paused = true
		j.Send(0, 1, note("asleep"))
		j.Until("Arm to find the frame", m.Arm)
	}
}

func TestALinkThatHasCooledIsWatchedAgain(t *testing.T) {
	j, m := startUnwatched(t, overTCP)
	for range warmPolls + coldSweep {
		m.Poll()
	}
	had := len(j.Ranks[1].Log().Frames)
	j.Send(0, 1, note("cold"))
	for len(j.Ranks[1].Log().Frames) == had {
		m.Poll()
	}
	if len(m.unwatched) != 0 {
		t.Error("it is still unwatched")
	}
}
