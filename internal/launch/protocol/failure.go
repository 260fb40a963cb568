package protocol

import (
	"fmt"
	"syscall"

	"golang.org/x/sys/unix"
)

// Exit codes that are not a rank's own, as the shell and timeout(1) have them.
const (
	CodeUsage      = 2
	CodeTimeout    = 124
	CodeCannotRun  = 126
	CodeNotFound   = 127
	CodeSignalBase = 128
)

// A Failure says why a job failed.
type Failure struct {
	// Rank is the first that failed, or -1 if the cause is no rank.
	Rank int
	// Code is the exit code for the job.
	Code int
	// Reason is one line. It follows the rank's name, if there is a rank.
	Reason string
	// Told is true if another launcher tells the user, in the same place.
	Told bool

	cause error // known only to the launcher where it arose
}

// Failed makes err the failure of a job as a whole.
func Failed(code int, err error) *Failure {
	return &Failure{Rank: -1, Code: code, Reason: err.Error(), cause: err}
}

// Failedf returns a failure of the job as a whole, with code 1.
func Failedf(format string, args ...any) *Failure { return Failed(1, fmt.Errorf(format, args...)) }

func (f *Failure) Error() string {
	if f.Rank < 0 {
		return f.Reason
	}
	return fmt.Sprintf("rank %d %s", f.Rank, f.Reason)
}

func (f *Failure) Unwrap() error { return f.cause }

// And returns f with another clause.
func (f *Failure) And(format string, args ...any) *Failure {
	longer := *f
	longer.Reason += "; " + fmt.Sprintf(format, args...)
	return &longer
}

// Interrupted returns the failure of a job whose launcher got a signal.
func Interrupted(s syscall.Signal) *Failure {
	return &Failure{Rank: -1, Code: CodeSignalBase + int(s), Reason: "the job was ended by " + DescribeSignal(s)}
}

// EndsJob reports whether a signal to a launcher ends its job.
func EndsJob(s syscall.Signal) bool {
	return s == unix.SIGINT || s == unix.SIGTERM || s == unix.SIGHUP || s == unix.SIGQUIT
}

// DescribeSignal gives a signal's number and name.
func DescribeSignal(s syscall.Signal) string {
	if name := unix.SignalName(s); name != "" {
		return fmt.Sprintf("signal %d (%s)", s, name)
	}
	return fmt.Sprintf("signal %d", s)
}

// A Recovery says what follows the death of a rank. Package launch describes each.
type Recovery string

// The recoveries.
const (
	RecoverNone     Recovery = "none"
	RecoverContinue Recovery = "continue"
	RecoverRestart  Recovery = "restart"
	RecoverReplay   Recovery = "replay"
)

// StartsAgain reports whether the recovery may start a rank a second time.
func (r Recovery) StartsAgain() bool { return r == RecoverRestart || r == RecoverReplay }
