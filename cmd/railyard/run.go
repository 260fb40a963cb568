package main

import (
	"context"
	"errors"
	"iter"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/launch"
	"github.com/railyard-mpi/railyard/internal/settings"
	"github.com/railyard-mpi/railyard/transports/faulty"
)

// runSettings are the flags that only the launcher reads.
var runSettings = []btl.Setting{
	{Key: "nodes", Usage: "deal the ranks out in blocks to pretended nodes, as in a,b,c"},
	{Key: "timeout", Kind: btl.Duration, Default: "0", Usage: "end the job after this long; 0 sets no limit"},
	{
		Key: "grace", Kind: btl.Duration, Min: 1, Default: launch.DefaultGrace.String(),
		Usage: "time from asking ranks to end until killing them",
	},
	{
		Key: "save_time", Kind: btl.Duration, Min: 1, Default: launch.DefaultSaveTime.String(),
		Usage: "time that a job which takes checkpoints has to save and stop after SIGTERM",
	},
	{Key: "restarts", Kind: btl.Count, Default: "10", Usage: "the most times that --recover restart or replay starts the job again"},
	{
		Key: "bind", Kind: btl.Choice, Choices: []string{"auto", "none"}, Default: "auto",
		Usage: "auto (each rank gets its own CPUs, if there are enough) or none",
	},
}

// runCommand returns railyard run. guest is nil unless another has started it on this host.
func runCommand(guest *guest) *cobra.Command {
	var job launch.Config
	cmd := &cobra.Command{
		Use:   "run -n N [flags] PROGRAM [ARG...]",
		Short: "Run a program as N ranks, on this machine or on many",
		Long: `Run a program as N ranks, on this machine or on many.

PROGRAM is an executable, or a Go package that is built first. Standard input
goes to rank 0. The exit code is that of the first rank to fail.

For several machines give --hosts, or start the same command once on each: by
srun, mpiexec or Kubernetes, or yourself with --machines, --root and --secret-file.

The settings of the program's own transports are flags too, as in --udp-loss 5.
"railyard info PROGRAM" lists them.`,
		Annotations: map[string]string{takesPluginFlags: "yes"},
		Example: `  railyard run -n 4 ./examples/heat
  railyard run -n 8 --hosts a,b --tag ./solver input.dat
  railyard run -n 4 --libmpi /opt/railyard python3 solver.py
  srun --ntasks-per-node=1 railyard run -n 512 --recover replay --ckpt-dir ckpt ./solver`,
		DisableFlagsInUseLine: true,
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false) // What follows PROGRAM is the program's.
	flags.SortFlags = false
	flags.IntVarP(&job.Ranks, "np", "n", 0, "number of ranks of the whole job (also -np)")
	flags.BoolVar(&job.Tag, "tag", false, "start each line of output with its rank")
	flags.StringVar(&job.Trace, "trace", "", "write a timeline of all ranks to `FILE`, for Perfetto")
	flags.StringVar(&job.LibMPI, "libmpi", "", "run a program that was built for MPICH or the standard ABI on the C library installed in `DIR`")
	var front front
	front.addFlags(flags)
	own := make(map[string]*settingValue)
	for _, s := range runSettings {
		own[s.Key] = addSettingFlag(flags, strings.ReplaceAll(s.Key, "_", "-"), s)
	}
	passed := addVariableFlags(flags)
	groupFlagsInHelp(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		unknown := pluginFlagsOf(cmd)
		if !flags.Changed("np") || len(args) == 0 {
			return unknown.unread(usageError{errors.New("run needs a number of ranks and a program, as in: railyard run -n 4 ./examples/heat")})
		}
		if flags.Changed("libmpi") && job.LibMPI == "" {
			return usageError{errors.New("--libmpi names no directory")}
		}
		job.Program, job.Args = args[0], args[1:]
		ownErr := applyOwn(&job, own)
		s, err := applyPassed(&job, passed, front.exports)
		if err := errors.Join(ownErr, err); err != nil {
			return usageError{err}
		}
		if front.wanted(flags) {
			return front.run(cmd, job, s)
		}
		if err := checkInterfaces(s); err != nil {
			return usageError{err}
		}
		if guest != nil {
			job.Team, err = guest.team(&job, s)
		} else {
			var leave func()
			job.Team, leave, err = findTeam(cmd, &job, s)
			defer leave()
		}
		if err != nil {
			return err
		}
		if len(unknown.given) > 0 {
			return runWithPluginFlags(cmd, job)
		}
		return runJob(cmd.Context(), job)
	}
	return cmd
}

// runJob runs a job on this process's standard streams and signals. A job that has a Stdout of
// its own gets no input.
func runJob(ctx context.Context, job launch.Config) error {
	guest := job.Team != nil && job.Team.Guest
	signals, brokenPipes := make(chan os.Signal, 16), make(chan os.Signal, 1)
	for _, s := range launch.Signals() {
		// nohup keeps its meaning, and a guest outlives its ssh connection.
		if s != syscall.SIGHUP || !signal.Ignored(s) && !guest {
			signal.Notify(signals, s)
		}
	}
	// They stay caught to the end, or a late SIGTERM would hide the exit code of a job that has stopped.
	// Caught, SIGPIPE becomes an error of the write, and the job ends in good order.
	signal.Notify(brokenPipes, syscall.SIGPIPE)
	if !guest {
		job.Status = true
		if job.Stdout == nil {
			job.Stdin, job.Stdout = os.Stdin, os.Stdout
		}
	}
	job.Stderr, job.Signals = os.Stderr, signals
	err := launch.Run(ctx, job)
	if err != nil && !errors.As(err, new(*launch.Failure)) {
		return usageError{err}
	}
	return err
}

