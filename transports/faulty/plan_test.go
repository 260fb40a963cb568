package faulty_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/transports/faulty"
)

func ExampleParse() {
	plan, err := faulty.Parse("Drop = 1%, delay=0.1, lag=5 ms, seed=7")
	fmt.Println(plan, err)
	// Output: drop=0.01,delay=0.1,lag=5ms,seed=7 <nil>
}

func TestParseSetsEveryField(t *testing.T) {
	got, err := faulty.Parse(" DROP=.1,dup=.2,,reorder=.3,corrupt=.4,delay=50 %,silence=.6,error=1,lag=1MS,outage=2s,seed=9,")
	want := faulty.Plan{
		Drop: .1, Dup: .2, Reorder: .3, Corrupt: .4, Delay: .5, Silence: .6, Error: 1,
		Lag: time.Millisecond, Outage: 2 * time.Second, Seed: 9,
	}
	if got != want || err != nil {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func TestDurationsMayBeSpelledOut(t *testing.T) {
	got, err := faulty.Parse("lag=500 msec, outage=2 Minutes")
	if want := (faulty.Plan{Lag: 500 * time.Millisecond, Outage: 2 * time.Minute}); got != want || err != nil {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func TestABadPlanShowsTheAcceptedForms(t *testing.T) {
	for _, text := range []string{
		"drop", "drop=", "=1", "lose=0.1", "drop=1.5", "drop=-1", "drop=NaN", "drop=101%", "drop=0,drop=0",
		"delay=5ms", "lag=5", "lag=-1s", "outage=2h", "seed=-1", "seed=0.5", strings.Repeat(",", 2000),
	} {
		if plan, err := faulty.Parse(text); err == nil || !strings.Contains(err.Error(), "drop=0.01") {
			t.Errorf("Parse(%q) = %v, %v", text, plan, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("drop=0.01,dup=1%,lag=3us,seed=7")
	f.Fuzz(func(t *testing.T, text string) {
		plan, err := faulty.Parse(text)
		if err != nil {
			return
		}
		if again, err := faulty.Parse(plan.String()); again != plan || err != nil {
			t.Errorf("%v was read back as %v, %v", plan, again, err)
		}
	})
}
