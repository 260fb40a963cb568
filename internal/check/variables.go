package check

import (
	"regexp"
	"slices"
	"strings"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/settings"
)

var (
	// The UUID of the PSM and OPX providers is their job's key.
	secretName = regexp.MustCompile(`SECRET|KEY|TOKEN|PASSW|AUTH|CREDENTIAL|UUID`)
	// A URL may have a password in it, or a signature.
	secretValue = regexp.MustCompile(`://.*[@?]`)
)

// publicVariables returns Railyard's and libfabric's variables in order, without the values
// that may be secret. A variable that is no setting may be a misspelt secret.
func publicVariables(env []string) (lines []string) {
	known := settingVariables()
	for _, line := range env {
		name, value, _ := strings.Cut(line, "=")
		ours := strings.HasPrefix(name, settings.Prefix)
		switch {
		case !ours && !strings.HasPrefix(name, "FI_"), strings.HasPrefix(name, settings.Prefix+"LAUNCHER_"):
		case secretName.MatchString(name), secretValue.MatchString(value), ours && !slices.Contains(known, name):
			lines = append(lines, name+"=(hidden)")
		default:
			lines = append(lines, line)
		}
	}
	slices.Sort(lines)
	return lines
}

func settingVariables() (names []string) {
	for _, entry := range settings.Table() {
		names = append(names, entry.Variable())
	}
	registered, _ := btl.Registered() // a bad declaration stops the start
	for _, t := range registered {
		for _, s := range t.Settings {
			names = append(names, settings.Variable(t.Name, s.Key))
		}
	}
	return names
}
