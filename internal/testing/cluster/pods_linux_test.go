package cluster

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/railyard-mpi/railyard/internal/testing/netlab"
	"github.com/railyard-mpi/railyard/internal/testing/testenv"
)

// A manifest is YAML that is searched, not parsed.
type manifest struct {
	t    *testing.T
	text string
}

func readManifest(t *testing.T) manifest {
	text, err := os.ReadFile("../../../deploy/kubernetes.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return manifest{t, string(text)}
}

// field returns what the pattern's group first matches.
func (m manifest) field(pattern string) string {
	m.t.Helper()
	found := regexp.MustCompile(pattern).FindStringSubmatch(m.text)
	if found == nil {
		m.t.Fatalf("the manifest has no %s", pattern)
	}
	return found[1]
}

// variables returns those that have a fixed value, as NAME=VALUE.
func (m manifest) variables() (env []string) {
	for _, found := range regexp.MustCompile(`name: ([A-Z_]+).*\s+value: "(.*)"`).FindAllStringSubmatch(m.text, -1) {
		env = append(env, found[1]+"="+found[2])
	}
	return env
}

func (m manifest) mountPath(volume string) string {
	return m.field(`name: ` + volume + `\s+mountPath: (\S+)`)
}

// rootName returns the name that Kubernetes gives to pod 0.
func (m manifest) rootName() string {
	subdomain := m.field(`subdomain: (\S+)`)
	if service := m.field(`kind: Service\nmetadata:\s+name: (\S+)`); service != subdomain {
		m.t.Errorf("the service %q does not serve the subdomain %q", service, subdomain)
	}
	return m.field(`kind: Job\nmetadata:\s+name: (\S+)`) + "-0." + subdomain
}

// pod gives a container what the manifest and Kubernetes would: a root that cannot be written,
// the volumes, the name of pod 0, and a user without privileges. Its command is process 1,
// and it first prints the id which that has outside.
const pod = `railyard=$1 program=$2 secret=$3 checkpoints=$4 cache=$5 user=$6 root=$7; shift 7
	read -r outside _ </proc/self/stat; echo "process $outside"
	hostname heat-$JOB_COMPLETION_INDEX
	mount -t tmpfs -o mode=755 tmpfs image; cd image
	for d in /bin /lib /lib64 /usr /dev /sys; do if [ -e $d ]; then mkdir .$d; mount --rbind $d .$d; fi; done
	mkdir -p etc proc tmp .$secret .$checkpoints .$cache
	touch railyard program; mount --bind "$railyard" railyard; mount --bind "$program" program
	echo "$root" >etc/hosts
	echo 'hosts: files' >etc/nsswitch.conf
	echo 'known to these pods alone' >.$secret/secret; chown 0:$user .$secret/secret; chmod 440 .$secret/secret
	mount -t proc proc proc
	for d in /tmp $cache; do mount -t tmpfs -o mode=2777,gid=$user tmpfs .$d; done
	chown 0:$user ../claim; chmod 2775 ../claim; mount --bind ../claim .$checkpoints
	mount -o remount,ro,bind .
	exec chroot . setpriv --reuid $user --regid $user --clear-groups --no-new-privs --pdeathsig KILL /railyard "$@"`

// The pods are containers on two hosts. They run the manifest's command on a smaller problem.
func TestKubernetesPodsRecoverAsTheManifestSays(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	need(t, "util-linux", "unshare", "setpriv")
	m := readManifest(t)
	count, err := strconv.Atoi(m.field(`completions: (\d+)`))
	if err != nil || m.field(`parallelism: (\d+)`) != strconv.Itoa(count) {
		t.Fatalf("not all of %d pods run at once: %v", count, err)
	}
	var args []string
	if err := json.Unmarshal([]byte(m.field(`args: (\[.*\])`)), &args); err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	for _, name := range []string{"image", "claim"} {
		if err := os.Mkdir(filepath.Join(dir, name), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	const size, iterations = 512, 1600
	argv := slices.Concat([]string{
		"--pid", "--fork", "--kill-child", "--mount", "--uts", "--ipc", "sh", "-ec", pod, "sh",
		buildPackage(t, "cmd/railyard"), buildPackage(t, "examples/heat"),
		m.mountPath("secret"), m.mountPath("checkpoints"), m.mountPath("cache"), m.field(`runAsUser: (\d+)`),
		netlab.Address(0, 0) + " " + m.rootName(),
	}, args, []string{"-tolerance", "1e-300", "-size", strconv.Itoa(size), "-iterations", strconv.Itoa(iterations)})
	a, b := newHosts(t)
	startPod := func(index int, node string) *process {
		cmd := command(t, "unshare", argv...)
		cmd.Dir = dir
		cmd.Env = slices.Concat(cmd.Env, m.variables(), []string{
			fmt.Sprint("JOB_COMPLETION_INDEX=", index), "RAILYARD_NODE=" + node, "RAILYARD_CKPT_INTERVAL=500ms",
		})
		return []*host{a, b}[index%2].start(cmd)
	}
	pods := make([]*process, count)
	startAll := func() {
		for index := range slices.Backward(pods) {
			pods[index] = startPod(index, fmt.Sprint("node", index))
		}
		pods[0].await("residual")
	}
	signal := func(p *process, s syscall.Signal) {
		var pid int
		if _, err := fmt.Sscanf(p.String(), "process %d", &pid); err != nil {
			t.Fatal(err)
		}
		if err := syscall.Kill(pid, s); err != nil {
			t.Fatalf("%v\n%v", err, p)
		}
	}

	// One pod is evicted. All save and stop, with the code for which the Job makes new pods.
	startAll()
	signal(pods[2], syscall.SIGTERM)
	for _, p := range pods {
		output := p.fail()
		if code := p.cmd.ProcessState.ExitCode(); code != 75 {
			t.Fatalf("a pod has ended with code %d:\n%s", code, output)
		}
	}
	startAll()
	wantAll(t, pods[0].String(), "resumed at iteration")

	// One is lost with its cache, and its replacement is on another node.
	signal(pods[1], syscall.SIGKILL)
	<-pods[1].ended
	pods[1] = startPod(1, "another")
	wantAll(t, strings.Join(finish(t, pods), ""), "takes over as machine 1", digestOf(t, size, iterations))
}

// Each pod is one rank, and gets what Kubernetes would add: an index, a mounted secret, and the name of pod 0.
func TestPodsMeetWithNoLauncher(t *testing.T) {
	t.Parallel()
	need(t, "util-linux", "unshare")
	hosts := filepath.Join(t.TempDir(), "hosts")
	if err := os.WriteFile(hosts, []byte(netlab.Address(0, 0)+" heat-0.heat\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	const pod = `mount --bind "$0" /etc/hosts; mount -t tmpfs tmpfs /run; printf 'known to these pods alone%b' "$1" >/run/secret; exec "$2"`

	a, b := newHosts(t)
	var ranks []*process
	for index := range 4 {
		cmd := playing(t, "exchange", "unshare", "--mount", "sh", "-ec", pod, hosts, strings.Repeat(`\n`, index%2))
		cmd.Env = append(cmd.Env, fmt.Sprint("JOB_COMPLETION_INDEX=", index),
			"RAILYARD_SIZE=4", "RAILYARD_ROOT=heat-0.heat:7400", "RAILYARD_SECRET_FILE=/run/secret")
		ranks = append(ranks, []*host{a, b}[index%2].start(cmd))
	}
	if output := strings.Join(finish(t, ranks), ""); strings.Contains(output, "there is no setting") {
		t.Error(output)
	}
}
