package cluster

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/railyard-mpi/railyard/internal/testing/testenv"
)

// noteStart is a rank's wrapper. It adds a line to the file started.RANK each time that the rank starts.
const noteStart = `#!/bin/sh
echo "$(hostname) $$" >>started.$PMI_RANK
exec "$@"`

// wantStarts checks on which nodes the ranks have started, in the order of rank and time, and forgets them.
func (m *machine) wantStarts(want ...string) {
	m.t.Helper()
	if got := strings.Fields(m.run(`cut -d ' ' -f 1 started.*; rm started.*`).succeed()); !slices.Equal(got, want) {
		m.t.Errorf("the ranks started on %v, not %v", got, want)
	}
}

func TestSchedulersStartALauncherOnEachNode(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	need(t, "mpich and openmpi-bin", "mpiexec.mpich", "mpirun.openmpi")
	script, err := filepath.Abs("../../../deploy/job.sbatch")
	if err != nil {
		t.Fatal(err)
	}
	node0 := newMachine(t)
	node1 := node0.startSlurm()
	node0.run(`mkdir bin; ln -s "$1" "$2" bin; printf %s "$3" >bin/noted; chmod +x bin/noted`,
		buildPackage(t, "cmd/railyard"), buildPackage(t, "examples/heat"), noteStart).succeed()
	const path = `export PATH="$HOME/bin:$PATH"; `
	const job = "railyard run -n 4 noted heat" + plate
	short := digestOf(t, 64, 50)

	for name, starter := range map[string]string{
		"srun":    "srun --nodes 2 --ntasks-per-node 1",
		"pmi2":    "srun --nodes 2 --ntasks-per-node 1 --mpi=pmi2",
		"pmix":    "srun --nodes 2 --ntasks-per-node 1 --mpi=pmix",
		"mpiexec": "salloc --nodes 2 mpiexec.mpich -n 2 -ppn 1",
		"mpirun":  "salloc --nodes 2 mpirun.openmpi --allow-run-as-root --bind-to none -n 2 --map-by node",
	} {
		t.Run(name, func(t *testing.T) {
			m := node0.on(t)
			wantAll(t, m.run(path+starter+" "+job).succeed(), "on 4 ranks", short)
			m.wantStarts("node0", "node0", "node1", "node1")
		})
	}
	t.Run("one job after another in each task", func(t *testing.T) {
		m := node0.on(t)
		output := m.run(path+`srun --nodes 2 --ntasks-per-node 1 --mpi=pmi2 sh -ec "$1; $1; $1"`, job).succeed()
		if strings.Count(output, short) != 3 {
			t.Errorf("there are not three digests in:\n%s", output)
		}
		m.run(`rm started.*; rmdir .railyard/steps`).succeed()
	})

	const size, iterations = 512, 2000
	long := fmt.Sprintf(" noted heat -tolerance 1e-300 -size %d -iterations %d", size, iterations)
	digest := digestOf(t, size, iterations)
	for name, start := range map[string]string{
		"srun": `srun --unbuffered --nodes 2 --ntasks-per-node=1 railyard run -n 4 --recover replay --ckpt-dir ckpt` + long,
		"the sbatch script": `touch output; tail -f output & trap 'kill $!; cat output' EXIT
			RAILYARD_RECOVER=replay RAILYARD_CKPT_DIR=batch sbatch --wait --ntasks-per-node 2 --output output "$1"` + long,
	} {
		t.Run("a killed rank is replaced under "+name, func(t *testing.T) {
			m := node0.on(t)
			job := m.run(path+start, script)
			job.await("iteration")
			node1.on(t).run(`read -r node pid <started.3; kill -KILL $pid`).succeed()
			wantAll(t, job.succeed(), "on 4 ranks", digest)
			m.wantStarts("node0", "node0", "node1", "node1", "node1")
		})
	}
	t.Run("a spare task takes over from the first", func(t *testing.T) {
		m := node0.on(t)
		job := m.run(path + `srun --unbuffered --no-kill --nodes 2 --ntasks 3 railyard run -n 4 --machines 2 --recover restart --peer-timeout 5s --ckpt-dir spared` + long)
		job.await("iteration")
		m.run(`read -r node pid <started.0; kill -KILL "$(cut -d ' ' -f 4 /proc/$pid/stat)"`).succeed()
		job.fail("was lost, and is now on", digest) // srun exits with the code of the task that was killed
	})
}
