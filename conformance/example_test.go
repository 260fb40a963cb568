package conformance_test

import (
	"context"
	"fmt"
	"log"
	"regexp"

	"github.com/railyard-mpi/railyard/conformance"
	"github.com/railyard-mpi/railyard/transports/tcp"
)

func ExampleRun() {
	report, err := conformance.Run(context.Background(), conformance.Sockets(tcp.Transport), conformance.Options{
		Match: regexp.MustCompile(`^contract/(sound|durable)$`).MatchString,
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, r := range report {
		fmt.Printf("%s %s %q\n", r.Status, r.ID, r.Detail)
	}
	// Output:
	// pass contract/sound ""
	// skip contract/durable "the rail is only sound"
}

// This is a whole program that takes the arguments of `railyard conform`.
func ExampleMain() {
	conformance.Main(conformance.Sockets(tcp.Transport))
}
