package bootstrap

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/railyard-mpi/railyard/internal/launch/control"
	"github.com/railyard-mpi/railyard/internal/launch/foreign"
	"github.com/railyard-mpi/railyard/internal/launch/pmi"
)

// startTimeout bounds each wait for other ranks whose context has no deadline,
// where nobody would report that one of them never came.
const startTimeout = 5 * time.Minute

// Detect joins the job that the environment describes. env looks a variable up;
// nil means [os.LookupEnv]. The first of these that is present is used:
//
//   - RAILYARD_SIZE=1 with no RAILYARD_ROOT: a job of one rank, whatever started it;
//   - RAILYARD_RANK (or Kubernetes' JOB_COMPLETION_INDEX), RAILYARD_SIZE,
//     RAILYARD_ROOT and RAILYARD_SECRET (or RAILYARD_SECRET_FILE): the ranks meet at
//     rank 0, which listens at ROOT. With RAILYARD_RECOVER=replay that gives a
//     [Watcher], and Detect waits for rank 0;
//   - railyard run, which gives a [Watcher];
//   - a launcher that speaks PMI-1, such as srun --mpi=pmi2 or MPICH's mpiexec;
//   - a launcher that speaks PMIx, such as Open MPI's mpirun or srun --mpi=pmix, if
//     the program imports [github.com/railyard-mpi/railyard/bootstrap/pmix];
//   - none: a job of one rank.
//
// It is an error if only some of a source's variables are set, or if the process
// is one of several tasks of a launcher that it cannot join. A launcher's rank can be
// joined once, by one process. Where the source cannot tell that a rank will never
// come, Detect and Fence wait until their context's deadline, or for five
// minutes if it has none.
func Detect(ctx context.Context, env func(string) (string, bool)) (Bootstrap, error) {
	if env == nil {
		env = os.LookupEnv
	}
	e := environment(env)
	switch {
	case e.get(sizeVariable) == "1" && !e.hasAny(rootVariable):
		return alone()
	case e.hasAny(rankVariable, sizeVariable, rootVariable, secretVariable, secretFileVariable):
		return joinRoot(ctx, e)
	case e.hasAny(control.HandleVariable):
		return joinLauncher(ctx, e)
	case e.hasAny(pmi.FDVariable):
		return joinPMI(ctx, e)
	case e.hasAny(pmi.PMIxRankVariable) && pmi.PMIx() != nil:
		return joinPMIx(ctx, pmi.PMIx())
	}
	if err := e.strangeLauncher(); err != nil {
		return nil, fmt.Errorf("%w (or set %s=1 to run each process as a job of its own)", err, sizeVariable)
	}
	return alone()
}

func alone() (Bootstrap, error) {
	ranks, err := InProcess(1)
	if err != nil {
		return nil, err
	}
	return ranks[0], nil
}

// An environment looks variables up. A blank one counts as unset.
type environment func(string) (string, bool)

func (e environment) get(name string) string {
	value, _ := e(name)
	return strings.TrimSpace(value)
}

func (e environment) hasAny(names ...string) bool {
	for _, name := range names {
		if e.get(name) != "" {
			return true
		}
	}
	return false
}

// either returns the name of the variable to use: first, unless only second is set.
func (e environment) either(first, second string) string {
	if !e.hasAny(first) && e.hasAny(second) {
		return second
	}
	return first
}

// needAll returns an error if some of the variables are not set.
func (e environment) needAll(names ...string) error {
	var set, unset []string
	for _, name := range names {
		if e.hasAny(name) {
			set = append(set, name)
		} else {
			unset = append(unset, name)
		}
	}
	if len(unset) == 0 {
		return nil
	}
	return fmt.Errorf("the environment has %s but not %s: set all of them, or none", strings.Join(set, ", "), strings.Join(unset, ", "))
}

func (e environment) number(name string, least, most int) (int, error) {
	n, err := strconv.Atoi(e.get(name))
	if err != nil || n < least || n > most {
		return 0, fmt.Errorf("%s: %.40q is not a whole number from %d to %d", name, e.get(name), least, most)
	}
	return n, nil
}

// place reads a rank and the size of its job.
func (e environment) place(rankName, sizeName string) (job Job, err error) {
	if job.Size, err = e.number(sizeName, 1, MaxRanks); err != nil {
		return Job{}, err
	}
	job.Rank, err = e.number(rankName, 0, job.Size-1)
	return job, err
}

