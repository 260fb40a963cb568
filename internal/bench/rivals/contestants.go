package rivals

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

const ourName = "Railyard"

// A contestant is one MPI, set up for some links.
type contestant struct {
	name  string
	ours  bool
	inGo  bool // it runs the tests of package bench, and not the yardsticks
	links []link
	// command returns the command line that runs a job, less its tests.
	command func(ranks int, y yardstick) []string
}

// railyard returns our side. To run the yardsticks, it builds them in dir.
func railyard(ctx context.Context, cfg *Config, dir string) (all []*contestant, err error) {
	programs, inGo := filepath.Join(dir, "libmpi"), cfg.Libmpi == ""
	if !inGo {
		if err := buildYardsticks(ctx, programs, cfg.Libmpi, "railyard"); err != nil {
			return nil, err
		}
	}
	for _, l := range []link{shm, tcp, tls, ofi} {
		all = append(all, &contestant{name: ourName, ours: true, inGo: inGo, links: []link{l}, command: func(ranks int, y yardstick) []string {
			env := []string{"env"}
			switch l {
			case shm: // the default settings
			case tcp:
				env = append(env, "RAILYARD_TRANSPORTS=tcp")
			case tls:
				env = append(env, "RAILYARD_TRANSPORTS=tcp", "RAILYARD_TLS=on")
			case ofi:
				env = append(env, "RAILYARD_TRANSPORTS=ofi", "FI_PROVIDER=tcp")
			}
			if inGo {
				return append(env, cfg.Railyard, "bench", "-n", strconv.Itoa(ranks))
			}
			return append(env, cfg.Railyard, "run", "-n", strconv.Itoa(ranks), y.in(programs))
		}})
	}
	return all, nil
}

func binding(ranks int) string {
	if ranks > runtime.NumCPU() {
		return "none"
	}
	return "core"
}

func openMPI(ctx context.Context, prefix, programs string) []*contestant {
	with := func(name string, links []link, options ...string) *contestant {
		return &contestant{name: name, links: links, command: func(ranks int, y yardstick) []string {
			return slices.Concat([]string{
				launcherOf(prefix, "openmpi"), "--allow-run-as-root", "--oversubscribe",
				"--bind-to", binding(ranks), "-n", strconv.Itoa(ranks),
			}, options, []string{y.in(programs)})
		}}
	}
	all := []*contestant{
		with("Open MPI", []link{shm}, "--mca", "pml", "ob1", "--mca", "btl", "^tcp,ofi,uct,openib"),
		with("Open MPI", []link{tcp, tls}, "--mca", "pml", "ob1", "--mca", "btl", "self,tcp", "--mca", "btl_tcp_if_include", "lo"),
	}
	components, _ := exec.CommandContext(ctx, filepath.Join(prefix, "bin", "ompi_info")).Output()
	if strings.Contains(string(components), "pml: ucx") {
		ucx := []string{"--mca", "pml", "ucx", "--mca", "pml_ucx_tls", "any", "--mca", "pml_ucx_devices", "any"}
		all = append(all,
			with("UCX", []link{shm}, slices.Concat(ucx, []string{"-x", "UCX_TLS=self,sm"})...),
			with("UCX", []link{tcp, tls}, slices.Concat(ucx, []string{"-x", "UCX_TLS=self,tcp", "-x", "UCX_NET_DEVICES=lo"})...))
	}
	return all
}

func mpich(_ context.Context, prefix, programs string) []*contestant {
	with := func(links []link, env ...string) *contestant {
		return &contestant{name: "MPICH", links: links, command: func(ranks int, y yardstick) []string {
			return slices.Concat([]string{"env"}, env, []string{
				launcherOf(prefix, "mpich"), "-hosts", "127.0.0.1", "-bind-to", binding(ranks), "-n", strconv.Itoa(ranks), y.in(programs),
			})
		}}
	}
	return []*contestant{
		with([]link{shm}, "UCX_NET_DEVICES=lo"),
		with([]link{tcp, tls, ofi}, "MPIR_CVAR_NOLOCAL=1", "MPIR_CVAR_CH4_NETMOD=ofi", "FI_PROVIDER=tcp", "FI_TCP_IFACE=lo"),
	}
}

// tool returns a program of an MPI. Debian installs several MPIs side by side,
// and gives each one's programs a suffix.
func tool(prefix, name, family string) string {
	path := filepath.Join(prefix, "bin", name)
	if _, err := os.Stat(path + "." + family); err == nil {
		return path + "." + family
	}
	return path
}

func launcherOf(prefix, family string) string { return tool(prefix, "mpiexec", family) }

// findRivals builds the yardsticks in dir with each MPI that is named or on PATH.
func findRivals(ctx context.Context, cfg *Config, dir string) (all []*contestant, err error) {
	for _, m := range []struct {
		family, prefix, witness string
		contestants             func(context.Context, string, string) []*contestant
	}{{"openmpi", cfg.OpenMPI, "ompi_info", openMPI}, {"mpich", cfg.MPICH, "mpichversion", mpich}} {
		if m.prefix == "" {
			path, err := exec.LookPath(m.witness)
			if err != nil {
				continue
			}
			m.prefix = filepath.Dir(filepath.Dir(path))
		}
		programs := filepath.Join(dir, m.family)
		if err := buildYardsticks(ctx, programs, m.prefix, m.family); err != nil {
			return nil, err
		}
		all = append(all, m.contestants(ctx, m.prefix, programs)...)
	}
	if len(all) == 0 {
		return nil, errors.New("neither Open MPI nor MPICH is on PATH: install one, or say where with --openmpi or --mpich")
	}
	return all, nil
}
