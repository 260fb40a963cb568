package cluster

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/railyard-mpi/railyard/internal/testing/testenv"
)

// TestSchedulersStartProgramsOfTheCLibrary is here, and not in libmpi, since this package has the schedulers.
func TestSchedulersStartProgramsOfTheCLibrary(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	need(t, "make, gcc, mpich, libmpich-dev and openmpi-bin", "make", "cc", "mpicc.mpich", "mpiexec.mpich", "mpirun.openmpi")
	const module = "../../../libmpi"
	prefix, railyard := t.TempDir(), buildPackage(t, "cmd/railyard")
	ours, mpichs, source := filepath.Join(prefix, "ours"), filepath.Join(prefix, "mpichs"), module+"/testdata/guests/hello.c"
	for _, args := range [][]string{
		{"make", "-C", module, "install", "ABIS=mpich", "CFLAGS=-O0", "PREFIX=" + prefix, "BUILD=" + t.TempDir()},
		{filepath.Join(prefix, "bin", "mpicc"), "-o", ours, source},
		{"mpicc.mpich", "-o", mpichs, source},
	} {
		start(t, exec.CommandContext(t.Context(), args[0], args[1:]...), (*exec.Cmd).Start).succeed()
	}

	m := newMachine(t)
	m.startSlurm()
	for name, script := range map[string]string{
		"Hydra":                          `mpiexec.mpich -n 4 "$1"`,
		"Hydra, built for MPICH":         `mpiexec.mpich -n 4 -genv LD_PRELOAD "$3/lib/libmpi.so.12" "$2"`,
		"Open MPI's mpirun":              mpirun + ` -n 4 "$1"`,
		"Slurm":                          `srun --mpi=pmi2 --nodes 2 -n 4 "$1"`,
		"Slurm, built for MPICH":         `srun --mpi=pmi2 --nodes 2 -n 4 env LD_PRELOAD="$3/lib/libmpi.so.12" "$2"`,
		"Slurm, a launcher on each node": `srun --nodes 2 --ntasks-per-node 1 "$4" run -n 4 --libmpi "$3" "$2"`,
	} {
		t.Run(name, func(t *testing.T) {
			wantAll(t, m.on(t).run(script, ours, mpichs, prefix, railyard).succeed(), "4 ranks on Railyard")
		})
	}
	t.Run("Slurm with no PMI", func(t *testing.T) {
		m.on(t).run(`srun -n 2 "$1"`, ours).fail("use srun --mpi=pmi2")
	})
	t.Run("only one launcher has the library", func(t *testing.T) {
		const launcher = `flag=; [ "$SLURM_PROCID" = 0 ] && flag=--libmpi=$2; exec "$3" run -n 4 $flag "$1"`
		m.on(t).run(`srun --nodes 2 --ntasks-per-node 1 sh -c "$@"`, launcher, "sh", mpichs, prefix, railyard).fail("the use of --libmpi")
	})
}
