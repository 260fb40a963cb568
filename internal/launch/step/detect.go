package step

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/railyard-mpi/railyard/internal/launch/control"
	"github.com/railyard-mpi/railyard/internal/launch/pmi"
)

const (
	srun = "srun"

	mpirunSizeVariable = "OMPI_COMM_WORLD_SIZE"
	slurmSizeVariable  = "SLURM_STEP_NUM_TASKS"

	// firstSpecialStep is the least of the numbers that Slurm gives to steps which srun did
	// not start: the batch script, salloc's shell, and the one that adopts ssh sessions.
	firstSpecialStep = 0xfffffff0
)

// Detect returns this process's step, or nil unless it is one of several tasks. So it returns
// nil in a batch script, in the shell of salloc or srun --pty, and below a rank of a job.
// lookup reads the environment; nil means [os.LookupEnv].
//
// Call it before starting any process: it keeps the starter's PMI socket from children.
func Detect(ctx context.Context, lookup func(string) (string, bool)) (*Step, error) {
	if lookup == nil {
		lookup = os.LookupEnv
	}
	return detect(ctx, lookup, hasTerminal)
}

func detect(ctx context.Context, e environment, hasTerminal func() bool) (*Step, error) {
	if e.belowRank() {
		return nil, nil
	}
	socket, err := strconv.Atoi(e.get(pmi.FDVariable))
	if err != nil || !claimSocket(socket) {
		socket = -1
	}
	s := &Step{Starter: e.starter(), linger: 3 * time.Second}
	// An srun that is typed into the shell of srun --pty passes that variable on to its own
	// tasks. They have no terminal.
	if s.Starter == "" || s.Starter == srun && e.has("SLURM_PTY_PORT") && hasTerminal() {
		return nil, nil
	}
	if err := s.place(ctx, e, socket); err != nil {
		s.Close()
		return nil, fmt.Errorf("finding this launcher's place under %s: %w", s.Starter, err)
	}
	if s.Count == 1 {
		s.Close()
		return nil, nil
	}
	if s.Starter == srun {
		s.file = newHomeFile(e.get("HOME"), e.slurmStepName())
	}
	return s, nil
}

// place finds the task's index, the count, and the starter's store. socket is that of PMI-1, or -1.
func (s *Step) place(ctx context.Context, e environment, socket int) (err error) {
	switch {
	case s.Starter == "mpirun":
		s.Index, s.Count, err = e.place("OMPI_COMM_WORLD_RANK", mpirunSizeVariable)
	case s.Starter == srun && e.has(slurmSizeVariable):
		s.Index, s.Count, err = e.place("SLURM_PROCID", slurmSizeVariable)
	case s.Starter == srun:
		s.Index, s.Count, err = e.place("SLURM_PROCID", "SLURM_NTASKS")
	case e.has("PMI_PORT") && !e.has(pmi.FDVariable):
		return errors.New("it offers PMI at a port (PMI_PORT), not on a descriptor: leave out -pmi-port")
	case e.has(pmi.FDVariable) || e.has(pmi.RankVariable):
		s.Index, s.Count, err = e.place(pmi.RankVariable, pmi.SizeVariable)
	default:
		return s.placeByPMIx(ctx, e)
	}
	switch {
	case socket >= 0 && s.Starter != "mpirun":
		s.store = pmiStore(socket, s.Index)
	case e.has(pmi.PMIxRankVariable):
		s.store = pmixStore()
	}
	return err
}

// placeByPMIx is for a starter that tells the count through PMIx alone.
func (s *Step) placeByPMIx(ctx context.Context, e environment) (err error) {
	s.store = pmixStore()
	if s.store == nil {
		return errors.New("it offers only PMIx, and this command was built without that")
	}
	if err := s.store.connect(ctx); err != nil {
		return err
	}
	s.Count = s.store.size
	s.Index, err = e.number(pmi.PMIxRankVariable, 0, s.Count-1)
	return err
}

// hasTerminal reports whether this process has a controlling terminal.
func hasTerminal() bool {
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	terminal.Close()
	return true
}

// An environment looks variables up. A blank one counts as unset.
type environment func(string) (string, bool)

func (e environment) get(name string) string {
	value, _ := e(name)
	return strings.TrimSpace(value)
}

func (e environment) has(name string) bool { return e.get(name) != "" }

// belowRank reports whether an ancestor is a rank of railyard run, or has joined the starter's
// job as a rank. Package bootstrap leaves the last two marks.
func (e environment) belowRank() bool {
	return e.has(control.HandleVariable) || e.get(pmi.FDVariable) == "taken" || e.has("RAILYARD_LAUNCHER_PMIX")
}

// starter names the command that started this task, or returns "". Within an allocation the
// other starters have srun start their daemons, so their tasks also have a step's variables.
func (e environment) starter() string {
	switch {
	case e.has(mpirunSizeVariable):
		return "mpirun"
	case e.has("FLUX_TASK_RANK") && e.has(pmi.FDVariable):
		return "flux"
	case e.has("MPI_LOCALNRANKS") && e.has(pmi.FDVariable), e.has("PMI_PORT"):
		return "mpiexec"
	case e.has(pmi.FDVariable) && !e.has("PMI_JOBID"): // which Slurm's pmi2 sets
		return "mpiexec"
	case e.has(pmi.PMIxRankVariable) && !strings.HasPrefix(e.get("PMIX_NAMESPACE"), "slurm."):
		return "mpiexec"
	case e.inSlurmStep():
		return srun
	case e.has("SLURM_STEP_ID"):
		return ""
	case e.has(pmi.FDVariable), e.has(pmi.RankVariable):
		return "mpiexec"
	}
	return ""
}

func (e environment) inSlurmStep() bool {
	id, err := strconv.ParseUint(e.get("SLURM_STEP_ID"), 10, 32)
	return err == nil && id < firstSpecialStep
}

// slurmStepName returns a file name that all the tasks of this step, and only they, arrive at.
// A requeued job keeps its number, and numbers its steps from 0 again. The components of a
// heterogeneous job share one series of step numbers, and one step may span several of them.
func (e environment) slurmStepName() string {
	var parts []string
	for _, name := range []string{"SLURM_CLUSTER_NAME", "SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_RESTART_COUNT"} {
		parts = append(parts, url.QueryEscape(e.get(name)))
	}
	return "slurm," + strings.Join(parts, ",")
}

func (e environment) number(name string, least, most int) (int, error) {
	n, err := strconv.Atoi(e.get(name))
	if err != nil || n < least || n > most {
		return 0, fmt.Errorf("%s: %.40q is not a whole number from %d to %d", name, e.get(name), least, most)
	}
	return n, nil
}

func (e environment) place(indexName, countName string) (index, count int, err error) {
	if count, err = e.number(countName, 1, math.MaxInt32); err != nil {
		return 0, 0, err
	}
	index, err = e.number(indexName, 0, count-1)
	return index, count, err
}
