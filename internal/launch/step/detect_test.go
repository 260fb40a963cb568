package step

import (
	"fmt"
	"strings"
	"testing"
)

// variables returns an environment of NAME=VALUE words, of which the last for a name wins.
func variables(words ...string) environment {
	values := make(map[string]string)
	for word := range strings.FieldsSeq(strings.Join(words, " ")) {
		name, value, _ := strings.Cut(word, "=")
		values[name] = value
	}
	return func(name string) (string, bool) {
		value, ok := values[name]
		return value, ok
	}
}

const (
	allocation = "SLURM_CLUSTER_NAME=test SLURM_JOB_ID=7 SLURM_NTASKS=8 "
	slurmTask  = allocation + "SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=4 SLURM_PROCID=3 "
	// No descriptor has this number.
	pmiTask    = "PMI_FD=999999 PMI_RANK=1 PMI_SIZE=2 "
	hydraTask  = pmiTask + "MPI_LOCALNRANKS=1 "
	mpirunTask = "OMPI_COMM_WORLD_RANK=1 OMPI_COMM_WORLD_SIZE=2 PMIX_RANK=1 PMIX_NAMESPACE=1234 "
	slurmPMI   = "PMI_FD=999999 PMI_RANK=3 PMI_SIZE=4 PMI_JOBID=7.0 "
	slurmPMIx  = "PMIX_RANK=3 PMIX_NAMESPACE=slurm.pmix.7.0 "
	pty        = "SLURM_PTY_PORT=4000 "
)

func TestDetectFindsThePlace(t *testing.T) {
	for _, c := range []struct {
		name, env string
		terminal  bool
		want      string // in the place or the error; "" for no step
	}{
		{name: "no starter"},
		{name: "a batch script", env: allocation + "SLURM_PROCID=0"},
		{name: "salloc", env: allocation, terminal: true},
		{name: "salloc's interactive step", env: slurmTask + "SLURM_STEP_ID=4294967290"},
		{name: "srun --pty", env: slurmTask + pty, terminal: true},
		{name: "srun --pty --mpi=pmi2", env: slurmTask + slurmPMI + pty, terminal: true},
		{name: "srun --pty --mpi=pmix", env: slurmTask + slurmPMIx + pty, terminal: true},
		{name: "one task", env: slurmTask + "SLURM_STEP_NUM_TASKS=1 SLURM_PROCID=0"},
		{name: "one task of mpiexec", env: slurmTask + hydraTask + "PMI_RANK=0 PMI_SIZE=1"},
		{name: "below a rank of railyard run", env: slurmTask + pmiTask + "RAILYARD_LAUNCHER_FD=3"},
		{name: "below a rank that joined by PMI", env: slurmTask + slurmPMI + "PMI_FD=taken"},
		{name: "below a rank that joined by PMIx", env: mpirunTask + "RAILYARD_LAUNCHER_PMIX=1234:1"},

		{name: "srun", env: slurmTask, want: "3 of 4 under srun"},
		{name: "srun in the shell of srun --pty", env: slurmTask + pty, want: "3 of 4 under srun"},
		{name: "cray_shasta", env: slurmTask + "PMI_RANK=3 PMI_SIZE=4", want: "3 of 4 under srun"},
		{name: "pmi2", env: slurmTask + slurmPMI, want: "3 of 4 under srun"},
		{name: "pmix", env: slurmTask + slurmPMIx, want: "3 of 4 under srun"},
		{name: "Hydra", env: hydraTask, want: "1 of 2 under mpiexec"},
		{name: "Hydra in a step", env: slurmTask + slurmPMI + hydraTask + pty, terminal: true, want: "1 of 2 under mpiexec"},
		{name: "Flux in a step", env: slurmTask + pmiTask + "FLUX_TASK_RANK=1", want: "1 of 2 under flux"},
		{name: "mpirun in a step", env: slurmTask + slurmPMI + mpirunTask, want: "1 of 2 under mpirun"},

		{name: "an index too large", env: slurmTask + "SLURM_PROCID=4", want: `SLURM_PROCID: "4" is not a whole number from 0 to 3`},
		{name: "no count", env: hydraTask + "PMI_SIZE=", want: "PMI_SIZE"},
		{name: "PMI at a port", env: slurmTask + "PMI_PORT=node0:4000", want: "leave out -pmi-port"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s, err := detect(t.Context(), variables(c.env), func() bool { return c.terminal })
			var got string
			if err != nil {
				got = err.Error()
			} else if s != nil {
				got = fmt.Sprintf("%d of %d under %s", s.Index, s.Count, s.Starter)
				s.Close()
			}
			if !strings.Contains(got, c.want) || c.want == "" && got != "" {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestEachStepHasAFileNameOfItsOwn(t *testing.T) {
	seen := make(map[string]bool)
	for _, change := range []string{"", "SLURM_CLUSTER_NAME=../other", "SLURM_JOB_ID=8", "SLURM_STEP_ID=1", "SLURM_RESTART_COUNT=1"} {
		name := variables(slurmTask, change).slurmStepName()
		if seen[name] || strings.Contains(name, "/") {
			t.Errorf("with %q the name is %q", change, name)
		}
		seen[name] = true
	}
}
