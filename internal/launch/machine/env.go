package machine

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/railyard-mpi/railyard/internal/launch/control"
	"github.com/railyard-mpi/railyard/internal/launch/pmi"
	"github.com/railyard-mpi/railyard/internal/settings"
)

// cpusVariable tells a bound rank, which sees only its own CPUs, how many the
// job has.
const cpusVariable = "RAILYARD_LAUNCHER_CPUS"

// sharedEnv returns the variables that all ranks get, each once.
func (r *Run) sharedEnv(cpus int) []string {
	env := slices.DeleteFunc(slices.Clone(r.Env), func(line string) bool {
		name, _, _ := strings.Cut(line, "=")
		return ofAnotherJob(name) || name == settings.Variable(settings.Node) && len(r.Nodes) > 0
	})
	env = append(env, r.LauncherEnv...)
	env = append(env,
		settings.Variable(settings.Recover)+"="+string(r.Recover),
		pmi.FDVariable+"="+strconv.Itoa(pmiFD),
		pmi.SizeVariable+"="+strconv.Itoa(r.plan.Ranks),
		control.PIDVariable+"="+strconv.Itoa(os.Getpid()),
		control.BeganVariable+"="+strconv.FormatInt(r.plan.History.Began.UnixNano(), 10),
		control.RestartsVariable+"="+strconv.Itoa(r.plan.History.Restarts),
		cpusVariable+"="+strconv.Itoa(cpus))
	// The last value of a name is the one that is meant, but the first is found.
	seen := make(map[string]bool, len(env))
	slices.Reverse(env)
	env = slices.DeleteFunc(env, func(line string) bool {
		name, _, _ := strings.Cut(line, "=")
		defer func() { seen[name] = true }()
		return seen[name]
	})
	slices.Reverse(env)
	return env
}

// ofAnotherJob reports whether a variable would make a rank join the job of which
// the launcher itself is a part.
func ofAnotherJob(name string) bool {
	for _, key := range []string{settings.Rank, settings.Size, settings.Root, settings.Secret, settings.SecretFile, settings.Machines, settings.MachineRank} {
		if name == settings.Variable(key) {
			return true
		}
	}
	return strings.HasPrefix(name, "PMI_") || strings.HasPrefix(name, "PMIX_") || strings.HasPrefix(name, "RAILYARD_LAUNCHER_")
}
