package step

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/railyard-mpi/railyard/internal/launch/pmi"
)

// inherited returns a descriptor such as a starter leaves to its task, and the starter's end.
func inherited(t *testing.T) (fd int, starter *os.File) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		t.Fatal(err)
	}
	unix.CloseOnExec(fds[1])
	starter = os.NewFile(uintptr(fds[1]), "starter")
	t.Cleanup(func() { starter.Close() })
	return fds[0], starter
}

// serve answers a task, and tells how the conversation ended.
func serve(server *pmi.Server, conn io.ReadWriteCloser) <-chan error {
	ended := make(chan error, 1)
	go func() {
		defer conn.Close()
		ended <- server.Serve(conn)
	}()
	return ended
}

func hydraVariables(fd, index, count int) string {
	return fmt.Sprintf("PMI_FD=%d PMI_RANK=%d PMI_SIZE=%d", fd, index, count)
}

// servedTask returns one of two tasks.
func servedTask(t *testing.T, server *pmi.Server, index int) (*Step, <-chan error) {
	fd, starter := inherited(t)
	t.Cleanup(func() { server.Break(errors.New("the test has ended")) })
	return task(t, hydraVariables(fd, index, 2)), serve(server, starter)
}

func TestPMICarriesTheInvitationAndIsLeftAtOnce(t *testing.T) {
	server := pmi.NewServer(2)
	first, firstEnded := servedTask(t, server, 0)
	second, secondEnded := servedTask(t, server, 1)
	share(t, first, longest) // without waiting for the second
	share(t, second, longest)
	if err := errors.Join(<-firstEnded, <-secondEnded); err != nil {
		t.Errorf("a task did not finalize: %v", err)
	}
}

func TestPMIOutlastsAFirstTaskThatEndsAtOnce(t *testing.T) {
	server := pmi.NewServer(2)
	first, ended := servedTask(t, server, 0)
	second, _ := servedTask(t, server, 1)
	first.linger = time.Hour
	share(t, first, "hello")
	wait := inBackground(first.Close)
	share(t, second, "hello")
	wait()
	if err := <-ended; err != nil {
		t.Errorf("it did not finalize: %v", err)
	}
}

func TestCloseGivesUpOnATaskThatNeverComes(t *testing.T) {
	first, _ := servedTask(t, pmi.NewServer(2), 0)
	first.linger = 0
	share(t, first, "hello")
	first.Close()
}

func TestATaskHearsThatAnotherHasGone(t *testing.T) {
	server := pmi.NewServer(2)
	second, _ := servedTask(t, server, 1)
	server.Break(errors.New("gone"))
	_, err := second.Share(t.Context(), nil)
	wantError(t, err, "task 1 of the 2 that mpiexec started", "gone")
}

func TestAnUnusedSocketIsKeptFromChildrenAndLeftForTheNextCommand(t *testing.T) {
	for _, count := range []int{1, 2} {
		fd, starter := inherited(t)
		isInherited := func() bool { return exec.Command("sh", "-c", fmt.Sprint("test -S /dev/fd/", fd)).Run() == nil }
		if !isInherited() {
			t.Fatal("a child cannot see even a socket that it inherits")
		}
		s, err := Detect(t.Context(), variables(hydraVariables(fd, 0, count)))
		if err != nil || isInherited() {
			t.Errorf("with %d tasks, a child inherits the socket: %v", count, err)
		}
		s.Close()
		unix.Close(fd)
		if said, err := io.ReadAll(starter); len(said) != 0 || err != nil {
			t.Errorf("the starter heard %q: %v", said, err)
		}
	}
}

func TestADescriptorOfThisProcessIsNotTakenForPMI(t *testing.T) {
	fd, _ := inherited(t)
	defer unix.Close(fd)
	unix.CloseOnExec(fd)
	_, err := task(t, hydraVariables(fd, 0, 2)).Share(t.Context(), nil)
	wantError(t, err, "neither PMI-1", "--root and --secret-file")
}

// A starter hangs up on a task that has finalized.
func TestASecondLauncherFindsPMIUsedUp(t *testing.T) {
	usedUp := func(index int) string {
		fd, starter := inherited(t)
		starter.Close()
		return hydraVariables(fd, index, 2)
	}
	_, err := task(t, usedUp(0)).Share(t.Context(), nil)
	wantError(t, err, "can use PMI once", "start mpiexec once for each railyard run")

	home := t.TempDir()
	for index := range 2 {
		share(t, srunTask(t, home, index, slurmPMI, usedUp(index)), "through the file")
	}
}

func TestPMIxGivesTheCountAndCarriesTheInvitation(t *testing.T) {
	server := pmi.NewServer(2)
	var ended []<-chan error
	pmi.RegisterPMIx(func(ctx context.Context) (pmi.Store, int, int, error) {
		ours, theirs := net.Pipe()
		rank := len(ended) % 2
		ended = append(ended, serve(server, theirs))
		client, err := pmi.Open(ctx, ours)
		return client.Store(rank), rank, 2, err
	})
	defer pmi.RegisterPMIx(nil)
	first, second := task(t, "PMIX_RANK=0"), task(t, mpirunTask)
	if first.Count != 2 {
		t.Errorf("the count is %d", first.Count)
	}
	share(t, first, "hello")
	share(t, second, "hello")
	task(t, "PMIX_RANK=0").Close() // which never shares
	for _, e := range ended {
		if err := <-e; err != nil {
			t.Errorf("a task did not finalize: %v", err)
		}
	}
}