// strangeLauncher returns an error if this process is one of several that would
// each run as a job of one.
func (e environment) strangeLauncher() error {
	const others = "railyard run, srun --mpi=pmi2 or MPICH's mpiexec"
	if launcher, several := foreign.Several(e); several {
		return e.oneOfSeveral(launcher)
	}
	switch {
	case e.onlyTask():
		return nil
	case e.hasAny(pmi.PMIxRankVariable):
		return errors.New("this program was started through PMIx (by Open MPI's mpirun or srun --mpi=pmix), which it cannot join: " +
			`build it with import _ "github.com/railyard-mpi/railyard/bootstrap/pmix", or start it with ` + others)
	case e.hasAny("OMPI_COMM_WORLD_RANK"):
		return errors.New("this mpirun offers neither PMI-1 nor PMIx: use Open MPI 2 or later, " + others)
	case e.hasAny(indexVariable):
		return fmt.Errorf("this is a pod of an Indexed Job (%s is set), with no way to find the others: set %s, %s and %s",
			indexVariable, sizeVariable, rootVariable, secretFileVariable)
	case e.hasAny("PMI_PORT"):
		return errors.New("the launcher offers PMI at a port (PMI_PORT), not on a descriptor: leave out mpiexec's -pmi-port")
	case e.hasAny(pmi.RankVariable, pmi.SizeVariable):
		return fmt.Errorf("%w; or start the program with %s", e.needAll(pmiVariables...), others)
	}
	tasks := e.get("SLURM_STEP_NUM_TASKS")
	// A batch script is one process, whatever the tasks of its allocation.
	if script := e.hasAny("SLURM_JOB_ID") && !e.hasAny("SLURM_STEP_ID"); tasks == "" && !script {
		tasks = e.get("SLURM_NTASKS")
	}
	if n, _ := strconv.Atoi(tasks); n > 1 {
		return fmt.Errorf("srun started %d tasks with no way to find each other: use srun --mpi=pmi2", n)
	}
	return nil
}

// onlyTask reports whether a launcher that offers Cray's PMI or PMIx has started no other process.
// It is for a process that foreign.Several has let pass.
func (e environment) onlyTask() bool {
	switch {
	case e.hasAny("OMPI_COMM_WORLD_SIZE"):
		return e.get("OMPI_COMM_WORLD_SIZE") == "1"
	case e.hasAny(pmi.SizeVariable):
		return e.get(pmi.SizeVariable) == "1"
	case e.hasAny(pmi.PMIxRankVariable):
		return e.get("SLURM_STEP_NUM_TASKS") == "1" || e.hasAny("PALS_RANKID", "FLUX_JOB_SIZE", "JSM_NAMESPACE_SIZE")
	}
	return false
}

// oneOfSeveral says how to make one job of the tasks of a launcher that package foreign knows.
func (e environment) oneOfSeveral(launcher string) error {
	var direct, onEachMachine string
	switch launcher {
	case foreign.CrayShasta:
		direct, onEachMachine = "use srun --mpi=pmi2, or ", "srun --ntasks-per-node=1"
	case foreign.Flux:
		direct, onEachMachine = "give flux run -o pmi=simple, or ", "flux run -N M"
	case foreign.LSF:
		onEachMachine = "blaunch -z and a list of the hosts"
	case foreign.PALS:
		onEachMachine = "mpiexec -n M --ppn 1"
	case foreign.PBS:
		onEachMachine = "pbsdsh in a job of one chunk for each machine, or Torque's pbsdsh -u"
	}
	if e.hasAny(pmi.PMIxRankVariable) {
		direct = `build the program with import _ "github.com/railyard-mpi/railyard/bootstrap/pmix", or `
	}
	return fmt.Errorf("%s started several tasks with no way to find each other: %sstart "+
		"railyard run --machines M --root HOST:PORT --secret-file FILE once on each of the M machines, with %s", launcher, direct, onEachMachine)
}

// bounded gives ctx the default deadline if it has none.
func bounded(ctx context.Context) (context.Context, context.CancelFunc) {
	if _, ok := ctx.Deadline(); ok {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, startTimeout)
}
