package cluster

import (
	"debug/elf"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/railyard-mpi/railyard/internal/testing/netlab"
	"github.com/railyard-mpi/railyard/internal/testing/testenv"
)

// A machine is a host with its own name, name service, /run and processes. Whatever
// is started on it, daemons included, dies with the test.
type machine struct {
	*host
	neighbour *host  // at the other end of its rails
	dir       string // the working directory of its commands
	creator   int    // the process that made the namespaces
}

// boot leaves its neighbour's network namespace at ./elsewhere. Its shell is the
// machine's first process.
const boot = `hostname $1
	mount -t tmpfs tmpfs /run
	printf '127.0.0.1 localhost\n%s node0\n%s node1\n' $2 $3 >/run/hosts
	printf 'hosts: files\npasswd: files\ngroup: files\n' >/run/nsswitch.conf
	printf 'nameserver 127.0.0.1\n' >/run/resolv.conf
	for f in hosts nsswitch.conf resolv.conf; do if [ -e /etc/$f ]; then mount --bind /run/$f /etc/$f; fi; done
	touch elsewhere; mount --bind /proc/$0/ns/net elsewhere
	mount -t proc proc /proc
	echo booted
	while :; do sleep 60; done`

func newMachine(t *testing.T) *machine {
	need(t, "util-linux", "unshare", "nsenter")
	a, b := newHosts(t)
	// t.TempDir's paths are too long for the sockets that go in it.
	dir, err := os.MkdirTemp("", "machine") //nolint:usetesting // see above
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	return bootMachine("node0", dir, a, b)
}

func bootMachine(name, dir string, h, neighbour *host) *machine {
	var thread int
	neighbour.Do(func() { thread = syscall.Gettid() })
	cmd := command(h.t, "unshare", "--pid", "--fork", "--kill-child", "--mount", "--uts", "--ipc",
		"sh", "-ec", boot, fmt.Sprint(thread), name, netlab.Address(0, 0), netlab.Address(1, 0))
	cmd.Dir = dir
	h.start(cmd).await("booted")
	return &machine{h, neighbour, dir, cmd.Process.Pid}
}

// run starts a script on the machine, with the given arguments.
func (m *machine) run(script string, args ...string) *process {
	m.t.Helper()
	in := func(kind, file string) string { return fmt.Sprintf("--%s=/proc/%d/ns/%s", kind, m.creator, file) }
	cmd := command(m.t, "nsenter", append([]string{
		in("pid", "pid_for_children"), in("mount", "mnt"), in("uts", "uts"), in("ipc", "ipc"),
		"sh", "-ec", `cd "$HOME"; ` + script, "sh",
	}, args...)...)
	cmd.Env = append(cmd.Env, "HOME="+m.dir, "TMPDIR="+m.dir, "SLURM_CONF="+filepath.Join(m.dir, "slurm.conf"))
	return m.start(cmd)
}

// on returns the machine as a subtest's.
func (m *machine) on(t *testing.T) *machine {
	return &machine{&host{m.Host, t}, &host{m.neighbour.Host, t}, m.dir, m.creator}
}

// buildHeat builds the heat example as it is, and with the import of PMIx added.
func buildHeat(t *testing.T) (static, withPMIx string) {
	dir := t.TempDir()
	source, absErr := filepath.Abs("../../../examples/heat")
	extra, overlayFile := filepath.Join(dir, "pmix.go"), filepath.Join(dir, "overlay.json")
	overlay, jsonErr := json.Marshal(map[string]map[string]string{"Replace": {filepath.Join(source, "pmix.go"): extra}})
	if err := errors.Join(absErr, jsonErr, os.WriteFile(overlayFile, overlay, 0o600),
		os.WriteFile(extra, []byte(`package main; import _ "github.com/railyard-mpi/railyard/bootstrap/pmix"`), 0o600)); err != nil {
		t.Fatal(err)
	}
	static, withPMIx = filepath.Join(dir, "heat"), filepath.Join(dir, "heat-pmix")
	for program, flag := range map[string]string{static: "-overlay=", withPMIx: "-overlay=" + overlayFile} {
		build := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", flag, "-o", program, source)
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		if output, err := build.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		f, err := elf.Open(program)
		if err != nil {
			t.Fatal(err)
		}
		defer f.Close()
		if dynamic := slices.ContainsFunc(f.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }); dynamic != (program == withPMIx) {
			t.Errorf("%s needs a dynamic loader: %v", program, dynamic)
		}
	}
	return static, withPMIx
}

const mpirun = "mpirun.openmpi --allow-run-as-root --oversubscribe --mca plm isolated"

// plate keeps the heat example short.
const plate = " -size 64 -iterations 50"

