package shm_test

import (
	"fmt"

	"github.com/railyard-mpi/railyard/transports/shm"
)

func ExampleTransport() {
	t := shm.Transport()
	for _, s := range t.Settings {
		fmt.Printf("%s %s=%s: %s\n", t.Name, s.Key, s.Default, s.Usage)
	}
	// Output: shm cma=on: copy long messages once, by cross-memory attach
}
