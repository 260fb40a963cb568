package cluster

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/ckpt"
	"github.com/railyard-mpi/railyard/ckpt/store"
	"github.com/railyard-mpi/railyard/examples/heat/solver"
	"github.com/railyard-mpi/railyard/internal/testing/testenv"
	"github.com/railyard-mpi/railyard/mpi"
)

// longProblem has not converged when it ends, so its digest tells of every iteration.
var longProblem = solver.Config{Size: 256, MaxIterations: 1000}

// solveSlowlyAtFirst takes five minutes for the problem, unless Slurm has requeued it.
func solveSlowlyAtFirst(ctx context.Context, world *mpi.Comm) (err error) {
	cfg := longProblem
	if cfg.Checkpoints, err = ckpt.Open(ctx, world, ckpt.Config{}); err != nil {
		return err
	}
	cfg.Resumed = func(iteration int) { fmt.Println("resumed at iteration", iteration) }
	if os.Getenv("SLURM_RESTART_COUNT") == "" {
		cfg.Progress = func(int, float64) {
			fmt.Println("solving")
			time.Sleep(3 * time.Second)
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

func TestSchedulersRequeueAJobAtItsTimeLimit(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	var digest string
	script, err := filepath.Abs("../../../deploy/job.sbatch")
	if err == nil {
		err = mpi.RunLocal(t.Context(), 1, func(ctx context.Context, world *mpi.Comm) error {
			result, err := solver.Solve(ctx, world, longProblem)
			digest = "digest " + result.Digest()
			return err
		})
	}
	if err != nil {
		t.Fatal(err)
	}
	railyard := buildPackage(t, "cmd/railyard")
	m := newMachine(t)
	m.startSlurm()

	// submit returns once the job is solving. A requeued job must not start afresh again.
	submit := func(name, options string) (id string) {
		return strings.TrimSpace(m.run(`export `+roleVariable+`=solve RAILYARD_CKPT_DIR=$3 RAILYARD_CKPT_RESUME=never
			sbatch --parsable --nodes 1 --ntasks-per-node 3 --output "$3.out" `+options+` "$2" "$1"
			until grep -qs solving "$3.out"; do sleep 0.1; done`, self(t), script, name).succeed())
	}
	// outcome waits for a job to leave the queue, and returns Slurm's record of it and its output.
	outcome := func(name, id string) string {
		return m.run(`while [ "$(squeue --noheader --jobs "$2")" ]; do sleep 0.2; done; scontrol show job "$2"; cat "$1.out"`, name, id).succeed()
	}
	// One job is warned of its limit, as the script asks. The other runs into it.
	warned, surprised := submit("warned", "--time 2"), submit("surprised", "--time 1 --signal USR2@1")
	// Two more do the same with a launcher on each node.
	launchers := "--nodes 2 --export ALL,RAILYARD_RECOVER=replay,PATH=" + filepath.Dir(railyard) + ":" + systemPath
	warnedLaunchers := submit("warned-launchers", launchers+" --time 2")
	surprisedLaunchers := submit("surprised-launchers", launchers+" --time 1 --signal USR2@1")

	halted := submit("halted", "")
	if err := store.Halt(filepath.Join(m.dir, "halted")); err != nil {
		t.Fatal(err)
	}
	wantAll(t, outcome("halted", halted), "Restarts=0", "ExitCode=77:0")

	cancelled := submit("cancelled", "")
	m.run(`scancel "$1"`, cancelled).succeed()
	wantAll(t, outcome("cancelled", cancelled), "Restarts=0", "JobState=CANCELLED", "exit code 75")

	wantAll(t, outcome("warned", warned), "Restarts=1", "JobState=COMPLETED", "resumed at iteration", digest)
	wantAll(t, outcome("surprised", surprised), "DUE TO TIME LIMIT", "Restarts=1", "JobState=COMPLETED", "resumed at iteration", digest)
	wantAll(t, outcome("warned-launchers", warnedLaunchers), "Restarts=1", "JobState=COMPLETED", "resumed at iteration", digest)
	wantAll(t, outcome("surprised-launchers", surprisedLaunchers), "DUE TO TIME LIMIT", "Restarts=1", "JobState=COMPLETED", "resumed at iteration", digest)
}
