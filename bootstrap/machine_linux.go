package bootstrap

import (
	"crypto/sha256"
	"os"

	"github.com/railyard-mpi/railyard/internal/launch/control"
)

// machineIdentity is the same in two processes only if they share a loopback
// interface: one boot of one kernel, and one network namespace. The host's name
// tells apart machines cloned while running. Where the identity cannot be learnt
// it is random, and so equal to no other.
func machineIdentity() []byte {
	host, _ := os.Hostname()
	boot, bootErr := os.ReadFile("/proc/sys/kernel/random/boot_id")
	network, networkErr := os.Readlink("/proc/self/ns/net")
	if bootErr != nil || networkErr != nil {
		return control.NewSecret()
	}
	sum := sha256.Sum256([]byte(string(boot) + network + host))
	return sum[:]
}
