package main

import (
	"encoding/json"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/railyard-mpi/railyard/internal/encoding/jsontext"
	"github.com/railyard-mpi/railyard/internal/launch"
)

// A selfJob is a subcommand that starts ranks of this same executable.
type selfJob struct {
	ranks  int
	nodes  []string
	env    []string // nil for this process's
	member bool     // this process is one of the ranks
}

func (j *selfJob) addFlags(cmd *cobra.Command, ranks int, usage string) {
	flags := cmd.Flags()
	flags.IntVarP(&j.ranks, "np", "n", ranks, usage)
	flags.StringSliceVar(&j.nodes, "nodes", nil, "deal the ranks out in blocks to pretended nodes, as in a,b,c")
	flags.BoolVar(&j.member, "join", false, "be one rank of a job that another launcher has started")
}

// start runs the ranks, each with the arguments given and then --join.
func (j *selfJob) start(cmd *cobra.Command, args ...string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	return runJob(cmd.Context(), launch.Config{Ranks: j.ranks, Nodes: j.nodes, Env: j.env, Program: self, Args: append(args, "--join"), Bind: true})
}

func writeJSON[T any](w io.Writer, report T) error {
	data, err := json.MarshalIndent(report, "", "  ")
	if err != nil {
		return err
	}
	// JSON allows in its strings some characters that a terminal would obey.
	var text strings.Builder
	for _, r := range string(data) {
		if r == '\n' || strconv.IsPrint(r) {
			text.WriteRune(r)
		} else {
			text.WriteString(jsontext.Escape(r))
		}
	}
	_, err = io.WriteString(w, text.String()+"\n")
	return err
}
