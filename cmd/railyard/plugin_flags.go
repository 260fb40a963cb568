package main

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/launch/plugins"
	"github.com/railyard-mpi/railyard/internal/settings"
)

// takesPluginFlags is the annotation of a subcommand that takes the flags of a program's transports.
const takesPluginFlags = "takes plugin flags"

// pluginFlagForm matches --TRANSPORT-KEY, with or without a value.
var pluginFlagForm = regexp.MustCompile(`^--([a-z][a-z0-9]*(?:-[a-z0-9]+)+)(=|$)`)

// A pluginValue is a flag that this command does not know. Only the program can tell whether it
// is a setting of one of its transports.
type pluginValue struct{ text string }

func (v *pluginValue) String() string { return v.text }
func (v *pluginValue) Type() string   { return "text" }

func (v *pluginValue) Set(text string) error {
	v.text = text
	return nil
}

// admitPluginFlags declares the unknown flags of a command line that may be a plugin's.
func admitPluginFlags(root *cobra.Command, args []string) {
	cmd, _, err := root.Find(args[:min(len(args), 1)])
	if err != nil || cmd.Annotations[takesPluginFlags] == "" {
		return
	}
	flags := cmd.Flags()
	for i := range ownFlags(cmd, args) {
		if m := pluginFlagForm.FindStringSubmatch(args[i]); m != nil && flags.Lookup(m[1]) == nil {
			flags.VarPF(new(pluginValue), m[1], "", "").Hidden = true
		}
	}
}

// pluginFlags are those of one command line.
type pluginFlags struct {
	given []plugins.Flag
	known []string // the command's own flags
}

func pluginFlagsOf(cmd *cobra.Command) pluginFlags {
	p := pluginFlags{known: flagNames(cmd)}
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if _, ok := f.Value.(*pluginValue); !ok {
			return
		}
		transport, key, _ := strings.Cut(f.Name, "-")
		p.given = append(p.given, plugins.Flag{
			Name: "--" + f.Name, Transport: transport, Key: strings.ReplaceAll(key, "-", "_"), Value: f.Value.String(),
		})
	})
	return p
}

// check holds the flags to what a program's transports declare. It returns those that it finds
// there. Unless the program may lack some, any other is an error.
func (p pluginFlags) check(declared map[string][]btl.Setting, mayLack bool) (found []plugins.Flag, err error) {
	for _, f := range p.given {
		own := declared[f.Transport]
		i := slices.IndexFunc(own, func(s btl.Setting) bool { return s.Key == f.Key })
		if i < 0 && mayLack {
			continue
		}
		if i < 0 {
			return nil, fmt.Errorf("unknown flag: %s; %s", f.Name, p.advice(f, declared))
		}
		if err := own[i].Check(f.Value); err != nil {
			return nil, fmt.Errorf("invalid argument %q for %q flag: %w", f.Value, f.Name, err)
		}
		found = append(found, f)
	}
	return found, nil
}

// advice says what may have been meant by a flag that the program does not know either.
func (p pluginFlags) advice(f plugins.Flag, declared map[string][]btl.Setting) string {
	names, transports := slices.Clone(p.known), slices.Sorted(maps.Keys(declared))
	for _, transport := range transports {
		for _, s := range declared[transport] {
			names = append(names, "--"+settings.TransportFlag(transport, s.Key))
		}
	}
	advice := "the program's transports are " + strings.Join(transports, ", ")
	if nearest, near := settings.Near(f.Name, names); near {
		return "the nearest is " + nearest + ", and " + advice
	}
	return advice
}

// unread returns the error for flags that no program has vouched for, and why. If there are no
// such flags it returns why alone.
func (p pluginFlags) unread(why error) error {
	if len(p.given) == 0 {
		return why
	}
	var each []string
	for _, f := range p.given {
		hint := ""
		if nearest, near := settings.Near(f.Name, p.known); near {
			hint = "; the nearest is " + nearest
		}
		each = append(each, fmt.Sprintf("%s (with the value %q%s)", f.Name, f.Value, hint))
	}
	// why is not wrapped, or the exit code would be that of a failed job.
	return usageError{fmt.Errorf("unknown flag: %s. It could only be a setting of one of the program's own transports, "+
		"which each take a value, even a switch, but %s",
		strings.Join(each, ", "), why.Error())}
}
