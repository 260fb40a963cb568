package protocol

import (
	"fmt"
	"net"
	"syscall"
	"time"
)

// This file has what a launcher and the root say to each other about the launcher itself.

// Machine numbers that stand for no machine. Any number from the count of machines up is a spare's.
const (
	// AnyMachine asks for whichever number is left.
	AnyMachine = -1
	// NoMachine is the number of a launcher that never runs a rank.
	NoMachine = -2
)

// A Launcher is one process of railyard run, as the others know it.
type Launcher struct {
	// ID is random, so a launcher that is started again has another.
	ID uint64
	// Host is the name of its machine.
	Host string
	// Addresses are where it listens, the likeliest first.
	Addresses []string
	// Machine is the number of the machine whose ranks it runs, or would like to.
	Machine int
}

// Where names a launcher's machine for people.
func (l Launcher) Where() string {
	if len(l.Addresses) == 0 {
		return l.Host
	}
	host, _, _ := net.SplitHostPort(l.Addresses[0])
	return fmt.Sprintf("%s at %s", l.Host, host)
}

// A Term is something on which all launchers of a job must agree.
type Term struct {
	// Name is what the user would change, as in "-n".
	Name, Value string
}

// The first message of a connection is one of these three.
type (
	// Join asks to be a launcher of the job.
	Join struct {
		is
		Version  int
		Launcher Launcher
		// Session is random, and names the link in a Resume.
		Session uint64
		Terms   []Term
		// Failure, if not nil, says why this launcher cannot run the program.
		Failure *Failure
		// Quiet is true if its standard error leads to the same place as the root's.
		Quiet bool
		// AtRoot is true if it listens at the address that the user gave as the root's.
		AtRoot bool
	}
	// Resume asks to go on with a link whose connection has broken.
	Resume struct {
		is
		Session uint64
	}
	// Summon tells a launcher that waits at the root's address that its job is running elsewhere.
	Summon struct {
		is
		Addresses []string
	}
)

// The answer is one of these two.
type (
	// Admitted begins a link. Addresses are all the root's, for when that one fails.
	Admitted struct {
		is
		Addresses []string
	}
	// Elsewhere says where the root is, if the sender knows. A root that has been summoned
	// sends it over its links too.
	Elsewhere struct {
		is
		Addresses []string
	}
)

// History is what a job remembers from one run to the next.
type History struct {
	// Began is when its ranks were first started.
	Began time.Time
	// Restarts counts the times that they have all been started again.
	Restarts int
	// Checkpoints is true once every rank of a run has had a checkpoint manager open.
	Checkpoints bool
	// Fed is true once rank 0 has been given some input.
	Fed bool
}

// The root sends these.
type (
	// View is what the launchers need to go on without their root. Launchers has the root first,
	// and then the others in the order in which they would succeed it.
	View struct {
		is
		Launchers []Launcher
		History   History
	}
	// Say has whole lines for standard error.
	Say struct {
		is
		Text string
	}
	// Final says that the job will not be started again, whatever happens to the root.
	Final struct{ is }
	// Suspend tells a launcher that has had SIGTSTP that all the others know.
	Suspend struct{ is }
	// Finish is the root's last word. If Hurried, the launcher waits for no reader of its output.
	Finish struct {
		is
		Failure *Failure
		Hurried bool
	}
	// Reply answers the Call with the same ID.
	Reply struct {
		is
		ID    uint64
		Data  []byte
		Error string
	}
)

// A launcher sends these.
type (
	// Signalled passes on a signal that the launcher has received.
	Signalled struct {
		is
		Signal syscall.Signal
	}
	// Interrupt ends the job for a reason of the launcher's own.
	Interrupt struct {
		is
		Failure *Failure
	}
	// Call asks the root for a service. Each caller waits for its Reply, which bounds what is on its way.
	Call struct {
		is
		ID      uint64
		Service Service
		Data    []byte
		// From is the process that a batch of events or a read of the input is for.
		From Birth
		// Ahead is by how much the root's clock is ahead of the launcher's.
		Ahead time.Duration
	}
)

// A Service is what a Call asks for.
type Service uint8

// The services.
const (
	// Report returns the report of railyard status, as JSON.
	Report Service = iota + 1
	// Trace adds a batch of events to the timeline.
	Trace
	// Stdout and Stderr write to the root's own, for a launcher that has none.
	Stdout
	Stderr
	// Stdin returns the next bytes of the root's input, or none at its end.
	Stdin
)
