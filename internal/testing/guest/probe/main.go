// Command probe is a job of two ranks that fails unless long messages travel in
// the way that it is told to expect.
package main

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/railyard-mpi/railyard/mpi"
)

const size = 1 << 20

func main() {
	heap := flag.String("heap", "", "the way for the Go heap: xpmem, shm or frames")
	unadmitted := flag.Bool("unadmitted", false, "start as if under another launcher, whose pid is unknown")
	flag.Parse()
	if *unadmitted {
		os.Unsetenv("RAILYARD_LAUNCHER_PID")
	}
	mpi.Main(func(ctx context.Context, c *mpi.Comm) error {
		shared, err := mpi.Alloc[byte](c, size)
		if err != nil {
			return err
		}
		if err := expect(ctx, c, "Alloc memory", shared, "shm"); err != nil {
			return err
		}
		if err := expect(ctx, c, "the Go heap", make([]byte, size), *heap); err != nil {
			return err
		}
		return mpi.Free(c, shared)
	})
}

// expect has each rank send buf in turn.
func expect(ctx context.Context, c *mpi.Comm, name string, buf []byte, want string) error {
	for sender := range 2 {
		content := bytes.Repeat([]byte{byte(sender), 1, 2, 3}, size/4)
		if c.Rank() == sender {
			copy(buf, content)
			if err := mpi.Send(ctx, c, buf, 1-sender, 0); err != nil {
				return err
			}
			continue
		}
		before, got := c.Runtime().Dump(), make([]byte, size)
		if _, err := mpi.Recv(ctx, c, got, sender, 0); err != nil {
			return err
		}
		after := c.Runtime().Dump()
		if !bytes.Equal(got, content) {
			return fmt.Errorf("a message from %s arrived changed", name)
		}
		if way := wayBetween(before, after); way != want {
			return fmt.Errorf("a message from %s came by %s, and not by %s", name, way, want)
		}
		fmt.Printf("a message from %s came by %s; %v\n", name, want, after)
	}
	return c.Barrier(ctx)
}

// wayBetween tells how a message came. For the Go heap, "shm" means CMA.
func wayBetween(before, after mpi.Snapshot) string {
	attached := func(line string) bool {
		return strings.HasPrefix(line, "xpmem: ") && !slices.Contains(before.Rails, line)
	}
	switch {
	case after.Stats.RemoteReads == before.Stats.RemoteReads:
		return "frames"
	case slices.ContainsFunc(after.Rails, attached):
		return "xpmem"
	}
	return "shm"
}
