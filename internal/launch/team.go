package launch

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/railyard-mpi/railyard/internal/launch/protocol"
)

// Numbers for Team.Machine.
const (
	// AnyMachine asks for whichever number is left. The first such launcher on the root's machine is the root.
	AnyMachine = protocol.AnyMachine
	// Front is for a root that runs no ranks, and starts the other launchers itself.
	Front = protocol.NoMachine
)

// A Team describes the launchers of a job, as one of them knows them.
type Team struct {
	// Machines counts those that run ranks. Shares has the number of ranks of each, or is nil
	// for even blocks.
	Machines int
	Shares   []int
	// Launchers counts those that are being started, spares included, or is 0 if that is unknown.
	Launchers int
	// Machine is this launcher's number. 0 is the first root's, and Machines or more a spare's.
	Machine int
	// Root has the addresses of the first root. That itself may leave it empty, and is then given a port.
	Root []string
	// Addresses are this machine's. If the first is a loopback address, the job stays on this machine.
	Addresses []netip.Addr
	Secret    []byte
	// Terms are the settings on which the launchers must agree, besides the size and the program.
	Terms []protocol.Term
	// PeerTimeout and StartTimeout are the settings.
	PeerTimeout, StartTimeout time.Duration

	// Patient is true where the root's machine may be made after this one.
	Patient bool
	// Complete is true if all launchers were started together, and none will be started again. They
	// then share their standard streams, as under srun.
	Complete bool
	// Invited is true if Root and Secret have come from a root that was listening.
	Invited bool
	// Guest is true if a Front has started this launcher, whose streams are then the Front's.
	// Recalled is closed if it should no longer look for that.
	Guest    bool
	Recalled <-chan struct{}

	// Invite, if not nil, is told where this launcher listens, if it is the first root.
	Invite func(addresses []string) error
	// Dispatch has a Front's other launchers started. executable is "" if they are to find the
	// program by its name. Started and Vacated are as in root.Config.
	Dispatch func(executable string) error
	Started  func()
	Vacated  func(machine int)
}

func (t *Team) isFront() bool { return t != nil && t.Machine == Front }
func (t *Team) isGuest() bool { return t != nil && t.Guest }

// shares returns the number of ranks of each machine.
func (c *Config) shares() []int {
	switch {
	case c.Team == nil:
		return []int{c.Ranks}
	case c.Team.Shares != nil:
		return c.Team.Shares
	}
	shares := make([]int, c.Team.Machines)
	for machine := range shares {
		shares[machine] = c.Ranks / len(shares)
		if machine < c.Ranks%len(shares) {
			shares[machine]++
		}
	}
	return shares
}

// introduce completes what this launcher says of itself, once the program is there.
func (l *launcher) introduce() *Failure {
	term := func(name, value string) {
		l.join.Terms = append(l.join.Terms, protocol.Term{Name: name, Value: value})
	}
	term("-n", strconv.Itoa(l.Ranks))
	term("--machines", strconv.Itoa(l.Team.Machines))
	// Each machine may have the library at a path of its own.
	term("the use of --libmpi", strconv.FormatBool(l.LibMPI != ""))
	executable := l.program.path
	// The system's shells and interpreters may differ from one machine to the next.
	if dir := filepath.Dir(executable); (dir == "/bin" || dir == "/usr/bin") && !strings.Contains(l.Program, "/") {
		executable = ""
	}
	term("the program", strconv.Quote(filepath.Base(l.program.name)))
	if executable != "" {
		sum, err := checksum(executable)
		if err != nil {
			return protocol.Failed(CodeCannotRun, err)
		}
		term(fmt.Sprintf("the program's bytes for %s/%s (build it once, and copy it)", runtime.GOOS, runtime.GOARCH), sum)
	}
	args := fmt.Sprintf("%q", l.Args)
	if len(args) > maxTerm {
		args = fmt.Sprintf("%.*s... with the checksum %.8x", maxTerm, args, sha256.Sum256([]byte(args)))
	}
	term("the program's arguments", args)
	l.join.Terms = append(l.join.Terms, l.Team.Terms...)
	if l.Team.isFront() {
		if err := l.Team.Dispatch(executable); err != nil {
			return protocol.Failed(1, err)
		}
	}
	return nil
}

// maxTerm is how much of the program's arguments a message shows.
const maxTerm = 200

func checksum(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, f)
	return fmt.Sprintf("SHA-256 %.8x", sum.Sum(nil)), err
}
