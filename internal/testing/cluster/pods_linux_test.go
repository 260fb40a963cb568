package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/railyard-mpi/railyard/internal/testing/netlab"
)

// The pods are containers on two hosts. They get what the manifest says, and what
// Kubernetes adds to that: an index, a mounted secret, and the name of pod 0.
func TestPodsMeetAsTheManifestSays(t *testing.T) {
	t.Parallel()
	need(t, "util-linux", "unshare")
	manifest, err := os.ReadFile("../../../deploy/kubernetes.yaml")
	if err != nil {
		t.Fatal(err)
	}
	field := func(pattern string) string {
		found := regexp.MustCompile(pattern).FindSubmatch(manifest)
		if found == nil {
			t.Fatalf("the manifest has no %s", pattern)
		}
		return string(found[1])
	}
	var pods int
	if _, err := fmt.Sscan(field(`completions: (\d+)`), &pods); err != nil || field(`parallelism: (\d+)`) != fmt.Sprint(pods) {
		t.Fatalf("not all of %d pods run at once: %v", pods, err)
	}
	subdomain := field(`subdomain: (\S+)`)
	if service := field(`kind: Service\nmetadata:\s+name: (\S+)`); service != subdomain {
		t.Errorf("the service %q does not serve the subdomain %q", service, subdomain)
	}
	hosts := filepath.Join(t.TempDir(), "hosts")
	entry := fmt.Sprintf("%s %s-0.%s\n", netlab.Address(0, 0), field(`kind: Job\nmetadata:\s+name: (\S+)`), subdomain)
	if err := os.WriteFile(hosts, []byte(entry), 0o600); err != nil {
		t.Fatal(err)
	}
	const pod = `mount --bind "$0" /etc/hosts; mount -t tmpfs tmpfs /run; mkdir -p "$1"; printf 'known to these pods alone%b' "$2" >"$1/secret"; exec "$3"`

	a, b := newHosts(t)
	var ranks []*process
	for index := range pods {
		cmd := playing(t, "exchange", "unshare", "--mount", "sh", "-ec", pod, hosts, field(`mountPath: (\S+)`), strings.Repeat(`\n`, index%2))
		cmd.Env = append(cmd.Env, fmt.Sprint("JOB_COMPLETION_INDEX=", index))
		for _, variable := range regexp.MustCompile(`name: (RAILYARD_\w+)\s+value: "(.*)"`).FindAllSubmatch(manifest, -1) {
			cmd.Env = append(cmd.Env, fmt.Sprintf("%s=%s", variable[1], variable[2]))
		}
		ranks = append(ranks, []*host{a, b}[index%2].start(cmd))
	}
	if output := strings.Join(finish(t, ranks), ""); strings.Contains(output, "there is no setting") {
		t.Error(output)
	}
}
