package main

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/settings"
	"github.com/railyard-mpi/railyard/internal/testing/api"
)

var record = flag.Bool("record", false, "write the record of the API anew")

func TestTheAPIKeepsItsPromises(t *testing.T) {
	t.Parallel()
	const module, path = "github.com/railyard-mpi/railyard", "../../internal/testing/api/record.txt"
	packages, err := api.Load(t.Context(), module)
	if err != nil {
		t.Fatal(err)
	}
	present := slices.Concat(api.Describe(module, packages), variablePromises(t), commandPromises(rootCommand()))
	if *record {
		if err := os.WriteFile(path, []byte(strings.Join(present, "\n")+"\n"), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	promised, err := os.ReadFile(path)
	if len(promised) == 0 {
		t.Fatalf("there is no record: %v", err)
	}
	if lost := api.Broken(string(promised), present); len(lost) > 0 {
		t.Errorf("these no longer hold:\n\t%s\nIf that is meant, run: go test ./cmd/railyard -run TheAPI -record", strings.Join(lost, "\n\t"))
	}
}

func variablePromises(t *testing.T) (lines []string) {
	for _, e := range settings.Table() {
		lines = append(lines, settingPromises(e.Variable(), e.Setting)...)
	}
	transports, err := btl.Registered()
	if err != nil {
		t.Fatal(err)
	}
	for _, transport := range transports {
		lines = append(lines, settings.Variable(settings.Transports)+" takes "+transport.Name)
		for _, s := range transport.Settings {
			lines = append(lines, settingPromises(settings.Variable(transport.Name, s.Key), s)...)
		}
	}
	slices.Sort(lines)
	return lines
}

// settingPromises leaves out the default, which a release may tune.
func settingPromises(name string, s btl.Setting) []string {
	lines := []string{name + " " + (&settingValue{setting: s}).Type()}
	for _, choice := range s.Choices {
		lines = append(lines, name+" takes "+choice)
	}
	return lines
}

func commandPromises(root *cobra.Command) (lines []string) {
	for _, cmd := range commandsOf(root) {
		if cmd.Hidden {
			continue
		}
		lines = append(lines, cmd.CommandPath())
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			name := cmd.CommandPath() + " --" + f.Name
			if v, ok := f.Value.(*settingValue); ok {
				lines = append(lines, settingPromises(name, v.setting)...)
			} else if !f.Hidden {
				lines = append(lines, name+" "+f.Value.Type())
			}
			if f.Shorthand != "" {
				lines = append(lines, name+" is also -"+f.Shorthand)
			}
		})
	}
	for name, value := range conformFlags() {
		lines = append(lines, strings.TrimSpace("railyard conform "+name+" "+value))
	}
	slices.Sort(lines)
	return lines
}
