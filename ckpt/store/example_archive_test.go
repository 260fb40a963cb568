package store_test

import (
	"context"
	"fmt"
	"log"

	"github.com/railyard-mpi/railyard/ckpt/store"
)

func ExampleArchive_List() {
	summaries, err := store.Archive{Dir: "testdata/v1/dir"}.List(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	for _, s := range summaries {
		fmt.Println("checkpoint", s.ID, "of", s.Ranks, "ranks")
	}
	// Output: checkpoint 1 of 4 ranks
}

func ExampleArchive_Verify() {
	verdicts, err := store.Archive{Dir: "testdata/v1/dir"}.Verify(context.Background(), store.All)
	if err != nil {
		log.Fatal(err)
	}
	for _, v := range verdicts {
		fmt.Println("checkpoint", v.ID, "is sound:", v.Sound())
	}
	// Output: checkpoint 1 is sound: true
}
