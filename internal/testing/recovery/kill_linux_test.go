package recovery

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/internal/launch"
)

func seeded(t *testing.T) *rand.Rand {
	t.Helper()
	seed := uint64(time.Now().UnixNano())
	if text := os.Getenv("TEST_SEED"); text != "" {
		var err error
		if seed, err = strconv.ParseUint(text, 10, 64); err != nil {
			t.Fatal(err)
		}
	}
	t.Logf("TEST_SEED=%d repeats the choice of victims and moments", seed)
	return rand.New(rand.NewPCG(seed, 0))
}

func times(short, long int) int {
	if os.Getenv("TEST_LONG") != "" {
		return long
	}
	return short
}

// together is a fall-back for a death while all ranks were saving or had finished, or before the
// rank had gone far enough from its checkpoint for a replacement to be held to that.
var together = regexp.MustCompile(`died while the job was (saving|leaving)|had left|left before|may be out of step`)

// varied starts a job on one node or on four, over shared memory or TCP, with
// frequent checkpoints or none.
func varied(t *testing.T, e example, round int, took time.Duration) *job {
	t.Helper()
	interval := took / 4
	if round%5 == 4 {
		interval = 0
	}
	return start(t, e, func(c *launch.Config) {
		if round%3 == 1 {
			c.Nodes = []string{"a", "b", "c", "d"}
		}
	}, fmt.Sprint("RAILYARD_CKPT_INTERVAL=", interval), "RAILYARD_CKPT_FLUSH=1")
}

func TestOnlyTheKilledRankGoesBack(t *testing.T) {
	for _, e := range []example{heat, farm} {
		t.Run(e.name, func(t *testing.T) {
			random := seeded(t)
			want, took := undisturbed(t, e)
			kills, fallBacks := 0, map[string]int{}
			for round := 0; kills < times(2, 200); round++ {
				victim := kills % ranks
				j := varied(t, e, round, took)
				time.Sleep(time.Duration(random.Int64N(int64(took))))
				j.kill(victim, 0)
				j.expect(want)
				if why := j.fellBack(); why != "" {
					fallBacks[together.FindString(why)]++
					if !together.MatchString(why) {
						t.Fatalf("it fell back:\n%s", j)
					}
				} else if len(j.lives(victim)) == 1 {
					took -= took / 10 // it had ended, so the first run was slow
					continue
				} else {
					j.checkSurvivors(victim)
				}
				kills++
			}
			t.Logf("%d kills; the fall-backs were %v", kills, fallBacks)
		})
	}
}

// checkSurvivors fails unless the other ranks have had one process each, and rank 0,
// if it is among them, has reported no step twice.
func (j *job) checkSurvivors(victims ...int) {
	j.Helper()
	for rank := range ranks {
		if lives := j.lives(rank); !slices.Contains(victims, rank) && len(lives) != 1 {
			j.Fatalf("rank %d has had the processes %v\n%s", rank, lives, j)
		}
	}
	steps := regexp.MustCompile(`(?m)^iteration +\d+|^resumed`).FindAllString(j.String(), -1)
	if !slices.Contains(victims, 0) && (!slices.IsSorted(steps) || len(slices.Compact(slices.Clone(steps))) < len(steps) || slices.Contains(steps, "resumed")) {
		j.Fatalf("rank 0 has gone back\n%s", j)
	}
}

func TestTwoDeathsAndADeathDuringRecovery(t *testing.T) {
	for _, e := range []example{heat, farm} {
		t.Run(e.name, func(t *testing.T) {
			random := seeded(t)
			want, took := undisturbed(t, e)
			endings := map[string]int{}
			for round := range times(2, 40) {
				j, first := varied(t, e, round, took), random.IntN(ranks)
				time.Sleep(time.Duration(random.Int64N(int64(took))))
				second, how := (first+1+random.IntN(ranks-1))%ranks, "two at once"
				j.kill(first, 0)
				if round%2 == 0 {
					j.kill(second, 0)
				} else if j.until(func() bool { return len(j.lives(first)) > 1 }) {
					time.Sleep(time.Duration(random.Int64N(int64(40 * time.Millisecond))))
					how = "another during recovery"
					if round%4 == 1 {
						how, second = "the replacement during recovery", first
						j.kill(first, 1)
					} else {
						j.kill(second, 0)
					}
				}
				j.expect(want)
				if j.fellBack() == "" {
					j.checkSurvivors(first, second)
					endings[how+": replayed"]++
				} else {
					endings[how+": fell back"]++
				}
			}
			t.Log(endings)
		})
	}
}

func TestLostNodeIsRebuiltFromRedundancy(t *testing.T) {
	want, _ := undisturbed(t, heat)
	// The log is what makes saves due, so that they come at known steps.
	j := start(t, heat, func(c *launch.Config) { c.Nodes = []string{"a", "b", "c", "d"} },
		"RAILYARD_REPLAY_MEMORY=20MiB", "RAILYARD_CKPT_FLUSH=0")
	if !j.until(func() bool { return strings.Contains(j.String(), "iteration   1200") }) {
		t.Fatalf("%v\n%s", j.err, j)
	}
	j.signal(0, 0, syscall.SIGSTOP)
	if err := os.RemoveAll(filepath.Join(j.dir, "cache", "a")); err != nil {
		t.Fatal(err)
	}
	j.kill(0, 0)
	j.expect(want)
	if !together.MatchString(j.fellBack()) {
		j.checkSurvivors(0)
	}
	if !strings.Contains(j.String(), "resumed at iteration") {
		t.Errorf("no checkpoint was read\n%s", j)
	}
}

func TestRankThatDiesEveryTimeEndsTheJob(t *testing.T) {
	doomed := farm
	doomed.args = []string{"-kill", "2"}
	j := start(t, doomed, func(c *launch.Config) { c.ReplayTries = 3 })
	<-j.ended
	f, ok := errors.AsType[*launch.Failure](j.err)
	if !ok || f.Rank != 2 || !strings.Contains(f.Reason, "giving up after 3 replacements") || len(j.lives(2)) != 4 {
		t.Errorf("%v, after the processes %v\n%s", j.err, j.lives(2), j)
	}
}
