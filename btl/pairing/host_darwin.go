package pairing

import (
	"crypto/sha256"
	"os"

	"golang.org/x/sys/unix"
)

func thisHost() [16]byte {
	boot, err := unix.Sysctl("kern.bootsessionuuid")
	if err != nil {
		boot, _ = os.Hostname()
	}
	sum := sha256.Sum256([]byte(boot))
	return [16]byte(sum[:])
}
