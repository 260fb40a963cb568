package inbox

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/railyard-mpi/railyard/btl"
)

// A recorder is the target of an inbox.
type recorder struct {
	btl.Sink
	calls []string
	wakes int
}

func (r *recorder) note(format string, args ...any) {
	r.calls = append(r.calls, fmt.Sprintf(format, args...))
}

func (r *recorder) Frame(from int, header, payload []byte) {
	r.note("frame %d %s %.8s", from, header, payload)
}
func (r *recorder) Done(token btl.Token, err error) { r.note("done %d %v", token, err) }
func (r *recorder) Room(rank int)                   { r.note("room %d", rank) }
func (r *recorder) Fail(rank int, err error)        { r.note("fail %d %v", rank, err) }

func newInbox() (*Inbox, btl.Sink, *recorder) {
	in, r := new(Inbox), new(recorder)
	in.Init(func() { r.wakes++ })
	return in, in.Sink(r), r
}

func TestCallsAreDeliveredInOrderWithTheirOwnCopyOfEachFrame(t *testing.T) {
	in, sink, r := newInbox()
	payload := []byte("one")
	sink.Frame(1, []byte("h"), payload)
	copy(payload, "two")
	sink.Room(2)
	sink.Frame(2, []byte("hh"), payload)
	sink.Done(7, nil)
	sink.Fail(1, errors.New("reset"))
	in.Forget(2)
	if !in.Waiting() || r.calls != nil {
		t.Fatalf("waiting %v, and %q came early", in.Waiting(), r.calls)
	}
	in.Deliver()
	in.Deliver()
	want := []string{"frame 1 h one", "room -1", "frame -1 hh two", "done 7 <nil>", "fail 1 reset"}
	if !slices.Equal(r.calls, want) || in.Waiting() {
		t.Errorf("got %q, want %q", r.calls, want)
	}
}

func TestNoPlaceIsGiven(t *testing.T) {
	in, sink, _ := newInbox()
	place := sink.Place(1, nil, 8)
	sink.Placing(1, nil, 8, 4)
	sink.Placed(1, nil, 8)
	if place != nil || in.Waiting() {
		t.Errorf("the place is %v, and a call waits: %v", place, in.Waiting())
	}
}

func TestOnlyTheFirstCallAfterArmWakes(t *testing.T) {
	in, sink, r := newInbox()
	busyBefore := in.Arm()
	sink.Room(1)
	sink.Room(1)
	busyAfter := in.Arm()
	sink.Room(1)
	if busyBefore || !busyAfter || r.wakes != 1 {
		t.Errorf("busy before: %v; after: %v; woken %d times", busyBefore, busyAfter, r.wakes)
	}
}

func TestFramesBlockAtTheLimitUntilDeliverOrClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in, sink, r := newInbox()
		go func() {
			for range 10 {
				sink.Frame(1, nil, make([]byte, Limit/2))
			}
		}()
		for round := 1; round <= 2; round++ {
			synctest.Wait()
			sink.Done(1, nil)
			in.Deliver()
			if len(r.calls) != 3*round {
				t.Errorf("%d calls after %d deliveries, of two frames and a Done each", len(r.calls), round)
			}
		}
		in.Close()
		synctest.Wait()
		if in.Waiting() {
			t.Error("a call waits after Close")
		}
	})
}
