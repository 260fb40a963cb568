package launch

import (
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// Signals returns the signals that a launcher acts on. Ranks are not in the
// terminal's foreground group, so every one is passed on to them. SIGINT, SIGTERM,
// SIGHUP and SIGQUIT also end the job, and SIGTSTP stops the calling process. A job
// that takes checkpoints is given time to save after SIGTERM.
func Signals() []os.Signal {
	return []os.Signal{
		unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGQUIT,
		unix.SIGUSR1, unix.SIGUSR2, unix.SIGTSTP, unix.SIGCONT,
	}
}

// endsJob reports whether a signal to the launcher ends its job.
func endsJob(s os.Signal) bool {
	return s == unix.SIGINT || s == unix.SIGTERM || s == unix.SIGHUP || s == unix.SIGQUIT
}

// suspend does what SIGTSTP would have done if it were not caught.
func suspend() { _ = unix.Kill(os.Getpid(), unix.SIGSTOP) }

func describeSignal(s syscall.Signal) string {
	if name := unix.SignalName(s); name != "" {
		return fmt.Sprintf("signal %d (%s)", s, name)
	}
	return fmt.Sprintf("signal %d", s)
}

func interrupted(s syscall.Signal) *Failure {
	return &Failure{Rank: -1, Code: codeSignalBase + int(s), Reason: "the job was ended by " + describeSignal(s)}
}
