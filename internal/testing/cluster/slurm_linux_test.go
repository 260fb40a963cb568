package cluster

import (
	"fmt"

	"github.com/railyard-mpi/railyard/internal/testing/netlab"
)

// slurmConf counts only CPUs. If Slurm counted memory too, each job would take a whole node.
var slurmConf = fmt.Sprintf(`ClusterName=test
SlurmctldHost=node0(%[1]s)
SlurmUser=root
AuthInfo=socket=/run/munge.socket,cred_expire=5
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
MpiDefault=none
MailProg=/bin/true
KillWait=10
StateSaveLocation=/run/state
SlurmdSpoolDir=/run/spool
TmpFS=/run
SlurmctldPidFile=/run/slurmctld.pid
SlurmdPidFile=/run/slurmd.pid
NodeName=node0 NodeAddr=%[1]s CPUs=32
NodeName=node1 NodeAddr=%[2]s CPUs=32
PartitionName=all Nodes=node0,node1 Default=YES
`, netlab.Address(0, 0), netlab.Address(1, 0))

// srunOnNode0 is for tests that reach into the tasks, or move them between hosts themselves.
const srunOnNode0 = "srun --nodes 1 --nodelist node0"

// startMunge gives a node its own daemon, with the key that the nodes share.
const startMunge = `munged -F -f --key-file "$HOME/munge.key" --socket /run/munge.socket --pid-file /run/munge.pid --seed-file /run/munge.seed &
	until [ -S /run/munge.socket ]; do kill -0 $!; sleep 0.05; done
	mkdir /run/state /run/spool
	`

// startSlurm makes a cluster of this machine, node0, and a second one, node1, which it returns.
// They share the home directory, and have no other way to each other than netlab's rails.
func (m *machine) startSlurm() (node1 *machine) {
	need(m.t, "slurmctld, slurmd, slurm-client and munge", "slurmctld", "slurmd", "srun", "sbatch", "munged")
	node1 = bootMachine("node1", m.dir, m.neighbour, m.host)
	m.run(`printf %s "$1" >slurm.conf; umask 077; head -c 128 /dev/urandom >munge.key`, slurmConf).succeed()
	first := m.run(startMunge + `slurmctld -D & controller=$!
		until scontrol ping >/dev/null; do kill -0 $controller; sleep 0.05; done
		echo the controller is up
		slurmd -D &
		until [ "$(sinfo --noheader --format '%D %t')" = "2 idle" ]; do kill -0 $controller $!; sleep 0.1; done
		echo the nodes are up
		wait`)
	first.await("the controller is up")
	second := node1.run(startMunge + `slurmd -D`)
	m.t.Cleanup(func() {
		if m.t.Failed() {
			m.t.Logf("Slurm's log on node0:\n%v\nand on node1:\n%v", first, second)
		}
	})
	first.await("the nodes are up")
	return node1
}