// tryLauncher runs the heat example under a launcher, which is a command that takes
// -n. digest is what the example gives on any number of ranks.
func (m *machine) tryLauncher(launcher, heat, digest string) {
	m.t.Run("solves", func(t *testing.T) {
		wantAll(t, m.on(t).run(launcher+` -n 4 "$1"`+plate, heat).succeed(), "on 4 ranks", digest)
	})
	m.t.Run("a large job on two hosts", func(t *testing.T) {
		// A PMIx server listens on its own host's loopback, so those ranks stay
		// there, and only pretend to be on nodes of their own.
		const wrapper = `case $PMI_RANK in
			"") RAILYARD_NODE=node$PMIX_RANK exec "$@";;
			*[13579]) RAILYARD_NODE=node1 exec nsenter --net=elsewhere "$@";;
			*) exec "$@";; esac`
		wantAll(t, m.on(t).run(launcher+` -n 20 sh -c "$2" sh "$1"`+plate, heat, wrapper).succeed(), "on 20 ranks", digest)
	})
	m.t.Run("a rank fails", func(t *testing.T) {
		m.on(t).run(launcher+` -n 4 "$1" -png absent/heat.png`+plate, heat).fail("railyard: rank 0: ", "absent/heat.png")
	})
	m.t.Run("a rank is killed", func(t *testing.T) {
		m := m.on(t)
		const wrapper = `echo $$ >pid.${PMI_RANK:-$PMIX_RANK}; exec "$@"`
		job := m.run(launcher+` -n 4 sh -c "$2" sh "$1" -size 1024 -tolerance 1e-300 -iterations 1000000000`, heat, wrapper)
		job.await("iteration")
		m.run(`kill -KILL "$(cat pid.2)"`).succeed()
		if output := job.fail(); strings.Contains(output, "digest") {
			t.Errorf("the job went on:\n%s", output)
		}
		m.run(`for f in pid.*; do while kill -0 "$(cat $f)"; do sleep 0.05; done; rm $f; done`).succeed()
	})
}

// refuse runs a job that must stop and name the fix.
func (m *machine) refuse(launcher, heat, fix string) {
	m.t.Helper()
	if output := m.run(launcher+` -n 2 "$1"`+plate, heat).fail(fix); strings.Contains(output, "digest") {
		m.t.Errorf("it ran as worlds of one:\n%s", output)
	}
}

func TestSchedulersRunTheHeatExample(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	static, withPMIx := buildHeat(t)
	alone := start(t, command(t, static, strings.Fields(plate)...), (*exec.Cmd).Start).succeed()
	digest := regexp.MustCompile(`digest \w+`).FindString(alone)
	if digest == "" {
		t.Fatalf("there is no digest in:\n%s", alone)
	}
	const pmixImport = `import _ "github.com/railyard-mpi/railyard/bootstrap/pmix"`

	t.Run("MPICH", func(t *testing.T) {
		need(t, "mpich", "mpiexec.mpich")
		newMachine(t).tryLauncher("mpiexec.mpich", static, digest)
	})
	t.Run("Open MPI", func(t *testing.T) {
		need(t, "openmpi-bin", "mpirun.openmpi")
		m := newMachine(t)
		m.tryLauncher(mpirun, withPMIx, digest)
		m.refuse(mpirun, static, pmixImport)
	})
	t.Run("Slurm", func(t *testing.T) {
		m := newMachine(t)
		m.startSlurm()
		t.Run("pmi2", func(t *testing.T) {
			m.on(t).tryLauncher(srunOnNode0+" --unbuffered --mpi=pmi2", static, digest)
		})
		t.Run("pmix", func(t *testing.T) {
			m := m.on(t)
			if output := m.run("srun --mpi=pmix echo loaded || true").succeed(); !strings.HasSuffix(output, "loaded\n") {
				testenv.Unavailable(t, "Slurm's PMIx plug-in does not load: install libpmix-dev\n"+output)
			}
			m.tryLauncher(srunOnNode0+" --unbuffered --mpi=pmix", withPMIx, digest)
			m.refuse("srun --mpi=pmix", static, pmixImport)
		})
		t.Run("plain", func(t *testing.T) { m.on(t).refuse("srun", withPMIx, "use srun --mpi=pmi2") })
		t.Run("the sbatch script", func(t *testing.T) {
			script, err := filepath.Abs("../../../deploy/job.sbatch")
			if err != nil {
				t.Fatal(err)
			}
			job := m.on(t).run(`trap 'cat output' EXIT; sbatch --wait --nodes 1 --ntasks-per-node 3 --output output "$2" "$1"`+plate, static, script)
			wantAll(t, job.succeed(), "on 3 ranks", digest)
		})
	})
}
