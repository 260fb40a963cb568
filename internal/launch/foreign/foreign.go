// Package foreign tells whether a process is one of several that another project's launcher has
// started. Unless those find each other, each would run the whole computation as a job of its own.
package foreign

import (
	"strconv"
	"strings"
)

// The launchers that [Several] knows.
const (
	CrayShasta = "srun --mpi=cray_shasta"
	Flux       = "Flux"
	LSF        = "LSF"
	PALS       = "PALS"
	PBS        = "PBS"
)

// Several reports whether the environment shows that one of the launchers above has started this
// process and others like it, and names that launcher. It does not say whether the launcher offers
// PMI or PMIx. A batch script and a launch of one task are not several.
//
// Some launchers number their tasks without saying how many there are: pbsdsh, blaunch, and PALS
// with one task on each machine. Their first task cannot be told from an only one, so Several is
// false for it, and true for all the others.
func Several(lookup func(string) (string, bool)) (launcher string, is bool) {
	e := environment(lookup)
	// A process inherits the variables of every launcher above it. The cases are in the order in
	// which launchers run inside each other, the innermost first.
	switch {
	case e.has("RAILYARD_LAUNCHER_FD"), e.has("OMPI_COMM_WORLD_SIZE"):
	case e.has("FLUX_JOB_SIZE"):
		launcher, is = Flux, e.number("FLUX_JOB_SIZE") > 1
	case e.has("PMI_FD"), e.number("PMI_SIZE") == 1:
	case e.has("SLURM_STEP_ID") && (e.has("PALS_RANKID") || e.has("PMI_SIZE")):
		launcher, is = CrayShasta, e.severalUnderPALS() || e.number("SLURM_STEP_NUM_TASKS") > 1
	case e.has("PALS_RANKID"):
		launcher, is = PALS, e.severalUnderPALS()
	case e.has("JSM_NAMESPACE_SIZE"): // jsrun
		launcher, is = LSF, e.number("JSM_NAMESPACE_SIZE") > 1
	case e.has("LSF_PM_TASKID"): // blaunch counts from 1
		launcher, is = LSF, e.number("LSF_PM_TASKID") > 1
	case e.has("PBS_TASKNUM"):
		launcher, is = PBS, e.severalUnderPBS()
	}
	if !is {
		return "", false
	}
	return launcher, true
}

// An environment looks variables up. A blank one counts as unset.
type environment func(string) (string, bool)

func (e environment) get(name string) string {
	value, _ := e(name)
	return strings.TrimSpace(value)
}

func (e environment) has(name string) bool { return e.get(name) != "" }

// number returns 0 for a variable that is no number.
func (e environment) number(name string) int {
	n, _ := strconv.Atoi(e.get(name))
	return n
}

// PALS gives the size of the job only with Cray's PMI, and not with PMIx.
func (e environment) severalUnderPALS() bool {
	return e.number("PMI_SIZE") > 1 || e.number("PALS_LOCAL_SIZE") > 1 || e.number("PALS_RANKID") > 0
}

// PBS numbers all the tasks of a batch job in one series. The script is task 1, on node 0, so the
// first that pbsdsh starts there is task 2. OpenPBS writes those of pbsdsh in hexadecimal and
// Torque in decimal, which makes no difference to this comparison.
func (e environment) severalUnderPBS() bool {
	task, _ := strconv.ParseUint(e.get("PBS_TASKNUM"), 16, 64)
	return task > 2 || e.number("PBS_NODENUM") > 0
}
