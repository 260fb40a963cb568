// Package cluster holds only tests: whole jobs under real schedulers, across
// awkward networks, in containers, and at scale.
//
// Those that make namespaces need Linux and root. Those of the schedulers and of
// scale run only with TEST_LONG=1, and the former need Debian's mpich, openmpi-bin,
// slurmctld, slurmd, slurm-client, munge and libpmix-dev.
package cluster
