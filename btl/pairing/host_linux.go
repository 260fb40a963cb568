package pairing

import (
	"crypto/sha256"
	"os"
)

// thisHost falls back on the host's name where /proc is not mounted. If that
// misleads, the handshake still names whoever answers.
func thisHost() [16]byte {
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		name, _ := os.Hostname()
		boot = []byte(name)
	}
	namespace, _ := os.Readlink("/proc/thread-self/ns/net")
	sum := sha256.Sum256(append(boot, namespace...))
	return [16]byte(sum[:])
}
