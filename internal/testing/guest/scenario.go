package main

import (
	"fmt"
	"time"

	"github.com/railyard-mpi/railyard/internal/testing/guest/plan"
)

// Where the programs are in the guest.
const (
	railyard  = "/bin/railyard"
	probe     = "/bin/probe"
	xpmemTest = "/bin/xpmem.test"
)

// A scenario is a machine, and what to prove on it.
type scenario struct {
	// Plan's Steps only prepare the machine, and its Modules are filled in later.
	plan.Plan
	modules []string // by name, from the kernel package
	foreign string   // the file of a module that was built elsewhere
	checks  []plan.Step
}

var scenarios = map[string]func(options) scenario{
	"xpmem": xpmem,
	"yama1": yama1,
	"yama3": yama3,
	"roce":  roce,
}

func (o options) conform(transport string) plan.Step {
	timeout := time.Duration(o.scale) * 30 * time.Second
	return plan.Step{Args: []string{railyard, "conform", "--timeout", timeout.String(), "--run", o.cases, transport}}
}

func info(want string) plan.Step {
	return plan.Step{Args: []string{railyard, "info", "-n", "2"}, Want: want}
}

// probed leaves tcp out, which could take over from shm while the guest is starved.
func probed(args ...string) plan.Step {
	return plan.Step{Args: append([]string{railyard, "run", "-n", "2", "--transports", "^tcp", probe}, args...)}
}

func xpmem(o options) scenario {
	return scenario{
		Plan:    plan.Plan{Share: []string{"/dev/xpmem"}},
		foreign: o.module,
		checks: []plan.Step{
			info("passed the self-test"),
			probed("-heap=xpmem"),
			{Args: []string{xpmemTest, "-test.v", "-test.skip=Conformance", "-driver"}},
			o.conform("xpmem"),
		},
	}
}

func underYama(scope int, checks ...plan.Step) scenario {
	return scenario{
		Plan:   plan.Plan{Write: map[string]string{"/proc/sys/kernel/yama/ptrace_scope": fmt.Sprint(scope)}},
		checks: checks,
	}
}

func yama1(o options) scenario {
	// The second probe shows that Yama is in force, and so that the first means something.
	return underYama(1, info("CMA works: "), probed("-heap=shm"), probed("-heap=frames", "-unadmitted"), o.conform("shm"))
}

func yama3(o options) scenario {
	return underYama(3, info("CMA is off (kernel.yama.ptrace_scope is 3)"), probed("-heap=frames"), o.conform("shm"))
}

// roce puts Soft-RoCE on a dummy interface, with an address that is reserved for
// documentation. The guest has no network card, so no packet leaves it.
func roce(o options) scenario {
	asRoot := func(args ...string) plan.Step { return plan.Step{Args: args, Root: true} }
	const ip = "/usr/bin/ip"
	return scenario{
		Plan: plan.Plan{
			Write: map[string]string{"/etc/libibverbs.d/rxe.driver": "driver rxe\n"},
			Env:   []string{"FI_PROVIDER=verbs;ofi_rxm", "FI_UNIVERSE_SIZE=16", "RAILYARD_OFI_DOMAINS=rxe0"},
			Steps: []plan.Step{
				// Debian's libfabric finds one of its libraries through a link in /etc.
				asRoot("/usr/bin/mkdir", "/etc/alternatives"),
				asRoot("/usr/bin/ln", "-s", "/usr/lib/libpsm1/libpsm_infinipath.so.1.16", "/etc/alternatives/libpsm_infinipath.so.1"),
				asRoot(ip, "address", "add", "192.0.2.1/24", "dev", "dummy0"),
				asRoot(ip, "link", "set", "dummy0", "up"),
				asRoot("/usr/bin/rdma", "link", "add", "rxe0", "type", "rxe", "netdev", "dummy0"),
			},
		},
		modules: []string{"dummy", "crc32_generic", "rdma_rxe", "rdma_ucm"},
		checks: []plan.Step{
			// Soft-RoCE is not hardware, so ofi is used only when named.
			{Args: []string{"/usr/bin/env", "RAILYARD_TRANSPORTS=ofi", railyard, "info", "-n", "2"}, Want: "verbs;ofi_rxm"},
			o.conform("ofi"),
		},
	}
}
