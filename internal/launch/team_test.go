package launch

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/internal/launch/protocol"
)

// launchTeam runs a job as so many launchers on loopback. Each change is given each launcher's
// Config, whose Team says which it is.
func launchTeam(t *testing.T, c Config, launchers int, changes ...func(*Config)) []outcome {
	var (
		root     []string
		listens  = make(chan struct{})
		outcomes = make([]outcome, launchers)
		running  sync.WaitGroup
	)
	for machine := range launchers {
		c := c
		c.Team = &Team{Machines: launchers, Machine: machine, Root: root, Addresses: []netip.Addr{netip.MustParseAddr("127.0.0.1")}, Secret: []byte("secret"), PeerTimeout: time.Minute}
		if machine == 0 {
			c.Team.Invite = func(addresses []string) error {
				root = addresses
				close(listens)
				return nil
			}
		}
		for _, change := range changes {
			change(&c)
		}
		running.Go(func() { outcomes[machine] = launch(t, c) })
		<-listens
	}
	running.Wait()
	return outcomes
}

// only applies a change to one launcher.
func only(machine int, change func(*Config)) func(*Config) {
	return func(c *Config) {
		if c.Team.Machine == machine {
			change(c)
		}
	}
}

func allFail(t *testing.T, outcomes []outcome, code int, line string) {
	t.Helper()
	for _, o := range outcomes {
		o.fails(t, code, line)
	}
}

func TestEachMachineHasABlockOfRanksAndItsOwnOutput(t *testing.T) {
	t.Parallel()
	c := shell(7, `echo $PMI_RANK/$PMI_SIZE $(cat)`)
	all := launchTeam(t, c, 3, func(c *Config) { c.Stdin = strings.NewReader(fmt.Sprint("input", c.Team.Machine)) })
	all[0].prints(t, "0/7 input0", "1/7", "2/7")
	all[1].prints(t, "3/7", "4/7")
	all[2].prints(t, "5/7", "6/7")
}

func TestRanksOfAllMachinesGetEveryCard(t *testing.T) {
	t.Parallel()
	for _, c := range []Config{playing(7, "join"), overPMI(playing(7, "join"))} {
		for _, o := range launchTeam(t, c, 3) {
			o.prints(t)
		}
	}
}

func TestEveryLauncherEndsWithTheFirstFailure(t *testing.T) {
	t.Parallel()
	allFail(t, launchTeam(t, playing(3, "deserter", "abort"), 3), 7, "rank 1 aborted with code 7: bad input")
	allFail(t, launchTeam(t, playing(3, "absent", "4"), 3), 4, "rank 1 ")
	for how, code := range map[string]int{"kill": 137, "abort": 7, "close-and-fail": 5} {
		allFail(t, launchTeam(t, playing(4, "domino", how, namedPipe(t), "abort"), 4), code, "rank 1 ")
	}
}

func TestSurvivorsOnOtherMachinesGoOn(t *testing.T) {
	t.Parallel()
	all := launchTeam(t, continuing(playing(3, "witness", "kill")), 3)
	all[2].prints(t, "died:was killed by signal 9 (SIGKILL)")
	for _, o := range all {
		o.complains(t, "railyard: rank 1 was killed by signal 9 (SIGKILL); the job goes on\n")
	}
}

func TestAllMachinesStartAgain(t *testing.T) {
	t.Parallel()
	c := shell(2, `[ $RAILYARD_LAUNCHER_RESTARTS = 2 ] && echo $PMI_RANK && exit; [ $PMI_RANK = 0 ] && exec sleep 600`)
	c.Recover, c.Restarts = RecoverRestart, 2
	for machine, o := range launchTeam(t, c, 2) {
		o.prints(t, fmt.Sprint(machine))
		o.complains(t, "rank 1 exited with code 1; starting the job again (2 of 2)")
	}
}

func TestATimeoutReportsOnAllMachines(t *testing.T) {
	t.Parallel()
	c := shell(2, "exec sleep 600")
	c.Timeout = 20 * time.Millisecond
	for _, o := range launchTeam(t, c, 2) {
		o.fails(t, CodeTimeout, "timed out after 20ms")
		o.complains(t, "size 2")
	}
}

