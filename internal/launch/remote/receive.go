package remote

import (
	"fmt"
	"io"
	"net/netip"
	"os"
	"os/signal"
	"strings"
	"syscall"
)

// An Arrival is an errand as the host sees it.
type Arrival struct {
	Payload []byte
	// Program is the path of the job's executable on this host, or "" if the errand named none.
	Program string
	// Client is the address that ssh came from, if sshd says. Behind a jump host it is the jump host's.
	Client netip.Addr
	// Local is true if the front is on this machine and used no ssh.
	Local bool
	// Gone is closed when the input ends: the front died or gave up, or only the connection did.
	Gone <-chan struct{}

	in      io.Reader
	signals chan os.Signal
}

// Receive takes the errand from the front. in and out are the process's standard input and output,
// which nothing else may use.
//
// Until Close, the process outlives its connection: neither SIGHUP nor a write to a broken stderr ends it.
func Receive(in io.Reader, out io.Writer) (*Arrival, error) {
	if err := say(out, markSendErrand); err != nil {
		return nil, err
	}
	a, err := decodeErrand(in)
	if err != nil {
		return nil, fmt.Errorf("no job arrived: %w (railyard %s is for railyard run --hosts to start)", err, Subcommand)
	}
	// These are caught and not ignored, which the ranks would inherit.
	a.in, a.signals = in, make(chan os.Signal, 1)
	signal.Notify(a.signals, syscall.SIGHUP, syscall.SIGPIPE)
	if err := say(out, markReceived); err != nil {
		a.Close()
		return nil, err
	}
	if !a.Local { // otherwise the variable is from the user's own login
		client, _, _ := strings.Cut(os.Getenv("SSH_CONNECTION"), " ")
		addr, _ := netip.ParseAddr(client)
		a.Client = addr.Unmap()
	}
	gone := make(chan struct{})
	a.Gone = gone
	go func() {
		_, _ = io.Copy(io.Discard, in)
		close(gone)
	}()
	return a, nil
}

func say(out io.Writer, mark string) error {
	if _, err := io.WriteString(out, "\n"+markerPrefix+mark+"\n"); err != nil {
		return fmt.Errorf("answering the front: %w", err)
	}
	return nil
}

// Close gives the signals back, and closes the input if it can be closed.
// It removes no file: the shell does that once this process has exited.
func (a *Arrival) Close() {
	signal.Stop(a.signals)
	if in, ok := a.in.(io.Closer); ok {
		in.Close()
	}
}
