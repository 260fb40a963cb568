package status

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got error %v, want one with %q", err, part)
	}
}

// serving starts a launcher's end that takes itself for the given user's.
func serving(t *testing.T, user int, report func(context.Context) (Report, error)) (job Job, stop func()) {
	t.Helper()
	l, err := listen()
	if err != nil {
		t.Fatal(err)
	}
	stop = serve(l, user, report)
	t.Cleanup(stop)
	return Job{PID: os.Getpid(), socket: l.Addr().String()}, stop
}

func TestALauncherIsFoundByItsProcessWhileItServes(t *testing.T) {
	want := reportOf(answering(t, receive(0)), Rank{State: Left})
	stop, err := Serve(func(context.Context) (Report, error) { return want, nil })
	if err != nil {
		t.Fatal(err)
	}
	got, err := Ask(t.Context(), os.Getpid())
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
	stop()
	_, err = Ask(t.Context(), os.Getpid())
	wantError(t, err, "is no railyard run of this user")
}

func TestNeitherEndTalksToAnotherUser(t *testing.T) {
	me := os.Geteuid()
	job, _ := serving(t, me+1, func(context.Context) (Report, error) { return Report{}, nil })
	conn, err := net.Dial("unix", job.socket)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if got, _ := io.ReadAll(conn); len(got) > 0 {
		t.Errorf("a stranger was told %s", got)
	}
	_, err = job.ask(t.Context(), me+1)
	wantError(t, err, fmt.Sprint("belongs to user ", me))
	if _, ok := jobOf(fmt.Sprintf("0: 2 0 1 "+nameForm, me+1, os.Getpid(), "word")); ok {
		t.Error("another user's job is listed")
	}
}

func TestALauncherThatDoesNotAnswerIsNamed(t *testing.T) {
	asked := make(chan struct{})
	hanging := func(ctx context.Context) (Report, error) {
		asked <- struct{}{}
		<-ctx.Done()
		return Report{}, ctx.Err()
	}
	job, stop := serving(t, os.Geteuid(), hanging)
	go func() { <-asked; stop() }()
	_, err := job.ask(t.Context(), os.Geteuid())
	wantError(t, err, "ended before it had answered")

	job, _ = serving(t, os.Geteuid(), hanging)
	ctx, cancel := context.WithCancel(t.Context())
	go func() { <-asked; cancel() }()
	_, err = job.ask(ctx, os.Geteuid())
	wantError(t, err, "did not answer")
}
