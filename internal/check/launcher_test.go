package check

import (
	"strings"
	"testing"
)

func TestARankIsToldFromAShellInAnAllocation(t *testing.T) {
	for env, want := range map[string]string{
		"SLURM_JOB_ID=7 SLURM_NTASKS=2":          "",
		"SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=1": "",
		"SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=2": "Slurm's srun",
		"SLURM_STEP_ID=0 PMI_FD=5":               "Slurm's srun, through PMI-1",
		"MPI_LOCALRANKID=0 PMI_FD=5":             "Hydra's mpiexec, through PMI-1",
		"OMPI_COMM_WORLD_RANK=0 PMIX_RANK=0":     "Open MPI's mpirun, through PMIx",
	} {
		if got := Launcher(strings.Fields(env)); got != want {
			t.Errorf("with %s the launcher is %q, want %q", env, got, want)
		}
	}
}