// A settingValue is a flag that holds the checked text of a setting.
type settingValue struct {
	setting btl.Setting
	flag    string
	text    string
	given   bool
}

func addSettingFlag(flags *pflag.FlagSet, name string, s btl.Setting) *settingValue {
	v := &settingValue{setting: s, flag: "--" + name, text: s.Default}
	flags.Var(v, name, s.Usage)
	return v
}

func (v *settingValue) String() string { return v.text }

func (v *settingValue) Set(text string) error {
	v.text, v.given = text, true
	return v.setting.Check(text)
}

func (v *settingValue) Type() string {
	return map[btl.Kind]string{
		btl.Text: "text", btl.Choice: "word", btl.Switch: "on|off", btl.Count: "number", btl.Size: "size", btl.Duration: "time",
	}[v.setting.Kind]
}

// ofTheTeam are the settings by which launchers find each other.
var ofTheTeam = []string{settings.Machines, settings.MachineRank, settings.Root, settings.SecretFile}

// addVariableFlags adds a flag for each setting but those with some keys, and returns
// the flags by variable.
func addVariableFlags(flags *pflag.FlagSet, except ...string) map[string]*settingValue {
	passed := make(map[string]*settingValue)
	for _, e := range settings.Table() {
		if e.Flag() != "" && !slices.Contains(except, e.Key) {
			passed[e.Variable()] = addSettingFlag(flags, e.Flag(), e.Setting)
		}
	}
	transports, _ := btl.Registered() // applyPassed reports the error
	for _, t := range transports {
		for _, s := range t.Settings {
			passed[settings.Variable(t.Name, s.Key)] = addSettingFlag(flags, settings.TransportFlag(t.Name, s.Key), s)
		}
	}
	return passed
}

func applyOwn(job *launch.Config, own map[string]*settingValue) error {
	texts := make(map[string]string)
	for key, v := range own {
		texts[key] = v.text
	}
	values, err := btl.ParseSettings(runSettings, texts)
	if own["nodes"].given {
		job.Nodes = strings.Split(values.Text("nodes"), ",")
	}
	job.Timeout, job.Grace, job.Bind = values.Duration("timeout"), values.Duration("grace"), values.Text("bind") == "auto"
	job.SaveTime, job.Restarts = values.Duration("save_time"), values.Int("restarts")
	return err
}

// applyPassed lays the flags over the environment, and checks the outcome once
// here, rather than have every rank complain. The names of transports are left to
// the program, which may have some of its own.
func applyPassed(job *launch.Config, passed map[string]*settingValue, exports []string) (*settings.Settings, error) {
	job.Env = os.Environ()
	for _, export := range exports {
		if strings.Contains(export, "=") {
			job.Env = append(job.Env, export)
		}
	}
	var overrides []settings.Override
	for variable, v := range passed {
		if v.given {
			overrides = append(overrides, settings.Override{Option: v.flag, Variable: variable, Value: v.text})
			job.Env = append(job.Env, variable+"="+v.text)
		}
	}
	if job.Nodes != nil && passed[settings.Variable(settings.Node)].given {
		return nil, errors.New("--node and --nodes cannot both be given")
	}
	transports, err := btl.Registered()
	if err != nil {
		return nil, err
	}
	s, err := settings.Load(settings.NewEnvironment(job.Env, overrides), transports)
	if err != nil {
		return nil, err
	}
	job.Recover, job.ReplayTries = launch.Recovery(s.Text(settings.Recover)), s.Int(settings.ReplayTries)
	if text := s.Text(settings.Faults); text != "" {
		if _, err := faulty.Parse(text); err != nil {
			return nil, s.Blame(settings.Faults, err)
		}
	}
	return s, nil
}

// checkInterfaces returns an error if the settings leave this machine's ranks no interface.
func checkInterfaces(s *settings.Settings) error {
	if s == nil || s.Text(settings.Interfaces) == "" {
		return nil
	}
	host, err := settings.HostInterfaces()
	if err == nil {
		_, err = s.ChooseInterfaces(host, true)
	}
	return err
}

// spellOutNP turns mpirun's -np into --np among a subcommand's own flags. The
// flag parser would read it as -n with the value "p".
func spellOutNP(root *cobra.Command, args []string) []string {
	cmd, _, err := root.Find(args[:min(len(args), 1)])
	if err != nil || cmd.Flags().Lookup("np") == nil {
		return args
	}
	args = slices.Clone(args)
	for i := range ownFlags(cmd, args) {
		if args[i] == "-np" || strings.HasPrefix(args[i], "-np=") {
			args[i] = "-" + args[i]
		}
	}
	return args
}

// ownFlags yields the index of each flag between a subcommand's name and its first argument.
// It looks a flag up, to see whether a value follows, only after it has yielded it.
func ownFlags(cmd *cobra.Command, args []string) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := 1; i < len(args) && strings.HasPrefix(args[i], "-") && args[i] != "--"; i++ {
			if !yield(i) {
				return
			}
			flag := cmd.Flags().Lookup(strings.TrimPrefix(args[i], "--"))
			if args[i] == "-n" || args[i] == "-np" || args[i] == "-x" || flag != nil && flag.NoOptDefVal == "" {
				i++ // its value
			}
		}
	}
}
