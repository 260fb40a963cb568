package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/railyard-mpi/railyard/internal/settings"
)

// flagError returns the error for flags that do not parse. For an unknown one, it adds what may have been meant.
func flagError(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok || unknown.GetSpecifiedShortnames() != "" {
		return usageError{err}
	}
	meant := "--" + strings.ReplaceAll(strings.ToLower(unknown.GetSpecifiedName()), "_", "-")
	nearest, near := settings.Near(meant, flagNames(cmd))
	switch {
	case near:
		err = fmt.Errorf("%w; the nearest is %s", err, nearest)
	case cmd.Annotations[takesPluginFlags] != "" && pluginFlagForm.MatchString(meant):
		err = fmt.Errorf("%w; flags are in lower case with hyphens, as in %s", err, meant)
	}
	return usageError{err}
}

// flagNames returns a command's own flags, which leaves out those that may be a plugin's.
func flagNames(cmd *cobra.Command) (names []string) {
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if _, ok := f.Value.(*pluginValue); !ok {
			names = append(names, "--"+f.Name)
		}
	})
	return names
}
