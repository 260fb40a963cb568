package stream

import (
	"os"
	"testing"

	"github.com/railyard-mpi/railyard/btl"
)

// A counter is a receiver that allocates nothing.
type counter struct {
	frames int
	place  []byte
}

func (c *counter) Frame(int, []byte, []byte)              { c.frames++ }
func (c *counter) Place(_ int, _ []byte, size int) []byte { return c.place[:size] }
func (*counter) Placing(int, []byte, int, int)            {}
func (c *counter) Placed(int, []byte, int)                { c.frames++ }

func TestNoFrameAllocates(t *testing.T) {
	j := start(t, overTCP(t, 2)).Introduce()
	greet(j, 0)
	from, to := j.Ranks[0], j.Ranks[1].Module.(*module)
	sink := &counter{place: make([]byte, defaultMaxPayload)}
	to.intake.to = sink
	for _, f := range []*btl.Frame{
		{Payload: make([]byte, 8)},
		{Payload: make([]byte, 4096), More: true},
		{Payload: make([]byte, 64<<10)},
		{Payload: make([]byte, 300<<10)},
		{Payload: make([]byte, defaultMaxPayload), Bulk: true},
	} {
		f.Header = []byte("header")
		allocations := testing.AllocsPerRun(50, func() {
			want := sink.frames + 1
			if result, err := from.Send(1, f); result == btl.Full || err != nil {
				t.Fatal(result, err)
			}
			for from.Flush(); sink.frames < want; to.Poll() {
				from.Poll()
			}
		})
		if allocations != 0 {
			t.Errorf("a frame of %d bytes makes %v allocations", len(f.Payload), allocations)
		}
	}
}

func TestCloseReleasesEveryDescriptor(t *testing.T) {
	open := func() int {
		entries, err := os.ReadDir("/proc/self/fd")
		if err != nil {
			t.Fatal(err)
		}
		return len(entries)
	}
	overTCP(t, 1)[0].Listener.Close() // Go's poller takes its own at first use.
	before := open()
	onEveryRig(t, func(t *testing.T, r rig) {
		j := start(t, r(t, 2)).Introduce()
		greet(j, 0)
		j.Ranks[1].Reset(0)
		greet(j, 1)
		j.Ranks[1].Reset(0)
		mustBeFull(j, 1)
		unstarted, err := New(&btl.Config{Size: 1}, r(t, 1)[0])
		if err != nil {
			t.Fatal(err)
		}
		unstarted.Close()
	})
	if after := open(); after != before {
		t.Errorf("%d descriptors are open, and %d were before", after, before)
	}
}
