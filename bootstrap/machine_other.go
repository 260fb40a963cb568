//go:build !linux

package bootstrap

import (
	"crypto/sha256"

	"golang.org/x/sys/unix"

	"github.com/railyard-mpi/railyard/internal/launch/control"
)

// machineIdentity is the same in two processes only if they run in one boot of
// one machine. Where that cannot be learnt it is random, and so equal to no other.
func machineIdentity() []byte {
	boot, err := unix.Sysctl("kern.bootsessionuuid")
	if err != nil {
		return control.NewSecret()
	}
	sum := sha256.Sum256([]byte(boot))
	return sum[:]
}
