package mpitest

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/railyard-mpi/railyard/mpi"
)

var (
	wantFlags = flag.String("want", "", "what TestRanksSeeTheTestsFlags is to find")
	loud      = flag.Bool("loud", false, "a flag for that test")
	words     []string
)

func init() {
	flag.Func("word", "a flag for that test that may be repeated", func(word string) error {
		words = append(words, word)
		return nil
	})
}

func TestRanksSeeTheTestsFlags(t *testing.T) {
	if os.Getenv("FLAGS_GIVEN") != "" {
		Run(t, 2, func(context.Context, *mpi.Comm) error {
			got := fmt.Sprint(*loud, words, flag.Args(), testing.Short(), testing.Verbose(), runtime.GOMAXPROCS(0))
			if got != *wantFlags {
				return fmt.Errorf("got %q, want %q", got, *wantFlags)
			}
			return nil
		}, Processes())
		return
	}
	for want, args := range map[string]string{
		"true [a -test.v] [x -y] true false 3": "-loud -test.count 2 -word a --word -test.v -test.short -test.cpu=3 x -y",
		"false [] [-z] false true 5":           "-test.v -test.cpu 5 -- -z",
	} {
		test := exec.CommandContext(t.Context(), os.Args[0], append([]string{"-test.run", t.Name(), "-want", want}, strings.Fields(args)...)...)
		test.Env = append(os.Environ(), "FLAGS_GIVEN=1")
		if output, err := test.CombinedOutput(); err != nil {
			t.Errorf("with %s: %v\n%s", args, err, output)
		}
	}
}