// A scheduler signals every launcher, and a user only one.
func TestASignalReachesEachRankOnce(t *testing.T) {
	t.Parallel()
	c := shell(3, `trap "echo usr1" USR1; trap "echo usr2; exit 0" USR2; echo ready; while :; do sleep 0.01; done 2>/dev/null`)
	signals := []chan os.Signal{make(chan os.Signal, 2), make(chan os.Signal, 2), make(chan os.Signal, 2)}
	lines := make(chan string, 64)
	go func() {
		for heard := 1; ; heard++ {
			<-lines
			switch heard {
			case 3:
				for _, to := range signals {
					to <- syscall.SIGUSR1
				}
			case 6:
				signals[2] <- syscall.SIGUSR2
				return
			}
		}
	}()
	all := launchTeam(t, c, 3, func(c *Config) {
		c.Signals = signals[c.Team.Machine]
		c.Stdout = writerFunc(func(p []byte) (int, error) {
			lines <- string(p)
			return len(p), nil
		})
	})
	for _, o := range all {
		o.prints(t, "ready", "usr1", "usr2")
	}
}

func TestAnyLauncherCanEndTheJob(t *testing.T) {
	t.Parallel()
	signals := make(chan os.Signal, 1)
	all := launchTeam(t, shell(2, "echo ready; exec sleep 600"), 2, only(1, func(c *Config) {
		c.Signals = signals
		c.Stdout = writerFunc(func(p []byte) (int, error) { signals <- syscall.SIGINT; return len(p), nil })
	}))
	allFail(t, all, 130, "ended by signal 2")
}

func TestLaunchersThatDisagreeStartNothing(t *testing.T) {
	t.Parallel()
	for want, change := range map[string]func(*Config){
		"disagree on -n: machine 1 (":     func(c *Config) { c.Ranks++ },
		"disagree on --machines":          func(c *Config) { c.Team.Machines = 3 },
		"disagree on the program: ":       func(c *Config) { c.Program = "true" },
		"disagree on the program's argum": func(c *Config) { c.Args = append(slices.Clip(c.Args), "more") },
		`has on, and machine 0 (`:         func(c *Config) { c.Team.Terms[0].Value = "on" },
		"two launchers are machine 0":     func(c *Config) { c.Team.Machine = 0 },
	} {
		all := launchTeam(t, shell(4, "echo ran"), 2, func(c *Config) { c.Team.Terms = []protocol.Term{{Name: "--tls", Value: "off"}} }, only(1, change))
		allFail(t, all, 2, want)
		if all[0].stdout != "" {
			t.Errorf("%s: a rank ran", want)
		}
	}
}

func TestOneNameForTwoProgramsStartsNothing(t *testing.T) {
	t.Parallel()
	all := launchTeam(t, Config{Ranks: 2}, 2, func(c *Config) {
		c.Program = t.TempDir() + "/solver"
		if err := os.WriteFile(c.Program, fmt.Appendf(nil, "#!/bin/sh\necho %d\n", c.Team.Machine), 0o700); err != nil {
			t.Error(err)
		}
	})
	allFail(t, all, 2, "disagree on the program's bytes")
}

func TestALauncherWithoutTheProgramTellsTheOthers(t *testing.T) {
	t.Parallel()
	for machine := range 2 {
		all := launchTeam(t, shell(2, "true"), 2, only(machine, func(c *Config) { c.Program = "./absent" }))
		all[machine].fails(t, CodeNotFound, "cannot run ./absent")
		all[1-machine].fails(t, CodeNotFound, fmt.Sprintf("machine %d (", machine))
	}
}

func TestTheSearchForTheRootEndsWithItsContext(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	c := shell(2, "true")
	c.Team = &Team{Machines: 2, Machine: 1, Root: []string{"127.0.0.1:1"}, Addresses: []netip.Addr{netip.MustParseAddr("127.0.0.1")}, Secret: []byte("secret")}
	if err := Run(ctx, c); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}
