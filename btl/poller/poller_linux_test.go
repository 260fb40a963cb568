package poller

import (
	"testing"

	"go.uber.org/goleak"
	"golang.org/x/sys/unix"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// watched returns a poller, a socket that it watches under the id 7, and its peer.
func watched(t *testing.T, wake func()) (p *Poller, near, far int) {
	p, err := New(wake)
	must(t, err)
	t.Cleanup(p.Close)
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	must(t, err)
	t.Cleanup(func() { unix.Close(fds[0]); unix.Close(fds[1]) })
	must(t, p.Add(fds[0], 7))
	return p, fds[0], fds[1]
}

func move(t *testing.T, call func(int, []byte) (int, error), fd int) {
	t.Helper()
	_, err := call(fd, []byte{1})
	must(t, err)
}

func TestReadyTellsWhatADescriptorIsReadyFor(t *testing.T) {
	p, near, far := watched(t, func() { t.Error("woken without Arm") })
	expect := func(readable, writable bool) {
		t.Helper()
		events := p.Ready()
		if (len(events) == 1) != (readable || writable) {
			t.Fatalf("got %v", events)
		}
		for _, e := range events {
			if e.ID() != 7 || e.Readable() != readable || e.Writable() != writable {
				t.Errorf("got %+v", e)
			}
		}
	}
	expect(false, false)
	must(t, p.WatchWrites(near, 7, true))
	expect(false, true)
	move(t, unix.Write, far)
	expect(true, true)
	must(t, p.WatchWrites(near, 7, false))
	expect(true, false)
	must(t, p.Remove(near))
	expect(false, false)
}

func TestEachArmGivesOneWakeAndNoneComesOtherwise(t *testing.T) {
	const rounds = 200
	wakes := make(chan struct{}, 10*rounds)
	p, near, far := watched(t, func() { wakes <- struct{}{} })
	for range rounds {
		if p.Arm() {
			t.Fatal("busy with nothing to read")
		}
		move(t, unix.Write, far)
		<-wakes
		move(t, unix.Read, near)

		p.Arm()
		p.Disarm()
		move(t, unix.Write, far)
		if ready(p.outer, make([]Event, 1)) > 0 || len(wakes) > 0 {
			t.Fatal("a packet woke a poller that was disarmed")
		}
		if !p.Arm() {
			t.Fatal("not busy with something to read")
		}
		move(t, unix.Read, near)
	}
}

func TestBadCallsAreErrorsAndHarmNoOtherPoller(t *testing.T) {
	if _, err := New(nil); err == nil {
		t.Error("New took a nil function")
	}
	closed, _, spare := watched(t, func() {})
	for _, id := range []int{-1, 1 << 31} {
		if closed.Add(spare, id) == nil {
			t.Errorf("Add took the id %d", id)
		}
	}
	closed.Close()
	p, _, far := watched(t, func() {}) // It gets the descriptors' numbers that were just freed.
	move(t, unix.Write, far)
	closed.Close()
	if closed.Add(spare, 1) == nil || len(closed.Ready()) != 0 || len(p.Ready()) != 1 {
		t.Error("a closed poller reached into the next")
	}
}
