package bootstrap

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"testing"

	"go.uber.org/atomic"
	"golang.org/x/sys/unix"

	"github.com/railyard-mpi/railyard/internal/launch/pmi"
)

type countingConn struct {
	net.Conn
	writes *atomic.Int64
}

func (c countingConn) Write(p []byte) (int, error) {
	c.writes.Inc()
	return c.Conn.Write(p)
}

func TestPMIAgreesOnTheJobInLinearRequests(t *testing.T) {
	const size = 32
	for _, together := range []bool{true, false} {
		server := pmi.NewServer(size)
		var requests atomic.Int64
		ranks := make([]Bootstrap, size)
		errs := each(size, func(rank int) (err error) {
			ours, theirs := net.Pipe()
			go func() { _ = server.Serve(theirs) }()
			machine := machineIdentity()
			if !together && rank == size-1 {
				machine = []byte("elsewhere")
			}
			ranks[rank], err = openPMI(t.Context(), countingConn{ours, &requests}, Job{Rank: rank, Size: size}, machine)
			return err
		})
		if err := errors.Join(errs...); err != nil {
			t.Fatal(err)
		}
		if requests.Load() > 10*size {
			t.Errorf("%d ranks made %d requests", size, requests.Load())
		}
		for _, b := range ranks {
			if job := b.Job(); job.OneMachine != together || len(job.Secret) < 16 || !bytes.Equal(job.Secret, ranks[0].Job().Secret) {
				t.Errorf("together is %v, and rank 0 has %+v, but another has %+v", together, ranks[0].Job(), job)
			}
		}
		errs = each(size, func(rank int) error {
			return errors.Join(exchange(t.Context(), ranks[rank]), ranks[rank].Close(t.Context()))
		})
		if err := errors.Join(errs...); err != nil {
			t.Error(err)
		}
	}
}

func TestPMIIsJoinedOnce(t *testing.T) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		t.Fatal(err)
	}
	launcher := os.NewFile(uintptr(fds[1]), "launcher")
	defer launcher.Close()
	served := make(chan error, 1)
	go func() { served <- pmi.NewServer(1).Serve(launcher) }()

	env := envOf(fmt.Sprintf("PMI_FD=%d PMI_RANK=0 PMI_SIZE=1", fds[0]))
	ranks := make([]Bootstrap, 2)
	errs := each(2, func(i int) (err error) {
		ranks[i], err = Detect(t.Context(), env)
		return err
	})
	if errs[0] != nil {
		ranks[0], errs[0], errs[1] = ranks[1], errs[1], errs[0]
	}
	if errs[0] != nil || !errors.Is(errs[1], errTaken) {
		t.Fatalf("two calls at once: %v", errs)
	}
	if err := errors.Join(exchange(t.Context(), ranks[0]), ranks[0].Close(t.Context()), <-served); err != nil {
		t.Error(err)
	}
	defer listen(t).Close() // likely at the same number
	if _, err := Detect(t.Context(), env); !errors.Is(err, errTaken) {
		t.Errorf("after Close: %v", err)
	}
}
