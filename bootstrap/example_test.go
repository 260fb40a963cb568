package bootstrap_test

import (
	"context"
	"fmt"
	"log"
	"sync"

	"github.com/railyard-mpi/railyard/bootstrap"
)

func ExampleInProcess() {
	ctx := context.Background()
	ranks, err := bootstrap.InProcess(3)
	if err != nil {
		log.Fatal(err)
	}
	var all sync.WaitGroup
	for rank, b := range ranks {
		all.Go(func() {
			if err := b.Put(ctx, fmt.Appendf(nil, "address-%d", rank)); err != nil {
				log.Fatal(err)
			}
			if err := b.Fence(ctx); err != nil {
				log.Fatal(err)
			}
		})
	}
	all.Wait()
	cards, err := ranks[0].Get(ctx, []int{1, 2})
	fmt.Printf("%s %v\n", cards, err)
	// Output: [address-1 address-2] <nil>
}

func ExampleDetect() {
	env := map[string]string{"RAILYARD_RANK": "1", "RAILYARD_SIZE": "4"}
	_, err := bootstrap.Detect(context.Background(), func(name string) (string, bool) {
		value, ok := env[name]
		return value, ok
	})
	fmt.Println(err)
	// Output: the environment has RAILYARD_RANK, RAILYARD_SIZE but not RAILYARD_ROOT, RAILYARD_SECRET: set all of them, or none
}
