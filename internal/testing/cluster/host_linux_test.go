package cluster

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/internal/testing/netlab"
	"github.com/railyard-mpi/railyard/internal/testing/testenv"
)

// watchdog is how long any one process may run.
const watchdog = 5 * time.Minute

// A host is a network namespace that runs scripts and ranks.
type host struct {
	*netlab.Host
	t *testing.T
}

// newHost returns one that has only loopback.
func newHost(t *testing.T) *host {
	h := &host{netlab.NewHost(t), t}
	h.IP("link set dev lo up")
	return h
}

// newHosts returns two that are joined by netlab's rails.
func newHosts(t *testing.T) (a, b *host) {
	lab := netlab.New(t)
	return &host{lab[0], t}, &host{lab[1], t}
}

// sh runs a script on the host, and fails the test if any of its commands fails.
func (h *host) sh(format string, args ...any) string {
	h.t.Helper()
	return h.start(command(h.t, "sh", "-ec", fmt.Sprintf(format, args...))).succeed()
}

const systemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// need ends the test unless a package has installed the programs.
func need(t *testing.T, pkg string, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if command(t, "sh", "-c", `command -v "$0"`, program).Run() != nil {
			testenv.Unavailable(t, program+" is missing: install "+pkg)
		}
	}
}

// command returns one that has none of this process's environment, and is killed
// by the watchdog or by the test's end.
func command(t testing.TB, name string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), watchdog)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Env, cmd.WaitDelay = []string{"PATH=" + systemPath}, time.Second
	return cmd
}

func self(t testing.TB) string {
	path, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// playing returns a command that runs the test binary in a role, behind any
// wrapper that is given.
func playing(t testing.TB, role string, wrapper ...string) *exec.Cmd {
	argv := slices.Concat(wrapper, []string{self(t)})
	cmd := command(t, argv[0], argv[1:]...)
	cmd.Env = append(cmd.Env, roleVariable+"="+role)
	return cmd
}

// A process is a command that has been started, with all that it has printed.
type process struct {
	t       *testing.T
	cmd     *exec.Cmd
	printed chan struct{}
	ended   chan struct{}
	err     error // set before ended is closed

	mu     sync.Mutex
	output strings.Builder
}

func (h *host) start(cmd *exec.Cmd) *process { return start(h.t, cmd, h.Start) }

func start(t *testing.T, cmd *exec.Cmd, launch func(*exec.Cmd) error) *process {
	t.Helper()
	p := &process{t: t, cmd: cmd, printed: make(chan struct{}, 1), ended: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = p, p
	if err := launch(cmd); err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(p.ended)
		p.err = cmd.Wait()
	}()
	t.Cleanup(func() { <-p.ended })
	return p
}

func (p *process) Write(b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	select {
	case p.printed <- struct{}{}:
	default:
	}
	return p.output.Write(b)
}

func (p *process) String() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.String()
}

// await returns once the process has printed text.
func (p *process) await(text string) {
	p.t.Helper()
	for ended := false; !strings.Contains(p.String(), text); {
		if ended {
			p.t.Fatalf("%v ended (%v) without printing %q:\n%v", p.cmd, p.err, text, p)
		}
		select {
		case <-p.printed:
		case <-p.ended:
			ended = true
		}
	}
}

// succeed waits for the process to end well, and returns what it printed.
func (p *process) succeed() string {
	p.t.Helper()
	<-p.ended
	if p.err != nil {
		p.t.Fatalf("%v: %v\n%v", p.cmd, p.err, p)
	}
	return p.String()
}

// fail waits for the process to fail by itself, having printed each of the texts.
func (p *process) fail(texts ...string) string {
	p.t.Helper()
	<-p.ended
	if p.cmd.ProcessState.ExitCode() <= 0 {
		p.t.Fatalf("%v should have exited with an error: %v\n%v", p.cmd, p.cmd.ProcessState, p)
	}
	wantAll(p.t, p.String(), texts...)
	return p.String()
}

func wantAll(t *testing.T, output string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(output, text) {
			t.Errorf("%q is not in:\n%s", text, output)
		}
	}
}

// A member is a rank of a job that has no launcher.
type member struct {
	host    *host
	env     []string // which wins over the job's
	role    string   // "exchange" if it is empty
	wrapper []string
}

// startJob starts the members as ranks 0, 1 and so on, the last first.
func startJob(t *testing.T, root string, members []member, env ...string) []*process {
	ranks := make([]*process, len(members))
	for rank, m := range slices.Backward(members) {
		cmd := playing(t, cmp.Or(m.role, "exchange"), m.wrapper...)
		cmd.Env = slices.Concat(cmd.Env, []string{
			fmt.Sprint("RAILYARD_RANK=", rank), fmt.Sprint("RAILYARD_SIZE=", len(members)),
			"RAILYARD_ROOT=" + root, "RAILYARD_SECRET=known to these ranks alone",
		}, env, m.env)
		ranks[rank] = m.host.start(cmd)
	}
	return ranks
}

// finish waits for every rank to end well, and returns what each printed.
func finish(t *testing.T, ranks []*process) (outputs []string) {
	t.Helper()
	for rank, p := range ranks {
		<-p.ended
		if p.err != nil {
			t.Errorf("rank %d: %v\n%v", rank, p.err, p)
		}
		outputs = append(outputs, p.String())
	}
	if t.Failed() {
		t.FailNow()
	}
	return outputs
}
