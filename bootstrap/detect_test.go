package bootstrap

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// envOf makes an environment of words such as "A=1 B=2".
func envOf(words string) func(string) (string, bool) {
	return func(name string) (string, bool) {
		for word := range strings.FieldsSeq(words) {
			if value, ok := strings.CutPrefix(word, name+"="); ok {
				return value, true
			}
		}
		return "", false
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}

// cardOf is empty for rank 1, and as long as can be for rank 2.
func cardOf(rank int) []byte {
	switch rank {
	case 1:
		return nil
	case 2:
		return bytes.Repeat([]byte{0, ' ', '\n', 0xff}, MaxCard/4)
	}
	return fmt.Appendf(nil, "the card of rank %d", rank)
}

// exchange goes as far as Get, and checks every card.
func exchange(ctx context.Context, b Bootstrap) error {
	if err := b.Put(ctx, cardOf(b.Job().Rank)); err != nil {
		return err
	}
	if err := b.Fence(ctx); err != nil {
		return err
	}
	for rank := range b.Job().Size {
		if cards, err := b.Get(ctx, []int{rank}); err != nil {
			return err
		} else if !bytes.Equal(cards[0], cardOf(rank)) {
			return fmt.Errorf("the card of rank %d is %.40q", rank, cards[0])
		}
	}
	return nil
}

// each runs f for n ranks at once.
func each(n int, f func(rank int) error) []error {
	errs := make([]error, n)
	var all sync.WaitGroup
	for rank := range n {
		all.Go(func() { errs[rank] = f(rank) })
	}
	all.Wait()
	return errs
}

func TestWithNoLauncherAProgramIsAWorldOfOne(t *testing.T) {
	for _, env := range []string{
		"", "RAILYARD_RANK= PMI_FD=", "SLURM_NTASKS=1", "PMIX_RANK=0 OMPI_COMM_WORLD_SIZE=1",
		"PMIX_RANK=0 SLURM_STEP_NUM_TASKS=1", "RAILYARD_SIZE=1 SLURM_NTASKS=4", "RAILYARD_SIZE=1 JOB_COMPLETION_INDEX=3",
		"SLURM_JOB_ID=9 SLURM_NTASKS=8", // a batch script
		"SLURM_JOB_ID=9 SLURM_NTASKS=8 SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=1",
		"RAILYARD_RANK=0 RAILYARD_SIZE=1 RAILYARD_ROOT=localhost:1 RAILYARD_SECRET=s",
		"SLURM_JOB_ID=9 SLURM_NTASKS=8 SLURM_STEP_ID=0 PALS_RANKID=0 PMI_RANK=0 PMI_SIZE=1", // cray_shasta
		"PALS_RANKID=0 PALS_LOCAL_SIZE=1 PMI_RANK=0 PMI_SIZE=1", "PALS_RANKID=0 PALS_LOCAL_SIZE=1 PMIX_RANK=0",
		"PBS_NODENUM=0 PBS_TASKNUM=1", "LSB_DJOB_NUMPROC=8 LSF_PM_TASKID=1", "JSM_NAMESPACE_SIZE=1 PMIX_RANK=0",
		"FLUX_JOB_SIZE=1", "FLUX_JOB_SIZE=1 PMIX_RANK=0", "RAILYARD_SIZE=1 PALS_RANKID=3",
	} {
		b, err := Detect(t.Context(), envOf(env))
		if err != nil {
			t.Fatalf("%s: %v", env, err)
		}
		if job := b.Job(); job.Size != 1 || !job.OneMachine || len(job.Secret) == 0 {
			t.Errorf("%s: %+v", env, job)
		}
		if err := exchange(t.Context(), b); err != nil {
			t.Errorf("%s: %v", env, err)
		}
	}
}

func TestAnEnvironmentThatCannotBeJoinedNamesTheFix(t *testing.T) {
	const root = " RAILYARD_RANK=1 RAILYARD_SIZE=2 RAILYARD_ROOT=127.0.0.1:1 RAILYARD_SECRET=s"
	for env, want := range map[string]string{
		"PMIX_RANK=0": "railyard/bootstrap/pmix",
		"PMIX_RANK=0 OMPI_COMM_WORLD_SIZE=2 SLURM_STEP_NUM_TASKS=1": "railyard/bootstrap/pmix",
		"JOB_COMPLETION_INDEX=0":                                    "Indexed Job",
		"JOB_COMPLETION_INDEX=2 RAILYARD_RANK=" + root:              "JOB_COMPLETION_INDEX: \"2\" is not a whole number from 0 to 1",
		"RAILYARD_SECRET_FILE=f" + root:                             "set only one",
		"SLURM_NTASKS=4":                                            "srun --mpi=pmi2",
		"SLURM_JOB_ID=9 SLURM_STEP_ID=0 SLURM_NTASKS=4":             "srun --mpi=pmi2",
		"PMI_PORT=host:1":                                           "-pmi-port",
		"PMI_RANK=0 PMI_SIZE=2":                                     "but not PMI_FD",
		"PMI_FD=3":                                                  "but not PMI_RANK, PMI_SIZE",
		"PMI_FD=999999 PMI_RANK=0 PMI_SIZE=2":                       "not the launcher's socket",
		"RAILYARD_SECRET=s":                                         "but not RAILYARD_RANK, RAILYARD_SIZE, RAILYARD_ROOT",
		"RAILYARD_RANK=2" + root:                                    "RAILYARD_RANK: \"2\" is not a whole number from 0 to 1",
		"RAILYARD_SIZE=99999999999" + root:                          "RAILYARD_SIZE",
		"RAILYARD_ROOT=node1" + root:                                "host:port",
		"RAILYARD_ROOT=0.0.0.0:7" + root:                            "host:port",
		"RAILYARD_ROOT=node1:0" + root:                              "host:port",
		"RAILYARD_LAUNCHER_FD=junk":                                 "unset it",
		"RAILYARD_LAUNCHER_FD=v99,":                                 "version 99",
		"RAILYARD_LAUNCHER_FD=v1,0:7,1:7,2:7":                       "descriptors of railyard run are gone",
	} {
		_, err := Detect(t.Context(), envOf(env))
		wantError(t, err, want)
	}
}

func TestOneOfSeveralTasksStopsAndNamesAFixForItsLauncher(t *testing.T) {
	for env, want := range map[string]string{
		"PALS_RANKID=0 PALS_LOCAL_SIZE=2":                     "mpiexec -n M --ppn 1",
		"PALS_RANKID=0 PMI_RANK=0 PMI_SIZE=2":                 "mpiexec -n M --ppn 1",
		"PALS_RANKID=1 PMIX_RANK=1":                           "railyard/bootstrap/pmix",
		"PBS_NODENUM=0 PBS_TASKNUM=00000003":                  "pbsdsh",
		"LSF_PM_TASKID=2":                                     "blaunch",
		"FLUX_JOB_SIZE=2":                                     "-o pmi=simple",
		"SLURM_STEP_ID=0 PALS_RANKID=0 PMI_RANK=0 PMI_SIZE=2": "srun --mpi=pmi2",
	} {
		_, err := Detect(t.Context(), envOf(env))
		wantError(t, err, want, "railyard run --machines M --root HOST:PORT --secret-file FILE", "RAILYARD_SIZE=1")
	}
	// A rank of railyard run inherits those variables, and goes by its own launcher's.
	_, err := Detect(t.Context(), envOf("PALS_RANKID=1 RAILYARD_LAUNCHER_FD=v1,0:7,1:7,2:7"))
	wantError(t, err, "descriptors of railyard run are gone")
}

func TestMisuseIsAnError(t *testing.T) {
	ctx := t.Context()
	b, err := Detect(ctx, envOf(""))
	if err != nil {
		t.Fatal(err)
	}
	_, err = b.Get(ctx, []int{0})
	wantError(t, err, "needs a Fence")
	wantError(t, b.Fence(ctx), "after Put")
	wantError(t, b.Put(ctx, make([]byte, MaxCard+1)), "limit")
	if err := exchange(ctx, b); err != nil {
		t.Fatal(err)
	}
	wantError(t, b.Put(ctx, nil), "once")
	_, err = b.Get(ctx, []int{-1})
	wantError(t, err, "no rank -1")
	for range 2 {
		if err := b.Close(ctx); err != nil {
			t.Error(err)
		}
	}
	_, err = b.Get(ctx, []int{0})
	wantError(t, err, "closed")
	_, err = InProcess(0)
	wantError(t, err, "not 0")
}
