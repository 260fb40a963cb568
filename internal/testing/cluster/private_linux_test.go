package cluster

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/railyard-mpi/railyard/internal/testing/netlab"
	"github.com/railyard-mpi/railyard/internal/testing/testenv"
)

func buildProgram(t *testing.T, source string) string {
	program := filepath.Join(t.TempDir(), filepath.Base(source))
	if output, err := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-o", program, source).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return program
}

// shareLoopback leads what the second host sends to loopback, which is where a PMIx server listens,
// to the machine's own loopback.
func (m *machine) shareLoopback() {
	const script = `relay() {
		echo 1 >/proc/sys/net/ipv4/conf/all/route_localnet
		nft add table ip relay
		nft "add chain ip relay in { type nat hook $1 priority -100; }; add rule ip relay in $2"
		nft "add chain ip relay out { type nat hook postrouting priority 100; }; add rule ip relay out ip saddr 127.0.0.1 oifname rail1 masquerade"
	}
	relay "$@"`
	door := netlab.Address(0, 1)
	m.run(`sh -ec "$1" sh prerouting "$2"; nsenter --net=elsewhere sh -ec "$1" sh output "$3"`, script,
		fmt.Sprintf("ip daddr %s ip protocol tcp dnat to 127.0.0.1", door), "ip daddr 127.0.0.1 ip protocol tcp dnat to "+door).succeed()
}

// keepsPayloadsPrivate starts a job of two, whose rank 1 is on the second host. It does so again with
// TLS off, which shows that the capture would have found the marker.
func (m *machine) keepsPayloadsPrivate(launcher, program string) {
	const wrapper = `export RAILYARD_INTERFACES=rail0
		case ${PMI_RANK:-${PMIX_RANK:-$RAILYARD_RANK}} in
		1) RAILYARD_NODE=node1 exec nsenter --net=elsewhere "$@";;
		*) exec "$@";; esac`
	capture := startCapture(m.t, m.host)
	for _, setting := range []string{"", "RAILYARD_TLS=off "} {
		m.run(setting+launcher+` -n 2 sh -c "$3" sh "$1" "$2"`, program, strings.ToUpper(marker), wrapper).succeed()
		if seen, markers := capture(); seen < 2<<20 || (markers == 0) != (setting == "") {
			m.t.Errorf("%s%s: a capture of %d bytes has %d markers", setting, launcher, seen, markers)
		}
	}
}

// TestAJobCrossesAnAwkwardNetwork does the same for a job without a launcher.
func TestSchedulersStartJobsThatArePrivateByDefault(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	program, railyard := buildProgram(t, "./testdata/marker"), buildProgram(t, "../../../cmd/railyard")
	need(t, "mpich and openmpi-bin", "mpiexec.mpich", "mpirun.openmpi")
	m := newMachine(t)
	m.shareLoopback()
	m.startSlurm()
	for _, launcher := range []string{railyard + " run", "mpiexec.mpich", mpirun, srunOnNode0 + " --mpi=pmi2", srunOnNode0 + " --mpi=pmix"} {
		m.keepsPayloadsPrivate(launcher, program)
	}
}

func TestTrafficWithinAMachineStaysPlain(t *testing.T) {
	t.Parallel()
	a, b := newHosts(t)
	inside, between := startCapture(t, a), startCapture(t, b)
	members := []member{
		{host: a, env: []string{"RAILYARD_NODE=a"}}, {host: a, env: []string{"RAILYARD_NODE=a"}}, {host: b, env: []string{"RAILYARD_NODE=b"}},
	}
	finish(t, startJob(t, netlab.Address(0, 0)+":7400", members, "RAILYARD_TRANSPORTS=tcp"))
	if _, markers := inside(); markers == 0 {
		t.Error("two ranks of one machine have encrypted what they sent each other")
	}
	if seen, markers := between(); seen < 1<<20 || markers > 0 {
		t.Errorf("a capture of %d bytes between the machines has %d markers", seen, markers)
	}
}
