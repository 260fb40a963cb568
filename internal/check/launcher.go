package check

import (
	"slices"
	"strconv"
	"strings"

	launch "github.com/railyard-mpi/railyard/internal/launch/control"
	"github.com/railyard-mpi/railyard/internal/launch/pmi"
	"github.com/railyard-mpi/railyard/internal/settings"
)

// Launcher names what has started this process as a rank, or returns "" if nothing has. It knows
// the launchers that [Join] cannot join too, so that their ranks get its error.
func Launcher(env []string) string {
	variables := environment(env)
	get := func(name string) string {
		value, _ := variables.Lookup(name)
		return strings.TrimSpace(value)
	}
	has := func(names ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return get(name) != "" })
	}
	var by string
	switch {
	case has("OMPI_COMM_WORLD_RANK"):
		by = "Open MPI's mpirun"
	case has("MPI_LOCALRANKID"):
		by = "Hydra's mpiexec"
	case has("SLURM_STEP_ID"):
		by = "Slurm's srun"
	default:
		by = "a launcher"
	}
	// A shell in an allocation is one task, and no rank.
	tasks, _ := strconv.Atoi(get("SLURM_STEP_NUM_TASKS"))
	switch {
	case has(settings.Variable(settings.Root), settings.Variable(settings.Size), settings.Variable(settings.Rank)):
		return "none: the ranks meet at " + settings.Variable(settings.Root)
	case has(launch.HandleVariable):
		return "railyard's own"
	case has(pmi.FDVariable, pmi.RankVariable, "PMI_PORT"):
		return by + ", through PMI-1"
	case has(pmi.PMIxRankVariable):
		return by + ", through PMIx"
	case has("OMPI_COMM_WORLD_RANK", "JOB_COMPLETION_INDEX"), tasks > 1:
		return by
	}
	return ""
}
