package settings

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/collective/algorithm"
)

// launcherPrefix starts the variables through which the launcher talks to its ranks.
const launcherPrefix = Prefix + "LAUNCHER_"

// An Override is a value given by an option, which beats the environment.
type Override struct {
	// Option names the option in errors.
	Option string
	// Variable is the variable whose place it takes.
	Variable string
	Value    string
}

// An Environment holds variables, with the options laid over them.
type Environment struct {
	given map[string]Override // by variable; Option is empty for a real one
}

// NewEnvironment reads env, which has the form of os.Environ, and then
// overrides. The last value for a variable wins.
func NewEnvironment(env []string, overrides []Override) Environment {
	given := make(map[string]Override, len(env))
	for _, line := range env {
		if name, value, ok := strings.Cut(line, "="); ok {
			given[name] = Override{Variable: name, Value: value}
		}
	}
	for _, o := range overrides {
		given[o.Variable] = o
	}
	return Environment{given}
}

// WithFlags returns the environment with flags laid over its variables, and under its options.
func (e Environment) WithFlags(flags []Override) Environment {
	given := make(map[string]Override, len(e.given)+len(flags))
	maps.Copy(given, e.given)
	for _, f := range flags {
		if given[f.Variable].Option == "" {
			given[f.Variable] = f
		}
	}
	return Environment{given}
}

// Source returns the option or the flag that has taken a variable's place, or else the variable.
func (e Environment) Source(variable string) string {
	return cmp.Or(e.given[variable].Option, variable)
}

// Lookup is like os.LookupEnv.
func (e Environment) Lookup(variable string) (string, bool) {
	o, ok := e.given[variable]
	return o.Value, ok
}

// Settings holds the checked value of every setting. It never changes.
type Settings struct {
	Environment
	// Values holds the settings of the table, under their keys.
	btl.Values
	// Forced is the value of Collectives.
	Forced algorithm.Forced
	// Warnings has a line for each variable that looks like a setting and is not.
	Warnings []string
}

// Load reads the settings of the table and of the given transports. The error
// names every bad value and its source.
func Load(env Environment, transports []btl.Transport) (*Settings, error) {
	s := &Settings{Environment: env}
	var (
		known []string
		errs  []error
	)
	check := func(variable string, setting *btl.Setting) {
		known = append(known, variable)
		if text := s.given[variable].Value; strings.TrimSpace(text) != "" {
			if err := setting.Check(text); err != nil {
				errs = append(errs, s.blame(variable, err))
			}
		}
	}
	var declared []btl.Setting
	texts := make(map[string]string)
	for _, e := range Table() {
		check(e.Variable(), &e.Setting)
		declared = append(declared, e.Setting)
		texts[e.Key] = s.given[e.Variable()].Value
	}
	for _, t := range transports {
		for _, setting := range t.Settings {
			check(Variable(t.Name, setting.Key), &setting)
		}
	}

	for _, name := range slices.Sorted(maps.Keys(s.given)) {
		if !strings.HasPrefix(name, Prefix) || strings.HasPrefix(name, launcherPrefix) || slices.Contains(known, name) {
			continue
		}
		// A key that was given with the prefix has it twice by now.
		meant := strings.Replace(strings.ToUpper(name), Prefix+Prefix, Prefix, 1)
		problem := fmt.Sprintf("there is no setting %s; the nearest is %s", name, Nearest(meant, known))
		if s.given[name].Option != "" {
			errs = append(errs, s.blame(name, errors.New(problem)))
		} else {
			s.Warnings = append(s.Warnings, problem)
		}
	}
	if len(errs) > 0 {
		return nil, errors.Join(errs...)
	}
	var err error
	if s.Values, err = btl.ParseSettings(declared, texts); err != nil {
		return nil, err
	}
	s.Values = s.WithEnv(env.Lookup)
	if _, err := ParseResume(s.Text(CkptResume)); err != nil {
		return nil, s.Blame(CkptResume, err)
	}
	if s.Forced, err = algorithm.ParseForced(s.Text(Collectives)); err != nil {
		return nil, s.Blame(Collectives, err)
	}
	return s, nil
}

// Given reports whether a key has a value from an option or a variable, and not by default.
func (s *Settings) Given(key string) bool {
	return strings.TrimSpace(s.given[Variable(key)].Value) != ""
}

// Blame adds to err the option or the variable that gave a key its value.
func (s *Settings) Blame(key string, err error) error { return s.blame(Variable(key), err) }

func (s *Settings) blame(variable string, err error) error {
	return fmt.Errorf("%s: %w", s.Source(variable), err)
}

// Nearest returns the first of the names that the fewest edits make of word.
func Nearest(word string, names []string) string {
	const longest = 128 // more of word cannot change the answer by much
	word = word[:min(len(word), longest)]
	return slices.MinFunc(names, func(a, b string) int { return edits(word, a) - edits(word, b) })
}

// Near is Nearest, but reports false if so much of word would have to change that it is no
// slip for any of the names.
func Near(word string, names []string) (name string, near bool) {
	if len(names) == 0 {
		return "", false
	}
	name = Nearest(word, names)
	return name, edits(word, name) <= max(1, len(word)/3)
}

// edits returns the Levenshtein distance between a and b.
func edits(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
