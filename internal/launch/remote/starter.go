// Package remote starts railyard on another host through the user's own ssh.
//
// The remote command is only "sh", which any login shell can run. All else goes over its input,
// and each piece is sent only after a marker line has asked for it, since shells and head read ahead:
//
//	front                      host
//	start.sh               ->
//	                       <-  hello
//	                       <-  send-railyard, unless the host has it
//	the file               ->
//	                       <-  send-program, likewise
//	the file               ->
//	                       <-  run, and the program's path there
//	                       <-  send-errand-1, from Receive in "railyard attend"
//	the errand             ->
//	                       <-  received
//	                       <-  exit CODE, from the shell, once it has cleaned up
package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/railyard-mpi/railyard/internal/launch/hosts"
)

// Subcommand is what the remote railyard is run with. It must call Receive.
const Subcommand = "attend"

const (
	maxPayload = 4 << 20
	// maxLogins is below the 10 pending logins at which sshd, on a jump host, starts to drop some.
	maxLogins = 8
)

// An Errand is what every host of a job is given.
type Errand struct {
	// Self is the path of this railyard executable.
	Self string
	// Program is the absolute path of the job's executable, or "" if the host is to find it by itself.
	Program string
}

// A Starter starts one errand on any number of hosts.
type Starter struct {
	ssh           []string
	self, program executable
	script        string

	// patience is how long a start may stand still.
	patience time.Duration
	// logins holds a token for each login under way, for no longer than loginTurn.
	logins    chan struct{}
	loginTurn time.Duration

	// stderrMu lets sessions share a writer.
	stderrMu sync.Mutex
}

// NewStarter hashes the errand's files. ssh is a command with any options, or empty for "ssh".
func NewStarter(e Errand, ssh []string) (*Starter, error) {
	if len(ssh) == 0 {
		ssh = []string{"ssh"}
	}
	s := &Starter{
		ssh:      slices.Clone(ssh),
		patience: 30 * time.Second, logins: make(chan struct{}, maxLogins), loginTurn: 3 * time.Second,
	}
	var err error
	if s.self, err = hashExecutable(e.Self); err != nil {
		return nil, fmt.Errorf("reading railyard for other hosts: %w", err)
	}
	if e.Program != "" {
		if s.program, err = hashExecutable(e.Program); err != nil {
			return nil, fmt.Errorf("reading the program for other hosts: %w", err)
		}
	}
	if s.script, err = script(s.self, s.program); err != nil {
		return nil, err
	}
	return s, nil
}

// Run starts railyard on a host, and returns when that has ended or ctx has. It may be called
// from many goroutines, with one stderr, which gets whole lines and none after Run has returned.
// The payload is opaque, may be secret, and has at most 4 MiB.
//
// The error is nil for exit code 0, and otherwise names the host. Once railyard has started, it
// wraps an *ExitError, ErrDisconnected or the cause of ctx. The end of ctx does not kill the
// remote railyard, but closes its Arrival's Gone.
func (s *Starter) Run(ctx context.Context, h hosts.Host, payload []byte, stderr io.Writer) error {
	if len(payload) > maxPayload {
		return fmt.Errorf("the job's description has %d bytes, and at most %d can go to another host", len(payload), maxPayload)
	}
	if err := h.Check(); err != nil {
		return err
	}
	err := s.run(ctx, h, payload, stderr)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if err != nil {
		return fmt.Errorf("host %v: %w", h, err)
	}
	return nil
}

func (s *Starter) run(ctx context.Context, h hosts.Host, payload []byte, stderr io.Writer) error {
	local := IsLocal(h)
	loggedIn := func() {}
	if !local {
		select {
		case s.logins <- struct{}{}:
		case <-ctx.Done():
			return ctx.Err()
		}
		loggedIn = sync.OnceFunc(func() { <-s.logins })
		defer loggedIn()
		// Dead hosts must not keep the others waiting for the whole of their time-outs.
		defer time.AfterFunc(s.loginTurn, loggedIn).Stop()
	}
	if err := ctx.Err(); err != nil {
		return err
	}

	log := &errorLog{out: stderr, outMu: &s.stderrMu}
	sh, err := startShell(s.command(h, local), local, log)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, sh.abandon)()

	c := newSession(s, sh.in, sh.out, local, payload)
	code, err := c.converse(loggedIn)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		sh.abandon()
	}
	status := sh.finish()
	words := log.close()

	switch {
	case c.stage != running:
		return startError(h, c.stage, err, words, status)
	case err != nil:
		return fmt.Errorf("%w: %s", ErrDisconnected, cmp.Or(words, status))
	case code != 0:
		return &ExitError{Code: code}
	}
	return nil
}

// command puts the user's options first, since ssh keeps the first value that it is given.
func (s *Starter) command(h hosts.Host, local bool) []string {
	if local {
		return []string{shellPath}
	}
	args := append(slices.Clone(s.ssh), "-T", "-o", "BatchMode=yes", "-o", "ConnectTimeout=10")
	if h.User != "" {
		args = append(args, "-l", h.User)
	}
	if h.Port != 0 {
		args = append(args, "-p", strconv.Itoa(h.Port))
	}
	return append(args, "--", h.Name, "sh")
}

// IsLocal reports whether a host is this machine, which needs no ssh.
func IsLocal(h hosts.Host) bool {
	if h.User != "" || h.Port != 0 {
		return false
	}
	if addr, err := netip.ParseAddr(h.Name); err == nil {
		return addr.IsLoopback()
	}
	name, _ := os.Hostname()
	short, _, _ := strings.Cut(name, ".")
	return strings.EqualFold(h.Name, "localhost") || strings.EqualFold(h.Name, name) || strings.EqualFold(h.Name, short)
}
