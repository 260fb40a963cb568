package shm

import (
	"strings"
	"testing"

	"github.com/railyard-mpi/railyard/btl"
)

func TestTheLauncherIsTakenFromTheRanksOwnEnvironment(t *testing.T) {
	t.Setenv(launcherVariable, "of the process")
	given := btl.Values{}.WithEnv(func(string) (string, bool) { return "of the rank", true })
	if err := admitLauncher(given); err == nil || !strings.Contains(err.Error(), "of the rank") {
		t.Errorf("got %v", err)
	}
}
