package xpmem_test

import (
	"fmt"

	"github.com/railyard-mpi/railyard/transports/xpmem"
)

func ExampleTransport() {
	t := xpmem.Transport()
	for _, s := range t.Settings {
		fmt.Printf("%s %s=%s: %s\n", t.Name, s.Key, s.Default, s.Usage)
	}
	// Output: xpmem attachments=1024: the most ranges of its peers' memory that a rank keeps mapped
}
