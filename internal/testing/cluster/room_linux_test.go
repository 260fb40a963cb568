package cluster

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/ckpt"
	"github.com/railyard-mpi/railyard/examples/heat/solver"
	"github.com/railyard-mpi/railyard/mpi"
)

// A room is hosts on two switches. What is started on one has its own name, processes and /mnt.
type room struct {
	t        *testing.T
	railyard string
	dir      string // which all hosts share
	switches *host
	hosts    []*host
}

const roomPort = 7400

func roomAddress(host, rail int) string { return fmt.Sprintf("10.79.%d.%d", rail, host+1) }

func newRoom(t *testing.T, railyard string, hosts int) *room {
	need(t, "util-linux", "unshare", "nsenter")
	r := &room{t: t, railyard: railyard, dir: t.TempDir(), switches: newHost(t)}
	r.switches.IP("link add name switch0 up type bridge\nlink add name switch1 up type bridge")
	for number := range hosts {
		h := newHost(t)
		h.AddDockerBridge() // the first of its interfaces, which leads to no other host
		for rail := range 2 {
			port := fmt.Sprintf("port%d.%d", number, rail)
			r.switches.Connect(port, h.Host, fmt.Sprint("rail", rail))
			r.switches.IP("link set dev %s master switch%d up", port, rail)
			h.IP("address add %s/24 dev rail%d\nlink set dev rail%[2]d up", roomAddress(number, rail), rail)
		}
		r.hosts = append(r.hosts, h)
	}
	r.write("secret", "known to these launchers alone\n")
	return r
}

func (r *room) write(name, text string) {
	r.t.Helper()
	if err := os.WriteFile(filepath.Join(r.dir, name), []byte(text), 0o600); err != nil {
		r.t.Fatal(err)
	}
}

// boot starts a command as the first process of a host, so all the others end with it. Each
// host's monotonic clock is another hour ahead.
func (r *room) boot(number int, argv ...string) *process {
	r.t.Helper()
	const script = `hostname "$0"; mount -t tmpfs tmpfs /mnt; "$@"; exit`
	cmd := command(r.t, "unshare", slices.Concat([]string{
		"--pid", "--fork", "--kill-child", "--mount-proc", "--uts", "--ipc", "--time", "--monotonic", strconv.Itoa(3600 * number),
		"sh", "-ec", script, fmt.Sprint("node", number),
	}, argv)...)
	cmd.Dir, cmd.Env = r.dir, append(cmd.Env, roleVariable+"=gated", "HOME="+r.dir)
	return r.hosts[number].start(cmd)
}

// jobFlags describe a job whose checkpoints are only in its hosts' caches.
var jobFlags = []string{
	"-n", "8", "--ckpt-dir", "ckpt", "--ckpt-cache", "/mnt/cache", "--ckpt-flush", "0", "--peer-timeout", "4s", "--bind", "none",
}

// launch starts a host's launcher, for a job of four machines.
func (r *room) launch(number, machine int, flags ...string) *process {
	r.t.Helper()
	return r.boot(number, slices.Concat([]string{r.railyard, "run"}, jobFlags, []string{
		"--machines", "4", "--machine-rank", strconv.Itoa(machine), "--root", fmt.Sprint(roomAddress(0, 0), ":", roomPort), "--secret-file", "secret",
	}, flags, []string{self(r.t)})...)
}

// launchAll starts a launcher on each host. Those after the fourth are spares.
func (r *room) launchAll(flags ...string) []*process {
	launchers := make([]*process, len(r.hosts))
	for number := range launchers {
		launchers[number] = r.launch(number, number, flags...)
	}
	return launchers
}

// partition leaves some hosts able to reach only each other.
func (r *room) partition(numbers ...int) {
	for rail := range 2 {
		r.switches.IP("link add name island%d up type bridge", rail)
		for _, number := range numbers {
			r.switches.IP("link set dev port%d.%d master island%[2]d", number, rail)
		}
	}
}

// crash ends a host's processes at once.
func (p *process) crash() {
	p.t.Helper()
	if err := p.cmd.Process.Kill(); err != nil {
		p.t.Fatal(err)
	}
	<-p.ended
}

// gatedProblem has not converged when it ends, so its digest tells of every iteration.
var gatedProblem = solver.Config{Size: 64, MaxIterations: 500}

const gateEvery = 100

// open lets the job past its gates up to a number.
func (r *room) open(last int) {
	for gate := 1; gate <= last; gate++ {
		r.write(fmt.Sprint("gate", gate), "")
	}
}

func (r *room) openAll() { r.open(gatedProblem.MaxIterations / gateEvery) }

// solveBetweenGates saves on its way to each gate, and stops there until its directory has a file of
// that name. A rank is killed by a file "killRANK".
func solveBetweenGates(ctx context.Context, world *mpi.Comm) (err error) {
	const tick = 10 * time.Millisecond
	go func() {
		for os.Remove(fmt.Sprint("kill", world.Rank())) != nil {
			time.Sleep(tick)
		}
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	}()
	host, _ := os.Hostname()
	fmt.Printf("rank %d begins on %s\n", world.Rank(), host)
	cfg := gatedProblem
	if cfg.Checkpoints, err = ckpt.Open(ctx, world, ckpt.Config{}); err != nil {
		return err
	}
	cfg.Resumed = func(iteration int) { fmt.Println("resumed at iteration", iteration) }
	cfg.Progress = func(iteration int, _ float64) {
		if iteration%gateEvery == gateEvery/2 {
			cfg.Checkpoints.RequestSave()
		}
		if gate := fmt.Sprint("gate", iteration/gateEvery); iteration%gateEvery == 0 {
			fmt.Println("at", gate)
			for _, err := os.Stat(gate); err != nil; _, err = os.Stat(gate) {
				time.Sleep(tick)
			}
		}
	}
	result, err := solver.Solve(ctx, world, cfg)
	if err != nil {
		return err
	}
	if world.Rank() == 0 {
		fmt.Println("digest", result.Digest())
	}
	return cfg.Checkpoints.Close(ctx)
}

// wantSolved waits for the launchers to succeed with the right digest, and returns all that they printed.
func wantSolved(t *testing.T, launchers ...*process) string {
	t.Helper()
	output := strings.Join(finish(t, launchers), "")
	wantAll(t, output, digestOf(t, gatedProblem.Size, gatedProblem.MaxIterations))
	return output
}

func wantNone(t *testing.T, output string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if strings.Contains(output, text) {
			t.Errorf("%q is in:\n%s", text, output)
		}
	}
}
