package main

import (
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/railyard-mpi/railyard/internal/launch/status"
)

func statusCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "status [--json] [PID]",
		Short: "Show what each rank of a running job waits for",
		Long: `Show what each rank of a running job waits for, its queues and its rails.

PID is that of a railyard run of yours. Without it, your only job is shown, and
several are listed. The job goes on undisturbed.`,
		Example:               "  railyard status\n  railyard status --json 4711",
		DisableFlagsInUseLine: true,
		ValidArgsFunction:     completeJobs,
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the report as JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		jobs, err := chooseJobs(args)
		if err != nil {
			return err
		}
		if len(jobs) > 1 {
			return listJobs(cmd.OutOrStdout(), jobs, asJSON)
		}
		report, err := status.Ask(cmd.Context(), jobs[0].PID)
		switch {
		case err != nil:
		case asJSON:
			err = writeJSON(cmd.OutOrStdout(), report)
		default:
			_, err = fmt.Fprint(cmd.OutOrStdout(), report)
		}
		return err
	}
	return cmd
}

// chooseJobs returns the job that the arguments name, or else all that there are.
func chooseJobs(args []string) ([]status.Job, error) {
	if len(args) == 0 {
		jobs, err := status.Jobs()
		if err == nil && len(jobs) == 0 {
			err = errors.New("no railyard run of this user is running here")
		}
		return jobs, err
	}
	pid, err := strconv.Atoi(args[0])
	if err != nil || pid < 1 || len(args) > 1 {
		return nil, usageError{fmt.Errorf("status takes the process id of one railyard run, not %.40q", args)}
	}
	return []status.Job{{PID: pid}}, nil
}

func listJobs(w io.Writer, jobs []status.Job, asJSON bool) error {
	if asJSON {
		return writeJSON(w, map[string][]status.Job{"jobs": jobs})
	}
	text := fmt.Sprintf("%d jobs are running; choose one with railyard status PID:\n", len(jobs))
	for _, job := range jobs {
		text += fmt.Sprintf("%8d  %s\n", job.PID, job.Command)
	}
	_, err := io.WriteString(w, text)
	return err
}

func completeJobs(_ *cobra.Command, args []string, _ string) (choices []cobra.Completion, _ cobra.ShellCompDirective) {
	if len(args) == 0 {
		jobs, _ := status.Jobs() // there is then nothing to offer
		for _, job := range jobs {
			choices = append(choices, cobra.CompletionWithDesc(strconv.Itoa(job.PID), job.Command))
		}
	}
	return choices, cobra.ShellCompDirectiveNoFileComp
}
