package poller_test

import (
	"fmt"
	"log"
	"os"

	"github.com/railyard-mpi/railyard/btl/poller"
)

// The stack sleeps when Arm finds nothing to do, and polls when it is woken.
func Example() {
	woken := make(chan struct{}, 1)
	p, err := poller.New(func() { woken <- struct{}{} }) // A module calls Sink.Wake here.
	if err != nil {
		log.Panic(err)
	}
	defer p.Close()
	r, w, err := os.Pipe()
	if err != nil {
		log.Panic(err)
	}
	defer r.Close()
	defer w.Close()
	const rank = 7
	if err := p.Add(int(r.Fd()), rank); err != nil {
		log.Panic(err)
	}

	fmt.Println("busy:", p.Arm()) // This is the module's Arm.
	fmt.Fprint(w, "a frame")
	<-woken

	p.Disarm() // This and the loop are its Poll.
	for _, event := range p.Ready() {
		fmt.Println("rank", event.ID(), "readable:", event.Readable())
	}
	// Output:
	// busy: false
	// rank 7 readable: true
}
