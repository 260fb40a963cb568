package cluster

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
)

const sshdConfig = `HostKey %[1]s/host_key
AuthorizedKeysFile %[1]s/id.pub
StrictModes no
UsePAM no
PidFile none
SetEnv TMPDIR=/mnt
`

const sshConfig = `Host *
	HostKeyAlias site
	IdentityFile %[1]s/id
	IdentitiesOnly yes
	UserKnownHostsFile %[1]s/known_hosts
`

// prepareSSH makes the keys, and puts the command and the program where only the front can see them.
func (r *room) prepareSSH() {
	need(r.t, "openssh-server and openssh-client", "sshd", "ssh", "ssh-keygen")
	config := ""
	for number := range r.hosts {
		config += fmt.Sprintf("Host node%d\n\tHostName %s\n", number, roomAddress(number, 0))
	}
	r.write("ssh_config", config+fmt.Sprintf(sshConfig, r.dir))
	r.write("sshd_config", fmt.Sprintf(sshdConfig, r.dir))
	r.switches.start(command(r.t, "sh", "-ec", `cd "$0"
		for key in host_key id; do ssh-keygen -q -t ed25519 -N '' -f $key; done
		echo "site $(cat host_key.pub)" >known_hosts
		mkdir front; cp "$1" front/railyard; cp "$2" "front/the program"`, r.dir, r.railyard, self(r.t))).succeed()
}

func (r *room) startSSHD(number int) *process {
	p := r.boot(number, "sh", "-ec", `mount -t tmpfs tmpfs front; mount -t tmpfs tmpfs /run; mkdir -m 755 /run/sshd; exec "$(command -v sshd)" -D -e -f sshd_config`)
	p.await("Server listening")
	return p
}

// front starts railyard run on the last host.
func (r *room) front(flags ...string) *process {
	return r.boot(len(r.hosts)-1, slices.Concat([]string{"front/railyard", "run", "--ssh", "ssh -F ssh_config", "-x", roleVariable}, jobFlags, flags, []string{"front/the program"})...)
}

// inside runs a script among the processes and files of a host that has been booted.
func (p *process) inside(script string) string {
	p.t.Helper()
	namespaces := fmt.Sprint("/proc/", p.cmd.Process.Pid, "/ns/")
	cmd := command(p.t, "nsenter", "--pid="+namespaces+"pid_for_children", "--mount="+namespaces+"mnt", "sh", "-ec", script)
	return start(p.t, cmd, (*exec.Cmd).Start).succeed()
}

// awaitClean waits until no process of the job and no copy is left on a host.
func (p *process) awaitClean() {
	p.t.Helper()
	p.inside(`while grep -qs -e 'railyar[d]' -e 'the progra[m]' /proc/[0-9]*/comm || [ -n "$(ls /mnt | grep -v cache)" ]; do sleep 0.05; done`)
}

func throughSSH(t *testing.T, r *room) {
	r.prepareSSH()
	daemons := make([]*process, 4)
	for number := range daemons {
		daemons[number] = r.startSSHD(number)
	}
	r.write("hosts", "# as typed\r\nnode0 slots=2\r\n\r\nnode1:2\r\nnode2 SLOTS = 2\r\nnode3\r\n")
	front := r.front("--hostfile", "hosts", "--recover", "replay")
	front.await("at gate1")
	r.write("kill3", "")
	front.await("rank 3 was killed by signal 9 (SIGKILL); replacing it")
	for i, number := range []int{2, 0} {
		r.open(i + 1)
		front.await(fmt.Sprint("at gate", i+2))
		daemons[number].crash()
		front.await(fmt.Sprintf("were lost with machine %d", number))
		daemons[number] = r.startSSHD(number)
		front.await(fmt.Sprint("takes over as machine ", number))
	}
	r.openAll()
	output := wantSolved(t, front)
	wantAll(t, output, "resumed at iteration")
	wantNone(t, output, "starting the job again")
	for _, daemon := range daemons {
		daemon.awaitClean()
	}
}

func nothingOutlivesTheFront(t *testing.T, r *room) {
	r.prepareSSH()
	daemons := []*process{r.startSSHD(0), r.startSSHD(1)}
	front := r.front("--hosts", "node0,node1", "--recover", "restart")
	front.await("at gate1")
	for _, daemon := range daemons {
		wantAll(t, daemon.inside(`find /mnt -type f -not -path '*/cache/*'`), "/railyard\n", "/the program\n")
		// Neither the launcher's command line nor the ranks' has anything on it.
		wantAll(t, daemon.inside(`cat /proc/[0-9]*/cmdline`), "/railyard\x00attend\x00")
	}
	// The job does not need its ssh connections.
	r.hosts[2].ResetConnections()
	r.open(1)
	front.await("at gate2")
	front.crash()
	for _, daemon := range daemons {
		daemon.awaitClean()
	}
	wantNone(t, front.String(), "railyard:")
}

// The front has no rail1 here, and the third host gets no ranks at first.
func idleHostTakesOver(t *testing.T, r *room) {
	r.prepareSSH()
	r.hosts[3].IP("link delete dev rail1")
	daemons := []*process{r.startSSHD(0), r.startSSHD(1), r.startSSHD(2)}
	front := r.front("--hosts", "node0:4,node1:4,node2:4", "--recover", "restart", "--interfaces", "rail1")
	front.await("at gate1")
	daemons[1].crash()
	r.openAll()
	wantAll(t, wantSolved(t, front), "rank 7 begins on node2")
}

func unreachableHost(t *testing.T, r *room) {
	r.prepareSSH()
	daemon := r.startSSHD(0)
	wantNone(t, r.front("--hosts", "node0,10.79.0.99").fail("host 10.79.0.99: ", "No route to host"), "begins")
	daemon.awaitClean()
	if _, err := os.Stat(filepath.Join(r.dir, "ckpt")); err == nil {
		t.Error("a rank has run")
	}
}
