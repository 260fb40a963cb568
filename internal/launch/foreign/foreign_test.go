package foreign

import (
	"strings"
	"testing"

	"github.com/railyard-mpi/railyard/internal/launch/control"
)

func TestSeveral(t *testing.T) {
	const (
		pbsScript = " PBS_JOBID=7.server PBS_NODENUM=0 PBS_TASKNUM=1 PBS_NP=8"
		pbsTask   = " PBS_JOBID=7.server PBS_NODENUM=1 PBS_TASKNUM=08000001"
		lsfScript = " LSB_JOBID=7 LSB_DJOB_NUMPROC=8"
		step      = " SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_NTASKS=8"
	)
	for _, c := range []struct{ what, env, want string }{
		{"nothing", "", ""},
		{"blanks and junk", "FLUX_JOB_SIZE= PALS_RANKID=x", ""},

		{"a PBS script", pbsScript, ""},
		{"the first task of pbsdsh", "PBS_NODENUM=0 PBS_TASKNUM=00000002", ""},
		{"its second", "PBS_NODENUM=0 PBS_TASKNUM=00000003", PBS},
		{"its ninth", "PBS_NODENUM=0 PBS_TASKNUM=0000000A", PBS},
		{"one on another node", pbsTask, PBS},
		{"one of Torque's", "PBS_NODENUM=1 PBS_TASKNUM=2", PBS},

		{"an LSF script", lsfScript, ""},
		{"the first task of blaunch", "LSF_PM_TASKID=1" + lsfScript, ""},
		{"its second", "LSF_PM_TASKID=2" + lsfScript, LSF},
		{"jsrun -n 1", "JSM_NAMESPACE_SIZE=1 LSF_PM_TASKID=2", ""},
		{"jsrun -n 2", "JSM_NAMESPACE_SIZE=2 JSM_NAMESPACE_RANK=0", LSF},

		{"PALS with one task", "PALS_RANKID=0 PALS_LOCAL_SIZE=1 PMIX_RANK=0" + pbsTask, ""},
		{"PALS with two on a machine", "PALS_RANKID=0 PALS_LOCAL_SIZE=2" + pbsScript, PALS},
		{"PALS on a second machine", "PALS_RANKID=1 PALS_LOCAL_SIZE=1", PALS},
		{"PALS with Cray's PMI", "PALS_RANKID=0 PALS_LOCAL_SIZE=1 PMI_RANK=0 PMI_SIZE=2", PALS},

		{"cray_shasta with one task", "PALS_RANKID=0 PMI_RANK=0 PMI_SIZE=1" + step, ""},
		{"cray_shasta with two", "PALS_RANKID=0 PMI_RANK=0 PMI_SIZE=2" + step, CrayShasta},
		{"cray_shasta without PMI_SIZE", "PALS_RANKID=0 SLURM_STEP_NUM_TASKS=2" + step, CrayShasta},
		{"srun --mpi=pmi2", "PMI_FD=3 PMI_RANK=0 PMI_SIZE=2" + step, ""},

		{"a Flux script", "FLUX_URI=local:///run/flux", ""},
		{"flux run -n 1", "FLUX_JOB_SIZE=1 JSM_NAMESPACE_SIZE=4", ""},
		{"flux run -n 2", "FLUX_JOB_SIZE=2 FLUX_TASK_RANK=0", Flux},

		{"MPICH's mpiexec under PBS", "PMI_FD=5 PMI_RANK=0 PMI_SIZE=1" + pbsTask, ""},
		{"Open MPI's mpirun under LSF", "OMPI_COMM_WORLD_SIZE=1 LSF_PM_TASKID=2", ""},
		{"a rank of railyard run", control.HandleVariable + "=v1 FLUX_JOB_SIZE=2", ""},
	} {
		got, is := Several(func(name string) (string, bool) {
			for word := range strings.FieldsSeq(c.env) {
				if value, ok := strings.CutPrefix(word, name+"="); ok {
					return value, true
				}
			}
			return "", false
		})
		if got != c.want || is != (c.want != "") {
			t.Errorf("%s (%s): got %q and %v, want %q", c.what, c.env, got, is, c.want)
		}
	}
}
