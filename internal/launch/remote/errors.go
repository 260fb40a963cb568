package remote

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/railyard-mpi/railyard/internal/launch/hosts"
)

// ErrDisconnected says that a session ended after railyard had started. That may still be running.
var ErrDisconnected = errors.New("the session was lost")

// An ExitError says that railyard started and then exited with a code other than 0.
// If a signal killed it, the code is the shell's: 128 and the signal's number.
type ExitError struct{ Code int }

func (e *ExitError) Error() string { return fmt.Sprintf("railyard exited with code %d", e.Code) }

// An ownError is one that the front found. What the host says after it is only its echo.
type ownError struct{ error }

// remedies says what to try for each of ssh's complaints.
var remedies = []struct{ complaint, remedy string }{
	{"Could not resolve", "check the name, or give an address"},
	{"Host key verification failed", "log in once by hand to check its host key"},
	{"Permission denied", "no password can be asked for, so set up a key with ssh-copy-id or load yours with ssh-add"},
	{"Connection refused", "check that sshd runs there, and on which port"},
	{"timed out", "check that it is up, and that no firewall is in the way"},
	{"No route to host", "check that it is up"},
	{"unreachable", "check this machine's route to it"},
}

// startError explains a session that ended before railyard had its errand.
func startError(h hosts.Host, reached stage, err error, words, status string) error {
	if own, ok := errors.AsType[ownError](err); ok {
		return own.error
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		if words != "" {
			words = " after saying " + words
		}
		if reached == loggingIn {
			return fmt.Errorf("it fell silent at the login%s: %s", words, tryByHand(h))
		}
		return fmt.Errorf("it fell silent during the start%s: check its network and its file systems", words)
	}
	words = cmp.Or(words, status)
	switch reached {
	case loggingIn:
		for _, r := range remedies {
			if strings.Contains(words, r.complaint) {
				return fmt.Errorf("cannot log in: %s (%s)", words, r.remedy)
			}
		}
		return fmt.Errorf("cannot log in: %s (%s)", words, tryByHand(h))
	case preparing:
		return fmt.Errorf("cannot start railyard: %s", words)
	}
	return fmt.Errorf("railyard did not start: %s (check that it is the same version as here and can run there, and that TMPDIR is not mounted noexec)", words)
}

func tryByHand(h hosts.Host) string {
	port := ""
	if h.Port != 0 {
		port = fmt.Sprintf("-p %d ", h.Port)
	}
	h.Port = 0
	return fmt.Sprintf("check that `echo uname | ssh %s%v sh` answers with no prompt", port, h)
}
